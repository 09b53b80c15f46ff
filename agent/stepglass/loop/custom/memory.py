"""A user's agent's memory as a function of the log.

Messages and steps give a first version of it. A `memory` event then says where the agent's own differs: in
its wording, and in whatever a callback has changed.
"""

import io
import json
from collections.abc import Sequence
from typing import Any

import smolagents
from PIL import Image
from smolagents import ActionStep, PlanningStep, TaskStep
from smolagents.memory import MemoryStep, ToolCall
from smolagents.monitoring import Timing, TokenUsage

from stepglass.core import events as ev
from stepglass.core.projections import AgentHistory
from stepglass.core.redaction import without_secrets
from stepglass.loop.agent import SILENT
from stepglass.loop.context import fenced, steering_text
from stepglass.loop.custom.model import text_of
from stepglass.loop.prompt import prompt_for
from stepglass.loop.span import Span


class LoggedMemory:
    def __init__(self, span: Span) -> None:
        self._span = span
        self._history, self._read = AgentHistory(span.run.log.events), 0
        self._entries: list[ev.MemoryEntry] = []
        self._pictures: dict[int, tuple[Any, ev.Media]] = {}  # by the image's id, which holding it keeps

    @property
    def is_saved(self) -> bool:
        return any(event.type == "memory" for event in self._history.events)

    def steps(self) -> list[MemoryStep]:
        return [self._step(entry) for entry in self._logged()]

    def save(self, steps: Sequence[MemoryStep]) -> None:
        logged = self._logged()
        entries = enumerate(map(self._entry, steps))
        changed = {place: entry for place, entry in entries if [entry] != logged[place : place + 1]}
        if changed or len(steps) != len(logged):
            self._span.emit(ev.Remembered(length=len(steps), changed=changed))

    def _logged(self) -> list[ev.MemoryEntry]:
        events = self._history.events
        for event in events[self._read :]:
            if event.type == "memory":
                known = dict(enumerate(self._entries)) | event.changed
                self._entries = [known[place] for place in range(event.length)]
            elif entry := self._first_version(event):
                self._entries += [*self._asides(event.seq), entry]
        self._read = len(events)
        return self._entries

    def heard_at(self, step: int) -> list[MemoryStep]:
        """What the user has said in mid-run, and is to come before that step."""
        self._logged()
        return [self._step(entry) for entry in self._asides(step)]

    def _asides(self, seq: int) -> list[ev.MemoryEntry]:
        steering, prompt = self._history.transcript.steering, prompt_for(False)
        asides = [
            ev.MemoryEntry(kind="action", observations=steering_text(said, prompt), pictures=self._seen(said))
            for said in steering.heard.get(seq, ())
        ]
        if seq in steering.after_stop:
            asides.append(ev.MemoryEntry(kind="action", observations=prompt.say("cancelled")))
        return asides

    def _seen(self, said: ev.Message | ev.Steered) -> tuple[ev.Media, ...]:
        return tuple(file.picture for file in said.files if file.picture and self._span.model.sees_pictures)

    def _first_version(self, event: ev.Event) -> ev.MemoryEntry | None:
        prompt = prompt_for(False)
        if event.type == "message":
            return ev.MemoryEntry(
                kind="task",
                text=prompt.say("task", text=event.text, files=event.files),
                pictures=self._seen(event),
            )
        if event.type == "notice" and event.remembered == "always":
            return ev.MemoryEntry(kind="action", observations=event.text)
        if event.type != "step_ended":
            return None
        step = self._history.transcript.steps[event.step]
        if step.started.kind == "cell":
            told = f"{prompt.say('cell', code=step.code)}\n{event.observation}"
            return ev.MemoryEntry(kind="action", observations=told)
        said = f"{step.thought}\n{fenced(step.code) if step.code else ''}".strip()
        return ev.MemoryEntry(
            kind="action", text=said or None, code=step.code, observations=event.observation
        )

    def _entry(self, step: MemoryStep) -> ev.MemoryEntry:
        if isinstance(step, TaskStep):
            return ev.MemoryEntry(kind="task", text=_clean(step.task), pictures=self._kept(step.task_images))
        if isinstance(step, PlanningStep):
            return ev.MemoryEntry(kind="plan", text=_clean(step.plan), tokens=_tokens(step))
        if not isinstance(step, ActionStep):  # a kind of the user's own
            said = "\n".join(text_of(message.content) for message in step.to_messages())
            return ev.MemoryEntry(kind="action", observations=_clean(said))
        calls = [[call.name, call.arguments, call.id] for call in step.tool_calls or ()]
        return ev.MemoryEntry(
            kind="action",
            number=step.step_number,
            text=_clean(step.model_output),
            code=_clean(step.code_action),
            calls=json.dumps(calls, default=str),
            observations=_clean(step.observations),
            error=(type(step.error).__name__, _clean(without_secrets(str(step.error))) or "")
            if step.error
            else None,
            pictures=self._kept(step.observations_images),
            tokens=_tokens(step),
            is_final=step.is_final_answer,
        )

    def _step(self, entry: ev.MemoryEntry) -> MemoryStep:
        pictures, timing = [self._opened(picture) for picture in entry.pictures] or None, Timing(0, 0)
        tokens = entry.tokens and TokenUsage(*entry.tokens)
        if entry.kind == "task":
            return TaskStep(entry.text, pictures)
        if entry.kind == "plan":
            said = smolagents.ChatMessage(smolagents.MessageRole.ASSISTANT, entry.text)
            return PlanningStep([], said, entry.text, timing, tokens)
        kind, message = entry.error or ("", "")
        return ActionStep(
            entry.number,
            timing,
            tool_calls=[ToolCall(*call) for call in json.loads(entry.calls)] or None,
            error=getattr(smolagents, kind, smolagents.AgentError)(message, SILENT) if kind else None,
            model_output=entry.text,
            code_action=entry.code,
            observations=entry.observations,
            observations_images=pictures,
            token_usage=tokens,
            is_final_answer=entry.is_final,
        )

    def _kept(self, images: Sequence[Any] | None) -> tuple[ev.Media, ...]:
        for image in images or ():
            if id(image) not in self._pictures:
                image.save(data := io.BytesIO(), "PNG")
                self._pictures[id(image)] = image, self._span.run.files.keep("seen.png", data.getvalue())
        return tuple(self._pictures[id(image)][1] for image in images or ())

    def _opened(self, picture: ev.Media) -> Image.Image:
        image = Image.open(io.BytesIO(self._span.run.files.media.find(picture.stored).read_bytes()))
        self._pictures[id(image)] = image, picture
        return image


def _clean(content: Any) -> str | None:
    """A lone surrogate could not be stored."""
    if isinstance(content, str) and content.isascii():
        return content
    return None if content is None else text_of(content).encode(errors="replace").decode()


def _tokens(step: ActionStep | PlanningStep) -> tuple[int, int] | None:
    return step.token_usage and (step.token_usage.input_tokens, step.token_usage.output_tokens)
