"""Near the model's window, old steps give way to a digest. No model is called for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stepglass.core import events as ev
from stepglass.core import projections
from stepglass.core.events import Event
from stepglass.loop.context import current_task
from stepglass.loop.output import MODEL_CHARS, shorten
from stepglass.loop.prompt import Prompt
from stepglass.loop.span import OpenStep
from stepglass.models.complete import estimate_tokens
from stepglass.models.contract import ChatTurn, Completion, ContextOverflow
from stepglass_tools.base.text import one_line

VARIABLES_CHARS = 2000
DIGEST_EVENTS = 2000  # steps further back than this would find no room in a digest
# Shares of the window: compaction begins at the first, and goes down to the second.
NEARLY_FULL, AFTER_COMPACTION = 0.75, 0.3
# A cut reply has met the window's end at the first share, and had too little room below the second.
FULL, LEAST_ROOM = 0.98, 0.1
LEAST_CHARS = 300  # of an output that is shortened to fit


@dataclass
class Compactor:
    """Makes a step's model call fit the window."""

    step: OpenStep
    history: projections.AgentHistory
    prompt: Prompt
    turns_of: Callable[[Sequence[Event]], list[ChatTurn]]  # the whole request for a history
    _kept_chars: int = MODEL_CHARS

    def think(self, prefill: str) -> Completion:
        model = self.step.span.model
        turns = self.turns_of(self.history.events)
        if estimate_tokens(turns) > model.window * NEARLY_FULL:
            turns = self._compact(int(model.window * AFTER_COMPACTION)) or turns
        while True:
            try:
                completion = self.step.think(turns, prefill)
            except ContextOverflow:
                if not (shorter := self._shrink() or self._without_middle(turns)):
                    raise
            else:
                usage = completion.usage
                if not completion.cut_off or usage.input + usage.output < model.window * FULL:
                    return completion
                # The window ended the reply. Where the reply had fair room, it is the one to be shorter.
                cramped = usage.output < model.window * LEAST_ROOM
                if not (shorter := self._shrink() or (self._without_middle(turns) if cramped else None)):
                    if not cramped:
                        return completion
                    raise ContextOverflow(
                        f"The task fills the window of {model.id} ({model.window:,} tokens) and leaves "
                        "no room for a reply. Attach long text as a file, or give the model a larger window."
                    )
                self.step.emit(ev.Delta(restart=True))
            turns = shorter

    def _shrink(self) -> list[ChatTurn] | None:
        """For a window that has proved smaller than we were told."""
        share = int(self.step.span.model.window * AFTER_COMPACTION)
        return self._compact(min(self._size(self.history.events) // 3, share))

    def _without_middle(self, turns: list[ChatTurn]) -> list[ChatTurn] | None:
        """The last resort: the newest step's own texts are halved, with the cut named in them."""
        if not (newest := _unseen_step(self.history.events)):
            return None
        self._kept_chars //= 2

        def cut(event: Event) -> Event:
            name = {"reply": "thought", "step_ended": "observation"}.get(event.type)
            if not name or event.seq < newest:
                return event
            return event.model_copy(update={name: shorten(getattr(event, name), self._kept_chars)})

        shorter = self.turns_of([cut(event) for event in self.history.events])
        if self._kept_chars < LEAST_CHARS:
            return None
        if estimate_tokens(shorter) >= estimate_tokens(turns):
            return self._without_middle(turns)
        self.step.span.run.notify("The model's window is full, so it saw only the ends of an output.", False)
        return shorter

    def _size(self, history: Sequence[Event]) -> int:
        return estimate_tokens(self.turns_of(history)) - estimate_tokens(self.turns_of([]))

    def _compact(self, room: int) -> list[ChatTurn] | None:
        if not (compacted := compact(self.history.events, self.prompt, room, self._size)):
            return None
        self.step.span.emit(compacted)
        return self.turns_of(self.history.events)


def compact(
    history: Sequence[Event], prompt: Prompt, room: int, size: Callable[[Sequence[Event]], int]
) -> ev.Compacted | None:
    """Drops enough for the memory's `size` to fit in `room` tokens. None where nothing more can go."""
    done = max((e.upto for e in history if isinstance(e, ev.Compacted)), default=0)
    starts = [e.seq for e in history if isinstance(e, ev.StepStarted | ev.Message) and e.seq > done]
    if unseen := _unseen_step(history):
        starts = [seq for seq in starts if seq <= unseen]
    if not any(isinstance(e, ev.Reply) and done < e.seq < starts[-1] for e in history if starts):
        return None

    task, recent = current_task(history), len(history) - DIGEST_EVENTS
    telling = [e for n, e in enumerate(history) if n >= recent or e.type in ("message", "steered", "answer")]
    withdrawn = {e.steered for e in history if e.type == "withdrawn"}
    newest_first = projections.variables(history)[::-1]
    known = ", ".join(f"{v.name} ({v.type}, {v.size})" for v in newest_first)
    if len(known) > min(VARIABLES_CHARS, room):
        known = ", ".join(v.name for v in newest_first)[:room]

    def cut_at(upto: int) -> ev.Compacted:
        old = [e for e in telling if e.seq < upto and e is not task and e.seq not in withdrawn]
        return ev.Compacted(
            seq=history[-1].seq + 1,
            upto=upto,
            summary=prompt.say("compacted", digest=_digest(old, room), variables=known),
        )

    # The fewest steps to drop, by bisection. The last start is that of the step which must stay.
    low, high = 0, len(starts) - 1
    while low < high:
        middle = (low + high) // 2
        if size([*history, cut_at(starts[middle])]) <= room:
            high = middle
        else:
            low = middle + 1
    return cut_at(starts[low])


def _unseen_step(history: Sequence[Event]) -> int | None:
    """The newest step, unless it gave an answer: the model has yet to see what came of it."""
    for event in reversed(history):
        if event.type == "reply":
            return event.step
        if event.type == "answer":
            break
    return None


def _digest(old: Sequence[Event], budget: int) -> str:
    """What the user said and was told comes first, then the newest steps, within `budget` bytes."""
    talk, work = [], []
    for event in old:
        match event:
            case ev.Message(text=text, files=files) | ev.Steered(text=text, files=files):
                names = "".join(f" [{file.name}]" for file in files)
                talk.append((event.seq, f"User: {one_line(text, 400)}{names}"))
            case ev.Answer(text=text):
                talk.append((event.seq, f"Answer: {one_line(text, 300)}"))
            case ev.Reply(thought=thought, code=code):
                work.append(
                    (
                        event.seq,
                        f"Step: {one_line(thought, 120 if code else 500)} {one_line(code or '', 100)}",
                    )
                )
            case ev.StepEnded(observation=text) if text:
                work.append((event.seq, f"  {one_line(text, 200)}"))
    first_then_newest = [*talk[:1], *reversed(talk[1:])]
    kept = []
    for lines, reserve in ((first_then_newest, budget // 2), (work[::-1], 0)):
        for seq, line in lines:
            if budget - len(line.encode()) < reserve:
                break
            budget -= len(line.encode())
            kept.append((seq, line))
    return "\n".join(line for _, line in sorted(kept))
