"""The model's memory, as a function of the log. Within a run it only grows, but for figures, which leave."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter

from stepglass.core import events as ev
from stepglass.core.events import Event
from stepglass.core.transcript import Transcript
from stepglass.loop.pictures import Pictures
from stepglass.loop.prompt import Prompt
from stepglass.models.contract import ChatTurn

MOST_FIGURES = 4
FIGURE_REPLIES = 2  # a figure costs its tokens at each call, so it is shown for only this many


def fenced(code: str, language: str = "python") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{code}\n{fence}"


def steering_text(said: ev.Steered, prompt: Prompt) -> str:
    return f"{prompt.say('steered')}\n{prompt.say('task', text=said.text, files=said.files)}"


class Memory:
    """Of one history, which may grow. Turns that can no longer change are made only once."""

    def __init__(self, transcript: Transcript, prompt: Prompt, pictures: Pictures) -> None:
        self._transcript, self._prompt, self._pictures = transcript, prompt, pictures
        self._settled: list[ChatTurn] = []
        self._settled_events = self._seen_events = self._run_start = 0
        self._planned = False

    def turns(self, history: Sequence[Event]) -> list[ChatTurn]:
        new, self._seen_events = history[self._seen_events :], len(history)
        if any(event.type in ("compacted", "message", "resumed") for event in new):
            self._begin(history)
        replies = (n for n in reversed(range(len(history))) if history[n].type == "reply")
        settled = max(next(islice(replies, FIGURE_REPLIES - 1, None), 0), self._settled_events)
        self._add(self._settled, history[self._settled_events : settled])
        self._settled_events = settled
        turns, planned, recent = self._settled[:], self._planned, history[settled:]
        self._add(turns, recent, *_fresh_figures(recent))
        self._planned = planned
        return turns

    def _begin(self, history: Sequence[Event]) -> None:
        self._settled, self._settled_events, self._planned = [], 0, False
        self._run_start = next((e.seq for e in reversed(history) if e.type in ("message", "resumed")), 0)
        if compacted := next((e for e in reversed(history) if e.type == "compacted"), None):
            self._settled = [ChatTurn("user", compacted.summary)]
            self._settled_events = _place(history, compacted.upto)
            if (task := current_task(history)) and task.seq < compacted.upto:
                # With what the user has added to it.
                heard = (seq for seq in self._transcript.steering.heard if task.seq < seq < compacted.upto)
                self._add(self._settled, [task, *(history[_place(history, seq)] for seq in heard)])

    def _add(
        self,
        turns: list[ChatTurn],
        events: Sequence[Event],
        drawn_at: int = -1,
        figures: Sequence[ev.Media] = (),
    ) -> None:
        for event in events:
            if event.seq == drawn_at:
                _append(turns, ChatTurn("user", "", self._pictures.drawn(figures)))
            for turn in self._turns_of(event):
                _append(turns, turn)

    def _turns_of(self, event: Event) -> Iterator[ChatTurn]:
        prompt, pictures = self._prompt, self._pictures
        steps, steering = self._transcript.steps, self._transcript.steering
        for said in steering.heard.get(event.seq, ()):
            yield ChatTurn("user", steering_text(said, prompt), pictures.attached(said.files))
        match event:
            case ev.Message(text=text, files=files):
                if event.seq in steering.after_stop:
                    yield ChatTurn("user", prompt.say("cancelled"))
                yield ChatTurn("user", prompt.say("task", text=text, files=files), pictures.attached(files))
                self._planned = False
            case ev.AgentStarted(task=text) if text:
                yield ChatTurn("user", prompt.say("task", text=text, files=()))
            case ev.Resumed(why="continue"):
                yield ChatTurn("user", prompt.say("resumed"))
            case ev.Transfer(to=to):
                yield ChatTurn("user", prompt.say("transfer", to=to))
            case ev.Notice(text=text, remembered="this_run") if event.seq > self._run_start:
                yield ChatTurn("user", text)
            case ev.Notice(text=text, remembered="always") | ev.StepEnded(observation=text):
                yield ChatTurn("user", text)
            case ev.StepStarted(kind="plan"):
                yield ChatTurn("user", prompt.say("plan", first=not self._planned))
                self._planned = True
            case ev.StepStarted(kind="last"):
                yield ChatTurn("user", prompt.say("last"))
            case ev.Reply(step=step, code=code) if steps[step].started.kind == "cell":
                yield ChatTurn("user", prompt.say("cell", code=code))
            case ev.Reply(is_look=True):
                pass  # a small model would take the code for its own, and copy it
            case ev.Reply(step=step, thought=thought, code=code):
                block = "" if code is None else fenced(steps[step].code or "")
                yield ChatTurn("assistant", f"{thought}\n{block}".strip())
                if not steps[step].ended:
                    yield ChatTurn(
                        "user", prompt.say("unapproved" if steps[step].waits_to_run else "unfinished")
                    )


def _append(turns: list[ChatTurn], turn: ChatTurn) -> None:
    """So that the roles alternate, since some providers insist on it."""
    if not turn.text and not turn.pictures:
        return
    if turns and turns[-1].role == turn.role:
        last = turns.pop()
        turn = ChatTurn(
            turn.role, "\n\n".join(filter(None, (last.text, turn.text))), last.pictures + turn.pictures
        )
    turns.append(turn)


def _place(history: Sequence[Event], seq: int) -> int:
    return bisect_left(history, seq, key=attrgetter("seq"))


def _fresh_figures(history: Sequence[Event]) -> tuple[int, list[ev.Media]]:
    """The last pictures of the newest step that drew any, and the seq at which they stand."""
    seq, replies = -1, 0
    figures: list[ev.Media] = []
    for event in reversed(history):
        parts: Sequence[ev.Part] = ()
        if event.type == "reply":
            replies += 1
            if figures or replies == FIGURE_REPLIES:
                break
        elif event.type == "shown":
            parts = [event.item]
        elif event.type == "answer":
            parts = [*event.parts, *(event.links or {}).values()]
        if found := [part for part in parts if isinstance(part, ev.Media) and part.kind == "picture"]:
            seq, figures = event.seq, found + figures
    return seq, list({figure.stored: figure for figure in figures}.values())[-MOST_FIGURES:]


def current_task(history: Sequence[Event]) -> Event | None:
    # By type name, which is several times faster than isinstance on pydantic's classes.
    tasks = (e for e in reversed(history) if e.type == "message" or (e.type == "agent_started" and e.task))
    return next(tasks, None)
