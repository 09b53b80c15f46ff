"""A loaded model. It serves one job at a time."""

from collections.abc import Callable, Generator
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import Any

import transformers
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from stepglass.models.contract import Chunk, ContextOverflow, Usage
from stepglass.models.embedded import decoding
from stepglass.models.embedded.attention import GROUPED
from stepglass.models.embedded.cache import PromptCache
from stepglass.models.embedded.chat import ChatTemplate
from stepglass.models.embedded.fence import fence_end
from stepglass.models.embedded.hardware import Placement
from stepglass.models.embedded.int8 import quantize
from stepglass.models.embedded.job import GenerationJob
from stepglass.models.embedded.saved import SavedTensors, Tensors

Report = Callable[[str], None]
SHORTEST_REPLY = 64  # tokens; a prompt that leaves less room has overflowed


class Engine:
    def __init__(
        self, folder: Path, sees_pictures: bool, window: int, placement: Placement, report: Report
    ) -> None:
        self.window = window
        self.chat = ChatTemplate(folder, sees_pictures)
        self._placement, self._saved = placement, SavedTensors(folder)
        self.network = _load(folder, sees_pictures, placement, self._saved, report)
        ends = self.network.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self.chat.tokenizer.eos_token_id}
        # A recurrent state cannot be wound back, and a picture's tokens do not say which picture.
        kinds = {type(layer) for layer in transformers.DynamicCache(config=self.network.config).layers}
        rewinds = not sees_pictures and kinds <= {DynamicLayer, DynamicSlidingWindowLayer}
        self._cache = PromptCache(window) if rewinds else None
        self._has_opened = False
        self._check: Callable[[], None] = lambda: None
        for module in self.network.modules():
            if isinstance(module, transformers.GradientCheckpointingLayer):  # a transformer block
                module.register_forward_pre_hook(lambda *_: self._check())

    def run(
        self, job: GenerationJob, report: Report, check: Callable[[], None]
    ) -> Generator[Chunk, None, None]:
        """`check` is called before every layer, and ends the job by raising."""
        self._check = check
        inputs = self.chat.encode(job)
        prompt = inputs["input_ids"][0].tolist()
        room = self.window - len(prompt)
        if room < SHORTEST_REPLY:
            raise ContextOverflow(
                f"The prompt has {len(prompt):,} tokens, too many for the model's window of {self.window:,}."
            )
        limit, cached = min(job.max_tokens, room), 0
        if self._cache:
            self._open(self._cache, job, report)
            cached = self._cache.resume(prompt[:-1])
            decoding.read(self.network, self._cache, prompt[:-1], report)
            tokens = decoding.prompt_lookup_decode(self.network, self._cache, prompt, job.temperature)
        else:
            report("Looking at the picture" if "pixel_values" in inputs else "Reading the prompt")
            tokens = decoding.write_plainly(self.network, inputs, job.temperature, limit)
        if limit:
            with closing(tokens):
                written, cut_off = yield from self._spell(tokens, job.prefill, limit, report)
            yield Chunk(cut_off=cut_off, usage=Usage(len(prompt), written, cached))

    def _open(self, cache: PromptCache, job: GenerationJob, report: Report) -> None:
        """The first prompt's fixed turns take a CPU half a minute to read, so the result is saved."""
        fixed = tuple(takewhile(lambda turn: turn.is_fixed, job.turns))
        if self._has_opened or not fixed or self.network.device.type != "cpu":
            return
        tokens = self.chat.encode(GenerationJob(fixed, thinks=job.thinks))["input_ids"][0].tolist()

        def read() -> Tensors:
            cache.resume(tokens)
            decoding.read(self.network, cache, tokens, report)
            return cache.tensors()

        cache.hold(tokens, self._saved.get("opening", [self._placement, tokens], read))
        self._has_opened = True

    def _spell(
        self, tokens: Generator[int, None, None], prefill: str, limit: int, report: Report
    ) -> Generator[Chunk, None, tuple[int, bool]]:
        reply: list[int] = []
        sent = 0
        for token in tokens:
            if not reply:
                report("")
                if prefill:
                    yield Chunk(text=prefill)
            if token in self._ends:
                return len(reply) + 1, False
            reply.append(token)
            text = self.chat.decode(reply) if prefill else self.chat.decode(reply).lstrip()
            end = fence_end(prefill, text)
            if new := text[sent:end]:
                sent += len(new)
                yield Chunk(text=new)
            if end is not None or len(reply) == limit:
                return len(reply), end is None
        return len(reply), False


def _load(
    folder: Path, sees_pictures: bool, placement: Placement, saved: SavedTensors, report: Report
) -> Any:
    transformers.logging.disable_progress_bar()
    kind = transformers.AutoModelForImageTextToText if sees_pictures else transformers.AutoModelForCausalLM
    network = kind.from_pretrained(
        folder,
        dtype="auto" if placement.int8 else placement.dtype,
        attn_implementation=GROUPED if placement.int8 else None,
        use_safetensors=True,
        trust_remote_code=False,
    )
    if placement.int8:
        quantize(network, folder, saved, report)
    return network.to(placement.device).requires_grad_(False)
