"""Speech to text with Whisper, in this process or at an OpenAI-compatible service."""

import copy
import os
import threading
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numpy as np

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.locks import holding
from stepglass_tools.media.audio import RATE, pieces, wav
from stepglass_tools.net.fetch import fetch

_one_at_a_time = threading.Lock()


def words_of(samples: np.ndarray, language: str | None) -> str:
    context = current()
    # Whisper hears 30 s at once. Five minutes are 10 MB, well under the services' limit.
    hear, seconds = (_hosted, 300) if context.options.whisper_api_base else (_embedded, 30)
    parts, texts = list(pieces(samples, seconds)), []
    for number, part in enumerate(parts, 1):
        context.progress(f"Transcribing part {number} of {len(parts)}")
        texts.append(hear(part, language).strip())
    return " ".join(filter(None, texts))


def _hosted(samples: np.ndarray, language: str | None) -> str:
    options = current().options
    key = options.whisper_api_key
    return fetch(
        options.whisper_api_base.rstrip("/") + "/audio/transcriptions",
        method="POST",
        service=options.whisper_api_base,
        headers={"authorization": f"Bearer {key.get_secret_value()}"} if key else {},
        data={"model": options.whisper_model} | ({"language": language} if language else {}),
        files={"file": ("speech.wav", wav(RATE, samples), "audio/wav")},
        timeout=options.fetch_seconds,
    ).json()["text"]


def _embedded(samples: np.ndarray, language: str | None) -> str:
    context = current()

    def watch(tokens: Any, scores: Any) -> Any:
        context.stop.check()
        return scores

    with holding(_one_at_a_time):
        processor, model = _loaded(context.options.whisper_model)
        heard = processor(
            samples / 32768, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True
        )
        multilingual = getattr(model.generation_config, "is_multilingual", False)
        task = {"task": "transcribe", "language": language} if multilingual else {}
        try:
            # With timestamps, Whisper goes on from where it ended if it stops short of a piece's end.
            tokens = model.generate(**heard, **task, return_timestamps=True, logits_processor=[watch])
        except ValueError as error:
            if not str(error).startswith("Unsupported language"):
                raise
            raise ToolError(
                f"Whisper has no language {language!r}. Give a code such as 'en', or none."
            ) from None
    return processor.batch_decode(tokens, skip_special_tokens=True)[0]


@cache
def _loaded(name: str) -> tuple[Any, Any]:
    current().progress(f"Loading {name}")
    # Threads that spin while they wait make it several times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def load(offline: bool) -> tuple[Any, Any]:
        source = str(Path(name).expanduser()) if name.startswith("~") else name
        model = transformers.WhisperForConditionalGeneration.from_pretrained(
            source, local_files_only=offline, use_safetensors=True, dtype="float32"
        )
        _encode_once(model.get_encoder())
        return transformers.WhisperProcessor.from_pretrained(source, local_files_only=offline), model

    try:
        return load(offline=True)
    except OSError:
        current().progress(f"Downloading {name}")
    try:
        return load(offline=False)
    except (OSError, ValueError) as error:
        raise ToolError(
            f"The speech model {name} could not be loaded. The owner should check STEPGLASS_WHISPER_MODEL "
            f"and the connection to the Hub: {str(error)[:200]}"
        ) from error


def _encode_once(encoder: Any) -> None:
    """generate() encodes the same sound twice: to tell the language, then for the words."""
    forward = encoder.forward
    last: dict[str, Any] = {}

    @wraps(forward)
    def remembering(input_features: Any, **more: Any) -> Any:
        if not last or not input_features.equal(last["sound"]):
            last.update(sound=input_features, encoded=forward(input_features, **more))
        return copy.copy(last["encoded"])

    encoder.forward = remembering
