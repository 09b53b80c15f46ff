"""The model's memory, as a function of the log. Within a run, a new event only ever adds to its end."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from stepglass.core import events as ev
from stepglass.core.events import Event
from stepglass.core.transcript import StepRecord
from stepglass.loop.prompt import Prompt
from stepglass.models.contract import ChatTurn

Steps = Mapping[int, StepRecord]
ReadPictures = Callable[[Sequence[ev.Attachment]], tuple[bytes, ...]]


def fenced(code: str, language: str = "python") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{code}\n{fence}"


def memory(
    history: Sequence[Event], steps: Steps, prompt: Prompt, read_pictures: ReadPictures
) -> list[ChatTurn]:
    """Turns that alternate, since some providers insist on it."""
    said = list(_turns(history, steps, prompt, read_pictures))
    turns: list[ChatTurn] = []
    for turn in said:
        if not turn.text and not turn.pictures:
            continue
        if turns and turns[-1].role == turn.role:
            last = turns.pop()
            turn = replace(last, text=f"{last.text}\n\n{turn.text}", pictures=last.pictures + turn.pictures)
        turns.append(turn)
    return turns


def _turns(
    history: Sequence[Event], steps: Steps, prompt: Prompt, read_pictures: ReadPictures
) -> Iterator[ChatTurn]:
    compacted = next((e for e in reversed(history) if isinstance(e, ev.Compacted)), None)
    if compacted:
        task = current_task(history)
        kept = [task] if task and task.seq < compacted.upto else []
        yield ChatTurn("user", compacted.summary)
        history = kept + list(history[bisect_left(history, compacted.upto, key=attrgetter("seq")) :])
    run_start = next((e.seq for e in reversed(history) if e.type in ("message", "resumed")), 0)
    planned = False
    for event in history:
        match event:
            case ev.Message(text=text, files=files):
                yield ChatTurn("user", prompt.say("task", text=text, files=files), read_pictures(files))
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


def current_task(history: Sequence[Event]) -> Event | None:
    # By type name, which is several times faster than isinstance on pydantic's classes.
    tasks = (e for e in reversed(history) if e.type == "message" or (e.type == "agent_started" and e.task))
    return next(tasks, None)
