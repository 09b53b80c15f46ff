"""Generation on a ZeroGPU Space, which lends a GPU to a forked process for the length of one call.

Such a Space starts only if this module was imported before the page is launched.
"""

import functools
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import spaces

from stepglass.models.contract import Chunk, ModelError
from stepglass.models.embedded.job import GenerationJob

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
        _engine(source)  # forks inherit it, so loading costs no GPU time

    def run(
        self, job: GenerationJob, report: Callable[[str], None], check: Callable[[], None]
    ) -> Generator[Chunk, None, None]:
        if not job.max_tokens:
            return  # reading ahead would spend quota on a process that may not be kept
        report("Waiting for a GPU")
        with closing(_generate(self._source, job)) as results:
            for result in results:
                check()
                if isinstance(result, ModelError):
                    raise result
                report("")
                yield result
