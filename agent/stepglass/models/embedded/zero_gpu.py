"""Generation on a ZeroGPU Space, which lends a GPU to a forked process for the length of one call.

Such a Space starts only if this module was imported before the page is launched.
"""

import functools
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import gradio
import httpx
import spaces

from stepglass.models.contract import Chunk, ModelError
from stepglass.models.embedded.files import read_card
from stepglass.models.embedded.job import GenerationJob
from stepglass.models.faults import TransientError

if TYPE_CHECKING:
    from stepglass.models.embedded.engine import Engine

Source = tuple[Path, bool, int]  # the folder, whether it sees pictures, the window
DEVICE = "cuda"


@functools.cache
def _engine(source: Source) -> "Engine":
    import torch

    from stepglass.models.embedded.engine import Engine
    from stepglass.models.embedded.hardware import Placement

    # `spaces` fakes CUDA only on the thread that imported it, so the weights wait on the CPU.
    return Engine(*source, Placement("cpu", torch.bfloat16), lambda line: None)


@spaces.GPU(duration=30)
def _generate(source: Source, job: GenerationJob) -> Generator[Chunk | ModelError, None, None]:
    engine = _engine(source)
    engine.network.to(DEVICE)
    try:
        yield from engine.run(job, lambda line: None, lambda: None)
    except ModelError as error:
        yield error  # of one that is raised, only the class's name would arrive


class ZeroGpuEngine:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._on_cpu: Engine | None = None
        _engine(source)  # forks inherit it, so loading costs no GPU time

    def run(
        self, job: GenerationJob, report: Callable[[str], None], check: Callable[[], None]
    ) -> Generator[Chunk, None, None]:
        if not job.max_tokens:
            return  # reading ahead would spend quota on a process that may not be kept
        report("Waiting for a GPU")
        began = False
        try:
            with closing(_generate(self._source, job)) as results:
                for result in results:
                    check()
                    if isinstance(result, ModelError):
                        raise result
                    began = True
                    report("")
                    yield result
            return
        except (gradio.Error, RuntimeError, httpx.HTTPError) as error:
            cause = _cause(error)
        if began:
            raise TransientError(cause, tries=2)
        yield Chunk(notice=f"{cause} The model goes on on the CPU, which is slower.")
        yield from self._cpu_engine(report).run(
            job, lambda line: report(line and f"{line} on the CPU"), check
        )

    def _cpu_engine(self, report: Callable[[str], None]) -> "Engine":
        """A copy of its own: the forks' engine must stay as it was loaded, and its bfloat16 is slow here."""
        from stepglass.models.embedded.engine import Engine
        from stepglass.models.embedded.hardware import on_cpu

        if not self._on_cpu:
            folder, _, window = self._source
            self._on_cpu = Engine(*self._source, on_cpu("The model", read_card(str(folder)), window), report)
        return self._on_cpu


def _cause(error: Exception) -> str:
    """In fixed words, so that it is said once. Those of `spaces` count down the seconds."""
    said = f"{getattr(error, 'title', '')} {getattr(error, 'message', error)}"
    if "Expired" in said:
        return "Your ZeroGPU token has expired, and your next message brings a new one."
    if "quota exceeded" in said and "No GPU was available" not in said:
        return "Your ZeroGPU allowance is used up for now. Signing in to Hugging Face may give you more."
    if "worker error" in said:
        return f"The GPU failed ({getattr(error, 'message', '')})."
    return "ZeroGPU gave no GPU."
