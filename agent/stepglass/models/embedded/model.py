"""A model that runs in this process through transformers, shared by all conversations."""

import atexit
import contextvars
import importlib
import os
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from stepglass.core.fair_queue import FairQueue
from stepglass.models.contract import (
    DEFAULT_VISION_MODEL,
    ChatTurn,
    Chunk,
    ModelChoice,
    ModelError,
    Request,
)
from stepglass.models.embedded.default import default_model
from stepglass.models.embedded.files import ModelCard, download, first_line, read_card
from stepglass.models.embedded.job import GenerationJob
from stepglass.models.embedded.memory import give_back
from stepglass.models.size import SMALL, parameters_by_name
from stepglass_tools.base.optional import missing
from stepglass_tools.base.stop import Stop, Stopped

if TYPE_CHECKING:
    from stepglass.models.embedded.engine import Engine
    from stepglass.models.embedded.zero_gpu import ZeroGpuEngine

WINDOW = 8192  # unless one is chosen: memory is set aside for all of it
ON_ZERO_GPU = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")

if ON_ZERO_GPU:
    importlib.import_module("stepglass.models.embedded.zero_gpu")

_models: dict[str, "EmbeddedModel"] = {}


def without_torch(id: str) -> str:
    """What to tell the user where torch is missing; else empty."""
    lack = missing("torch")
    setting = "STEPGLASS_VISION_MODEL" if id == DEFAULT_VISION_MODEL else "STEPGLASS_MODEL"
    return lack and f"{id} needs {lack} Set {setting} to a hosted model, or to one that Ollama serves."


def embedded(choice: ModelChoice) -> "EmbeddedModel":
    """The one instance for this id, with the window and options of the first call."""
    if choice.visitor and choice.id not in (default_model().id, DEFAULT_VISION_MODEL, *_models):
        raise ModelError("Only the owner of this app can load another model on its machine.")
    return _models.setdefault(choice.id, EmbeddedModel(choice))


class EmbeddedModel:
    def __init__(self, choice: ModelChoice) -> None:
        self.id = choice.id
        self.state = ""  # the download's or load's progress, or why it failed
        self._choice = choice
        self._source = choice.id.removeprefix("local/")
        self._card: ModelCard | None = None
        self._asked_for_card = False
        self._engine: Engine | ZeroGpuEngine | None = None
        self._queue = FairQueue()
        self._doing = ""  # loading or warming, which says more to those in line than their place
        self._exiting = Stop()

    @property
    def window(self) -> int:
        card = self._known_card()
        own = card.text_config.get("max_position_embeddings", WINDOW) if card else WINDOW
        return self._choice.window or min(own, WINDOW)

    @property
    def sees_pictures(self) -> bool:
        card = self._known_card()
        return card.sees_pictures if card else self.id == DEFAULT_VISION_MODEL

    @property
    def small(self) -> bool:
        if self._choice.small is not None:
            return self._choice.small
        # The name comes first, so that the page need not wait for the Hub.
        if parameters := parameters_by_name(self._source):
            return parameters <= SMALL
        card = self._known_card()
        return card is None or card.parameters <= SMALL

    def warm(self, turns: Sequence[ChatTurn]) -> None:
        """Downloads, loads and reads `turns` in the background. A failure shows in `state`."""
        self._start(GenerationJob(tuple(turns), thinks=not self.small), self, Stop(), lambda item: None)

    def stream(self, request: Request) -> Generator[Chunk, None, None]:
        request.stop.check()
        options = self._choice.options
        job = GenerationJob(
            tuple(request.turns),
            request.prefill if self.small else "",
            int(options.get("max_tokens") or (512 if self.small else 4096)),
            float(options.get("temperature") or 0),
            thinks=not self.small,
        )
        results: SimpleQueue[Chunk | ModelError | str | None] = SimpleQueue()
        ended, shown = Stop(), ""
        self._start(job, request.stop, ended, results.put)
        try:
            while True:
                request.stop.check()
                try:
                    item = results.get(timeout=0.1)
                except Empty:
                    continue
                if item is None:
                    return
                if isinstance(item, ModelError):
                    raise item
                if isinstance(item, Chunk) and item.notice:
                    request.notice(item.notice)
                elif isinstance(item, Chunk):
                    yield item
                elif item != shown:
                    request.status(shown := item, None)
        finally:
            ended.set()

    def _start(
        self,
        job: GenerationJob,
        owner: object,
        ended: Stop,
        send: Callable[[Chunk | ModelError | str | None], None],
    ) -> None:
        """Runs a job on a thread of its own, so that whoever waits for it can leave at any moment."""

        def waiting(ahead: int) -> None:
            ended.check()
            send(self._doing or f"Waiting for the model: number {ahead} in line")

        def report(line: str) -> None:
            send(line)
            if not job.max_tokens:
                self._doing = line

        def work() -> None:
            try:
                with suppress(Stopped), self._queue.turn(owner, waiting):
                    try:
                        engine = self._engine or self._load(send)
                        ended.check()
                        if job.turns:
                            with closing(engine.run(job, report, ended.check)) as chunks:
                                for chunk in chunks:
                                    send(chunk)
                    finally:
                        self._doing = ""
                        give_back()
            except ModelError as error:
                send(error)
            except Exception as error:
                send(ModelError(f"{self._source} failed: {first_line(error)}"))
            finally:
                send(None)
                atexit.unregister(finish)

        def finish() -> None:
            # A thread that is still inside torch when Python exits aborts the process.
            ended.set()
            self._exiting.set()
            thread.join(10)

        # The context holds the visitor's request, whose quota ZeroGPU charges.
        thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
        thread.start()
        atexit.register(finish)

    def _load(self, send: Callable[[str], None]) -> "Engine | ZeroGpuEngine":
        """Goes on when the request that began it stops, since the next one needs it too."""

        def report(line: str) -> None:
            self._exiting.check()
            self.state = self._doing = line
            send(line)

        try:
            report("Loading")
            self._engine = self._build(report)
        except Exception as error:
            self.state = str(error) if isinstance(error, ModelError) else self._cannot_load(error)
            raise ModelError(self.state) from error
        give_back()
        report("")
        return self._engine

    def _cannot_load(self, error: Exception) -> str:
        return f"{self._source} cannot be loaded: {first_line(error)}"

    def _build(self, report: Callable[[str], None]) -> "Engine | ZeroGpuEngine":
        if lack := without_torch(self.id):
            raise ModelError(lack)
        card = self._card = read_card(self._source)
        # Read when torch is imported. Spinning threads are several times slower on a busy machine.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        from stepglass.models.embedded.hardware import place

        placement = None if ON_ZERO_GPU else place(self._source, card, self.window)
        folder = card.folder or download(self._source, card, report)
        report("Loading")
        if placement is None:
            from stepglass.models.embedded.zero_gpu import ZeroGpuEngine

            return ZeroGpuEngine((folder, card.sees_pictures, self.window))
        from stepglass.models.embedded.engine import Engine

        return Engine(folder, card.sees_pictures, self.window, placement, report)

    def _known_card(self) -> ModelCard | None:
        """None for a wrong id, which `stream` and `state` explain."""
        if self._card is None and not (self._asked_for_card or missing("torch")):
            with suppress(ModelError):
                self._card = read_card(self._source)
            self._asked_for_card = True
        return self._card
