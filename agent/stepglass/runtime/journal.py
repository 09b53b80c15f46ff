"""A conversation's log as the journal that names its checkpoints."""

from collections.abc import Sequence
from contextlib import suppress

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.log import Log
from stepglass.core.projections import saved_steps
from stepglass.core.types import FileVersion, SavedStep


class LogJournal:
    def __init__(self, log: Log) -> None:
        self._log = log

    def steps(self) -> list[SavedStep]:
        return saved_steps(self._log.events)

    def record(self, key: int, checkpoint: str, replaced: Sequence[FileVersion], problem: str) -> None:
        # A checkpoint that the log cannot name is not loaded, and whoever needs it is told.
        with suppress(Refused):
            self._log.add(
                ev.Checkpointed(step=key, hash=checkpoint, problem=problem, replaced=tuple(replaced))
            )
