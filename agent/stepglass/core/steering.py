"""What the user does in mid-run, and where in the log the model learns of it."""

from collections.abc import Iterable

from stepglass.core import events as ev


class Steering:
    """Takes the events of the agents that face the user, in order."""

    def __init__(self, events: Iterable[ev.Event] = ()) -> None:
        self.waiting: list[ev.Steered] = []
        self.heard: dict[int, list[ev.Steered]] = {}  # by the seq of the event that they come before
        self.after_stop: set[int] = set()  # messages that follow a task which the user stopped
        self._stopped = self._in_cell = False
        for event in events:
            self.add(event)

    def add(self, event: ev.Event) -> None:
        if gone := taken_back(event):
            self.waiting = [one for one in self.waiting if one.seq not in gone]
        match event.type:
            case "steered":
                self.waiting.append(event)
            case "message":
                self._hear(event)
                if self._stopped:
                    self.after_stop.add(event.seq)
                self._stopped = self._in_cell = False
            case "resumed":
                self._in_cell = event.why == "cell"
                self._stopped = self._stopped and self._in_cell
            case "step_started" if event.kind != "cell":
                self._hear(event)
            case "ended" if event.reason == "stopped" and not self._in_cell:
                self._stopped = True

    def _hear(self, event: ev.Event) -> None:
        if self.waiting:
            self.heard[event.seq], self.waiting = self.waiting, []


def taken_back(event: ev.Event) -> tuple[int, ...]:
    """The seqs of the Steered events that no longer count after this one."""
    if event.type == "withdrawn":
        return (event.steered,)
    return event.replaces if event.type == "message" else ()


def as_message(first: ev.Message | ev.Steered, *more: ev.Steered) -> ev.Message:
    said = [first, *more]
    return ev.Message(
        text="\n\n".join(one.text for one in said if one.text),
        files=tuple(file for one in said for file in one.files),
    )
