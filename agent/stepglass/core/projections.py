"""Facts about a conversation that follow from its log."""

from collections.abc import Iterable, Iterator, Sequence

from stepglass.core import events as ev
from stepglass.core.events import Event
from stepglass.core.transcript import StepRecord, Transcript
from stepglass.core.types import SavedStep, Variable


def is_running(events: Sequence[Event], before: bool = False) -> bool:
    """Whether a run is on after these events, given whether one was on before them."""
    for event in reversed(events):
        if isinstance(event, ev.RunStart | ev.RunEnd):
            return isinstance(event, ev.RunStart)
    return before


def awaits_decision(events: Sequence[Event]) -> bool:
    """Whether a step of the run that is on, a helper's too, waits for the user."""
    settled = set()
    for event in reversed(events):
        if event.type in ("message", "resumed", "answer", "ended"):
            break
        if event.type == "decided" or event.type == "step_ended":
            settled.add(event.step)
        elif event.type == "waiting" and event.step not in settled:
            return True
    return False


def is_complete(last: Event) -> bool:
    """Whether a run that ends so has done its work."""
    return last.type == "answer" or (last.type == "ended" and last.reason == "done")


def last_transfer(events: Sequence[Event]) -> str | None:
    return next((event.to for event in reversed(events) if isinstance(event, ev.Transfer)), None)


def shared_state(events: Iterable[Event]) -> dict[str, str]:
    return {e.output_key: e.text for e in events if isinstance(e, ev.AgentEnded) and e.output_key}


class AgentHistory:
    """What one memory holds: a helper's span, or else all that the agents facing the user did."""

    def __init__(self, log: Sequence[Event], helper: int = 0) -> None:
        self._log, self._helper = log, helper
        self._spans, self._read = {helper}, max(helper - 1, 0)
        self._events: list[Event] = []
        self.transcript = Transcript()  # as of the last look at `events`

    @property
    def events(self) -> list[Event]:
        """Each look reads only what the log has gained."""
        new = self._log[self._read :]
        self._read += len(new)
        for event in new:
            if event.type != "agent_started":
                belongs = event.span in self._spans
            elif belongs := event.seq == self._helper or not (self._helper or event.span):
                self._spans.add(event.seq)
            if belongs:
                self._events.append(event)
                self.transcript.add(event)
        return self._events


def saved_steps(log: Sequence[Event]) -> list[SavedStep]:
    """The steps that ran in the conversation's own sandbox, oldest first."""
    history = AgentHistory(log)
    checkpoints = {event.step: event for event in history.events if event.type == "checkpoint"}
    steps, messages, cells = [], 0, 0
    for entry in history.transcript.entries:
        if isinstance(entry, ev.Message) and log[entry.seq - 1].type == "message":  # and not steered
            messages += 1
        elif isinstance(entry, StepRecord) and entry.ended and entry.ended.variables is not None:
            title = f"step {entry.started.number} of message {messages}"
            if entry.started.kind == "cell":
                cells += 1
                title = f"the user's cell {cells}"
            logged = checkpoints.get(entry.started.seq) or ev.Checkpointed()
            steps.append(
                SavedStep(entry.started.seq, title, entry.ended.variables, logged.hash, logged.problem)
            )
    return steps


def open_branch(events: Sequence[Event]) -> ev.Branched | None:
    """Where the conversation was branched, if no run has begun since."""
    last = next((e for e in reversed(events) if isinstance(e, ev.Branched | ev.RunStart)), None)
    return last if isinstance(last, ev.Branched) else None


def media_of(events: Iterable[Event]) -> Iterator[ev.Media]:
    for event in events:
        match event:
            case ev.Message(files=files) | ev.Steered(files=files):
                yield from (item for file in files for item in (file.original, file.picture) if item)
            case ev.Shown(item=ev.Media() as item):
                yield item
            case ev.Remembered(changed=changed):
                yield from (picture for entry in changed.values() for picture in entry.pictures)
            case ev.Answer(parts=parts, links=links):
                kept = [part for part in (*parts, *(links or {}).values()) if isinstance(part, ev.Media)]
                yield from (item for part in kept for item in (part, part.arrow) if item)


def last_code_step(events: Sequence[Event]) -> ev.StepEnded | None:
    ran = (e for e in reversed(events) if isinstance(e, ev.StepEnded) and e.variables is not None)
    return next(ran, None)


def variables(events: Sequence[Event]) -> tuple[Variable, ...]:
    step = last_code_step(events)
    return (step and step.variables) or ()


def file_size(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} GB"
