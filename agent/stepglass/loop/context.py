"""The model's memory, as a function of the log. Within a run it only grows, but for figures, which leave."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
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


def memory(
    history: Sequence[Event], transcript: Transcript, prompt: Prompt, pictures: Pictures
) -> list[ChatTurn]:
    """Turns that alternate, since some providers insist on it."""
    said = list(_turns(history, transcript, prompt, pictures))
    turns: list[ChatTurn] = []
    for turn in said:
        if not turn.text and not turn.pictures:
            continue
        if turns and turns[-1].role == turn.role:
            last = turns.pop()
            text = "\n\n".join(filter(None, (last.text, turn.text)))
            turn = replace(last, text=text, pictures=last.pictures + turn.pictures)
        turns.append(turn)
    return turns


def steering_text(said: ev.Steered, prompt: Prompt) -> str:
    return f"{prompt.say('steered')}\n{prompt.say('task', text=said.text, files=said.files)}"


def _turns(
    history: Sequence[Event], transcript: Transcript, prompt: Prompt, pictures: Pictures
) -> Iterator[ChatTurn]:
    steps, steering = transcript.steps, transcript.steering
    compacted = next((e for e in reversed(history) if isinstance(e, ev.Compacted)), None)
    if compacted:
        task = current_task(history)
        kept = [task] if task and task.seq < compacted.upto else []
        if kept:  # and what the user has added to it
            kept += [e for e in history if e.seq in steering.heard and kept[0].seq < e.seq < compacted.upto]
        yield ChatTurn("user", compacted.summary)
        history = kept + list(history[bisect_left(history, compacted.upto, key=attrgetter("seq")) :])
    run_start = next((e.seq for e in reversed(history) if e.type in ("message", "resumed")), 0)
    planned = False
    drawn_at, figures = _fresh_figures(history)
    for event in history:
        if event.seq == drawn_at:
            yield ChatTurn("user", "", pictures.drawn(figures))
        for said in steering.heard.get(event.seq, ()):
            yield ChatTurn("user", steering_text(said, prompt), pictures.attached(said.files))
        match event:
            case ev.Message(text=text, files=files):
                if event.seq in steering.after_stop:
                    yield ChatTurn("user", prompt.say("cancelled"))
                yield ChatTurn("user", prompt.say("task", text=text, files=files), pictures.attached(files))
                planned = False
            case ev.AgentStarted(task=text) if text:
                yield ChatTurn("user", prompt.say("task", text=text, files=()))
            case ev.Resumed(why="continue"):
                yield ChatTurn("user", prompt.say("resumed"))
            case ev.Transfer(to=to):
                yield ChatTurn("user", prompt.say("transfer", to=to))
            case ev.Notice(text=text, remembered="this_run") if event.seq > run_start:
                yield ChatTurn("user", text)
            case ev.Notice(text=text, remembered="always") | ev.StepEnded(observation=text):
                yield ChatTurn("user", text)
            case ev.StepStarted(kind="plan"):
                yield ChatTurn("user", prompt.say("plan", first=not planned))
                planned = True
            case ev.StepStarted(kind="last"):
                yield ChatTurn("user", prompt.say("last"))
            case ev.Reply(step=step, code=code) if steps[step].started.kind == "cell":
                yield ChatTurn("user", prompt.say("cell", code=code))
            case ev.Reply(step=step, thought=thought, code=code):
                block = "" if code is None else fenced(steps[step].code or "")
                yield ChatTurn("assistant", f"{thought}\n{block}".strip())
                if not steps[step].ended:
                    yield ChatTurn("user", prompt.say("unfinished"))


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
