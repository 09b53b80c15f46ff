"""A run's events as text in a terminal."""

import re
import sys
import time
from collections import defaultdict

from rich.console import Console
from rich.live import Live
from rich.syntax import Syntax
from rich.text import Text

from stepglass.core import events as ev
from stepglass.core.console import overwritten, without_colours
from stepglass.core.files import Files
from stepglass.core.transcript import Total, Transcript
from stepglass.core.types import Table
from stepglass.core.types import Text as TextPart

# Untrusted text must not steer the terminal.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], text.replace("\r\n", "\n").replace("\r", "\n"))


def _log(text: str) -> Text:
    return Text(inert(without_colours(overwritten(text))), "green")


class TerminalView:
    """Steps go to stderr and the answer to stdout, so that a pipe gets the answer alone."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        self._margins: dict[int, str] = defaultdict(str)  # by span
        self._helpers: dict[str, int] = defaultdict(int)
        self._transcript = Transcript()
        self._draft = ""
        self._live: Live | None = None
        self._open_line: int | None = None  # the span whose last line has no end yet
        self._status = ("", 0.0)

    def show(self, event: ev.Event) -> None:
        span, steps = event.span, self._transcript.steps
        self._transcript.add(event)
        if self._live and not isinstance(event, ev.Delta):
            self._live.stop()
            self._live = None
        match event:
            case ev.AgentStarted(agent=agent):
                if span:
                    self._helpers[agent] += 1
                    self._margins[event.seq] = f"{self._margins[span]}  {agent} {self._helpers[agent]} │ "
                self._line(event.seq, f"{agent} ({event.model}) {event.task}".strip(), "dim")
            case ev.StepStarted():
                self._line(span, f"── {steps[event.seq].title} · {steps[event.seq].span.agent}", "bold cyan")
            case ev.Delta() if not self._margins[span] and self._console.is_interactive:
                self._stream(event)
            case ev.Status(text=text) if text:
                self._progress(event)
            case ev.Reply(thought=thought, code=code):
                self._draft = ""
                if code is not None:  # prose waits for the step's end, which says whether it is the answer
                    self._line(span, thought)
                if code is not None and not steps[event.step].only_answers:
                    self._line(span, Syntax("", "python", theme="ansi_dark").highlight(inert(code)))
            case ev.Output(text=text):
                self._write(span, _log(text))
            case ev.Shown(item=item):
                self._item(span, item)
            case ev.ToolCalled():
                self._line(span, f"→ {event.name}({event.arguments})", "magenta")
            case ev.ToolReturned():
                name = steps[event.step].calls[event.call].name
                self._line(
                    span,
                    f"← {name} {event.seconds:.1f} s {event.error}".strip(),
                    "magenta",
                )
            case ev.StepEnded(failure=failure):
                if (step := steps[event.step]).code is None and not step.only_answers:
                    self._line(span, step.thought)
                self._write(span, _log(event.tail))
                if failure:
                    self._line(
                        span,
                        f"{failure.traceback.rstrip()}\n{failure.kind}: {failure.message}".lstrip("\n"),
                        "red",
                    )
                self._line(span, event.notice, "yellow")
                self._line(span, f"{event.seconds:.1f} s · {step.total or Total()}", "dim")
            case ev.Notice(text=text):
                self._line(span, text, "yellow")
            case ev.Compacted():
                self._line(span, "Earlier steps were compacted to fit the model's window.", "yellow")
            case ev.Transfer(to=to):
                self._line(span, f"Handed over to {to}.", "bold")
            case ev.AgentEnded(text=text) if self._margins[span]:
                self._line(span, text, "red" if event.failed else "bold")
            case ev.Answer():
                self._answer(event)
            case ev.Ended():
                self._end_line()

    def _answer(self, answer: ev.Answer) -> None:
        for agent, total in self._transcript.by_agent.items():
            self._line(0, f"{agent}: {total}", "dim")
        self._line(0, "── Best answer at the step limit" if answer.best_effort else "── Answer", "bold cyan")
        text = self._files.whole_text(answer)
        print(inert(text) if sys.stdout.isatty() else text)
        items = (*answer.items, *(answer.links or {}).values())
        for file in {(item.name, item.stored): item for item in items if isinstance(item, ev.Media)}.values():
            self._item(0, file)

    def _item(self, span: int, item: ev.Part) -> None:
        if isinstance(item, TextPart):
            self._line(span, item.text)
        elif isinstance(item, Table):
            self._line(span, f"Table of {item.shape[0]:,} rows and {item.shape[1]:,} columns", "blue")
        else:
            self._line(span, f"{item.name}: {self._files.media.root / item.stored}", "blue")

    def _stream(self, delta: ev.Delta) -> None:
        """The reply shows as it comes and is then wiped, to be printed once as a step or as the answer."""
        self._draft = "" if delta.restart else self._draft + delta.text
        if not self._live:
            self._end_line()
            self._live = Live(
                console=self._console,
                get_renderable=self._end_of_draft,
                transient=True,
                refresh_per_second=15,
            )
            self._live.start()

    def _end_of_draft(self) -> Text:
        """What has left the screen could not be wiped."""
        width, height = self._console.size
        lines = Text(inert(self._draft[-width * height :])).wrap(self._console, width)
        return Text("\n").join(lines[-max(1, height - 2) :])

    def _progress(self, status: ev.Status) -> None:
        words, shown_at = re.sub(r"[\d.,]+", "", status.text), time.monotonic()
        if words != self._status[0] or status.until or shown_at - self._status[1] > 2:
            self._status = words, shown_at
            wait = f" ({max(0, status.until - status.time):.0f} s)" if status.until else ""
            self._line(status.span, status.text + wait, "yellow")

    def _line(self, span: int, text: str | Text, style: str = "") -> None:
        if text:
            self._end_line()
            self._write(span, text if isinstance(text, Text) else Text(inert(text), style))
            self._end_line()

    def _end_line(self) -> None:
        if self._open_line is not None:
            self._console.print()
            self._open_line = None

    def _write(self, span: int, text: Text) -> None:
        if not text:
            return
        if self._open_line != span:
            self._end_line()
        margin = Text(self._margins[span], "dim")
        lines = text.split("\n", include_separator=True)
        self._console.print(margin if self._open_line is None else "", margin.join(lines), sep="", end="")
        self._open_line = None if text.plain.endswith("\n") else span
