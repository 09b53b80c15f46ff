"""Sound as samples. Bytes from outside go through `decode` only under `isolate`."""

import io
import wave
from collections.abc import Iterator
from typing import Any

import numpy as np

from stepglass_tools.base.errors import ToolError

RATE = 16_000
MOST_MINUTES = 90
SILENCE = 100  # of 32,768
# No playlists, which would make FFmpeg open other files.
FORMATS = "wav,w64,mp3,mov,mp4,m4a,aac,flac,ogg,matroska,webm,aiff,caf,asf,amr,avi,mpeg,mpegts"


def decode(content: bytes) -> np.ndarray:
    """One channel of 16-bit samples at RATE."""
    import av

    samples = bytearray()
    try:
        with av.open(
            io.BytesIO(content), "r", options={"format_whitelist": FORMATS}, metadata_errors="ignore"
        ) as media:
            if not media.streams.audio:
                raise ToolError("This file has no sound track.")
            stream = media.streams.audio[0]
            stream.codec_context.thread_count = 1
            resampler = av.AudioResampler("s16", "mono", RATE)
            for packet in media.demux(stream):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    continue  # A tag in the middle or a cut-off end, which players skip too.
                for frame in frames:
                    samples += b"".join(part.to_ndarray().tobytes() for part in resampler.resample(frame))
                if len(samples) > 2 * RATE * 60 * MOST_MINUTES:
                    raise ToolError(f"The recording is over {MOST_MINUTES} minutes long. Use a part of it.")
            samples += b"".join(part.to_ndarray().tobytes() for part in resampler.resample(None))
    except (av.FFmpegError, ValueError, OSError):
        raise ToolError("This is no readable recording. Use wav, mp3, m4a, ogg, flac, webm or mp4.") from None
    return np.frombuffer(samples, "int16")


def pieces(samples: np.ndarray, seconds: int) -> Iterator[np.ndarray]:
    """Cuts at the quietest moment near each limit. Leaves out silence, for which Whisper invents words."""
    longest, step = seconds * RATE, RATE // 20
    while len(samples):
        cut = len(samples)
        if cut > longest:
            start = longest - 10 * RATE
            loudness = np.abs(samples[start:longest].astype("float32")).reshape(-1, step).mean(axis=1)
            cut = start + (int(np.convolve(loudness, np.ones(6), "valid").argmin()) + 3) * step
        piece, samples = samples[:cut], samples[cut:]
        if piece.max() > SILENCE:
            yield piece


def wav(rate: int, samples: Any) -> bytes:
    """Takes 16-bit whole numbers, or fractions from -1 to 1; a column for each channel."""
    samples = np.asarray(samples)
    loudest = np.abs(samples, dtype="float64").max(initial=1)
    if samples.dtype.kind == "f" or loudest > 32768:
        samples = samples / loudest * 32767
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((samples.shape[1] if samples.ndim == 2 else 1, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())
    return buffer.getvalue()
