"""What front ends know of a conversation, whether it runs in this process or on a cluster's node."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Protocol

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.log import Feed
from stepglass.core.options import Access, Guest, Options
from stepglass.core.overview import files_in
from stepglass.core.projections import is_running
from stepglass.sandbox.contract import Preview, Window

NO_ACCESS = Access()
NO_SUCH = "There is no such conversation."


class Conversation(Protocol):
    id: str
    options: Options
    files: Files
    feed: Feed
    used: float  # when it was last used, by time.monotonic()

    @property
    def busy(self) -> bool:
        return is_running(self.feed.events)

    def follow(self, after: int = 0) -> Iterator[ev.Event]:
        """The events after that seq, until the run that is on has ended."""
        return self.feed.follow(after)

    def ask(self, text: str, files: Sequence[Path] = (), access: Access = NO_ACCESS) -> int:
        """Starts a run, and returns the seq after which its events come. So do the next two."""

    def resume(self, code: str | None = None, access: Access = NO_ACCESS) -> int:
        """Goes on with the last task, beginning with `code` if it is given."""

    def run_cell(self, code: str, access: Access = NO_ACCESS) -> int:
        """Runs the user's own code, and calls no model."""

    def steer(self, text: str, files: Sequence[Path] = (), access: Access = NO_ACCESS) -> int:
        """Like `ask`. But while a run is on, the model gets it before its next step."""

    def withdraw(self, seq: int) -> None:
        """Takes back the message of that `steered` event, unless the model has it."""

    def stop(self, shutting_down: bool = False) -> None: ...

    @property
    def has_worker(self) -> bool: ...

    def decide(self, decision: ev.Decided) -> None: ...

    def configure(self, options: Options) -> None: ...

    def transfer_to_root(self) -> None: ...

    def preview(
        self, name: str, guest: Guest | None = None, window: Window | None = None
    ) -> list[Preview]: ...

    def retire(self) -> None:
        """Refuses every later run, since it is about to be deleted."""

    def recover(self, access: Access | None = None) -> None:
        """Takes in another process's changes. Marks a run that was cut off or, given its access, goes on."""

    def release_worker(self) -> None:
        """Gives up the worker, unless it is in use. The variables come back with the next step."""


def check_message(text: str, files: Sequence[Path], most_chars: int, most_mb: int) -> None:
    if not text.strip() and not files:
        raise Refused("The message is empty.")
    if len(text) > most_chars:
        raise Refused(
            f"The message has {len(text):,} characters, and the limit is {most_chars:,}. Attach it as a file."
        )
    for path in files:
        if not (path.is_file() or path.is_dir()):
            raise Refused(f"There is no file {path}.")
        sizes = (size for _, size in files_in(path)) if path.is_dir() else [path.stat().st_size]
        if any(total > most_mb * 2**20 for total in accumulate(sizes)):
            raise Refused(f"{path.name} is over the limit of {most_mb} MB for an attachment.")
