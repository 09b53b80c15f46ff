import io
import subprocess
import wave

import av
import numpy as np
import pytest
from pydantic import SecretStr

from stepglass_tools.base.errors import ToolError
from stepglass_tools.builtin.transcribe import transcribe
from stepglass_tools.media.audio import RATE, decode, pieces, wav


def spoken(text):
    command = ["espeak-ng", "-v", "en-us", "-s", "140", "--stdout", text]
    return decode(subprocess.run(command, capture_output=True, check=True).stdout)


def encoded(samples, container, codec):
    buffer = io.BytesIO()
    with av.open(buffer, "w", container) as output:
        stream = output.add_stream(codec, 48_000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.sample_rate = RATE
        output.mux(stream.encode(frame) + stream.encode(None))
    return buffer.getvalue()


def test_whisper_hears_both_ends_of_an_mp3_of_over_30_seconds(tool_context):
    tool_context.options.whisper_model = "openai/whisper-tiny"
    first, last = spoken("Good morning, how are you today?"), spoken("Thank you very much for listening.")
    samples = np.concatenate([first, np.zeros(30 * RATE, "int16"), last])
    name = tool_context.folder.add("talk.mp3", encoded(samples, "mp3", "libmp3lame"))
    text = transcribe(name).lower()
    assert "morning" in text
    assert "very much" in text
    with pytest.raises(ToolError, match="no language 'xx'"):
        transcribe(name, "xx")


@pytest.mark.parametrize(
    "kind", [("wav", "pcm_s24le"), ("ipod", "aac"), ("webm", "libopus"), ("flac", "flac")]
)
def test_formats_keep_their_length_and_pitch(tool_context, kind):
    tone = (8000 * np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)).astype("int16")
    samples = tool_context.isolate(decode, encoded(tone, *kind))
    assert len(samples) == pytest.approx(RATE, rel=0.06)
    assert np.abs(np.fft.rfft(samples, RATE)).argmax() == 440


def test_cuts_fall_in_pauses_and_lose_nothing():
    samples = np.full(70 * RATE, 5000, "int16")
    samples[26 * RATE : 27 * RATE] = samples[50 * RATE : 51 * RATE] = 0
    parts = list(pieces(samples, 30))
    assert [part[-1] for part in parts] == [0, 0, 5000]
    assert np.array_equal(np.concatenate(parts), samples)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no readable recording"),
        (b"plain text" * 50, "no readable recording"),
        (b"ffconcat version 1.0\nfile other.wav\n", "no readable recording"),
        (wav(RATE, np.zeros(RATE)), "No speech"),
    ],
    ids=["empty", "text", "playlist", "silence"],
)
def test_what_is_not_speech(tool_context, content, cause):
    with pytest.raises(ToolError, match=cause):
        transcribe(tool_context.folder.add("a.wav", content))


def test_a_hosted_service(tool_context, site):
    options = tool_context.options
    options.whisper_api_base, options.whisper_api_key = site.url + "/v1", SecretStr("key")
    site.pages["/v1/audio/transcriptions"] = {"text": " Hello. "}
    assert transcribe(tool_context.folder.add("a.wav", wav(RATE, np.full(RATE, 0.5)))) == "Hello."
    (request,) = site.requests
    assert request.headers["authorization"] == "Bearer key"
    with wave.open(io.BytesIO(request.body[request.body.index(b"RIFF") :])) as sent:
        assert sent.getnframes() == RATE
