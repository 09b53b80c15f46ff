"""A run's steps as a stream of plain Markdown, for programs that show it as the model's reasoning."""

from collections.abc import Iterable

from stepglass.core import events as ev
from stepglass.core.console import overwritten, without_colours
from stepglass.core.transcript import Transcript
from stepglass.render.inert_markdown import escaped, inert

INDENT = "    "  # code is indented, not fenced: no text can break out of that, however it is cut


class Progress:
    def __init__(self) -> None:
        self._transcript = Transcript()
        self._open_line: int | None = None  # the step whose log has a line with no end yet

    def text(self, events: Iterable[ev.Event]) -> str:
        """What these add. The first must begin a run."""
        return "".join(map(self._piece, events))

    def _piece(self, event: ev.Event) -> str:
        self._transcript.add(event)
        match event:
            case ev.StepStarted():
                step = self._transcript.steps[event.seq]
                return self._block(f"**{step.title} · {escaped(step.span.agent)}**")
            case ev.Reply(thought=thought, code=code):
                return self._block(inert(thought)) + (self._code("Code", code) if code else "")
            case ev.ToolCalled():
                return self._code("Tool", f"{event.name}({event.arguments})")
            case ev.Output():
                return self._log(event.step, event.text)
            case ev.StepEnded(failure=failure):
                error = self._code("Error", f"{failure.kind}: {failure.message}") if failure else ""
                return self._log(event.step, event.tail) + error + self._block(escaped(event.notice))
            case ev.Notice():
                return self._block(escaped(event.text))
        return ""

    def _block(self, text: str) -> str:
        if not text:
            return ""
        start, self._open_line = "\n\n" if self._open_line is not None else "", None
        return f"{start}{text}\n\n"

    def _code(self, label: str, code: str) -> str:
        return self._block(f"{label}:\n\n{INDENT}{_indented(code)}")

    def _log(self, step: int, text: str) -> str:
        if not text:
            return ""
        start = "" if self._open_line == step else self._block("Output:") + INDENT
        self._open_line = step
        return start + _indented(without_colours(overwritten(text)))


def _indented(text: str) -> str:
    return text.replace("\r", "").replace("\n", f"\n{INDENT}")
