"""Events as small changes to the page, which static/timeline.js applies. A change never resends history."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from html import escape
from typing import Any

from stepglass.core import events as ev
from stepglass.core.projections import is_complete
from stepglass.core.steering import taken_back
from stepglass.core.transcript import Transcript
from stepglass.core.types import Failure, Text, Variable
from stepglass.loop.output import shorten
from stepglass.render import markup
from stepglass.render.code import code_block, log
from stepglass.render.drafts import Draft

# (operation, slot, argument). Slots are the elements with a data-slot; "" is the timeline itself.
Patch = tuple[str, str, Any]
ERROR_CHARS = 20_000
WAITING = "Waiting: the agent gets this before its next step"
UNREAD = "Not read: the agent gets this when you go on"
EDITED = "edited by you"


def _button(action: str, label: str, step: int = 0, primary: bool = False) -> str:
    style = ' class="primary"' if primary else ""
    return f'<button data-do="{action}" data-step="{step}"{style}>{label}</button>'


def _waiting(words: str, seq: int) -> str:
    return f"<small>{words}</small>{_button('withdraw', 'Withdraw', seq)}"


def _note(text: str, style: str = "") -> str:
    return f'<div class="sg-note {style}">{escape(text)}</div>'


def _log(step: int) -> str:
    """Each takes the slots over from the one before, so prints and displays keep their order."""
    slots = "".join(f'<span data-slot="{step}.{name}"></span>' for name in ("head", "tail"))
    return f'<div class="sg-log" tabindex="0">{slots}</div>'


def _error(failure: Failure) -> str:
    where = f" <small>line {failure.line}</small>" if failure.line else ""
    parts = (("message", failure.message), ("trace", failure.traceback), ("hint", failure.hint))
    body = "".join(
        f'<div class="{style}">{escape(shorten(text, ERROR_CHARS))}</div>' for style, text in parts
    )
    return f'<details class="sg-error" open><summary>{escape(failure.kind)}{where}</summary>{body}</details>'


def _variables(variables: Iterable[Variable]) -> Patch:
    return "fact", "variables", [asdict(variable) for variable in variables]


class Timeline:
    def __init__(self, addresses: markup.Addresses) -> None:
        self._addresses = addresses
        self._transcript = Transcript()
        self._drafts: dict[int, Draft] = {}  # by step, for the replies that may turn out to be the answer
        self._message = 0  # the seq of the last
        self._completed = False  # the last run has ended, with its work done

    def skip(self, events: Iterable[ev.Event]) -> None:
        """Takes note of events that are not to be drawn."""
        for event in events:
            self._take_in(event)

    def _take_in(self, event: ev.Event) -> None:
        self._transcript.add(event)
        if event.type in ("message", "resumed", "answer", "ended"):
            self._completed = is_complete(event)
            self._message = event.seq if event.type == "message" else self._message

    @property
    def goes_on(self) -> bool:
        """Whether a run is about to begin for the messages that came during the last step."""
        return self._completed and bool(self._transcript.steering.waiting)

    def facts(self) -> list[Patch]:
        """As they stand, also from events that were skipped."""
        ends = (step.ended for step in reversed(self._transcript.steps.values()) if not step.nested)
        variables = next((end.variables for end in ends if end and end.variables is not None), ())
        return [self._spent(), _variables(variables)]

    def _spent(self) -> Patch:
        agents = {agent: str(total) for agent, total in self._transcript.by_agent.items()}
        return "fact", "spent", {"total": str(self._transcript.total), "agents": agents}

    def patches(self, events: Iterable[ev.Event]) -> list[Patch]:
        patches: list[Patch] = []
        facts: dict[str, Any] = {}
        for event in events:
            self._take_in(event)
            for operation, slot, argument in self._draw(event):
                if operation == "fact":
                    facts[slot] = argument
                elif operation == "text" and patches and patches[-1][:2] == (operation, slot):
                    patches[-1] = (operation, slot, patches[-1][2] + argument)
                elif operation == "log" and patches and patches[-1][:2] == (operation, slot):
                    patches[-1] = (operation, slot, argument)
                else:
                    patches.append((operation, slot, argument))
        patches = [
            ("set", slot, log(text)) if kind == "log" else (kind, slot, text) for kind, slot, text in patches
        ]
        return patches + [("fact", name, value) for name, value in facts.items()]

    def _draw(self, event: ev.Event) -> Iterator[Patch]:
        span = self._transcript.spans.get(event.span)
        home = f"{span.seq}.steps" if span and span.span else ""
        for said in self._transcript.steering.heard.get(event.seq, ()) if event.stored else ():
            yield "put", f"{said.seq}.waiting", ""
        for gone in taken_back(event):
            yield "remove", str(gone), None
        match event:
            case ev.Message(seq=seq):
                yield "add", "", self._said(event, _button("reword", "Edit message", seq))
            case ev.Steered(seq=seq):
                waiting = (
                    f'<span class="sg-waiting" data-slot="{seq}.waiting">{_waiting(WAITING, seq)}</span>'
                )
                yield "add", "", self._said(event, waiting)
            case ev.AgentStarted(seq=seq) if span:
                title = (
                    f"<summary><b>{escape(event.agent)}</b><span>{escape(event.task[:2000])}</span></summary>"
                )
                steps = f'<div class="sg-steps" data-slot="{seq}.steps"></div>'
                yield "add", f"{event.step}.work", f'<details class="sg-helper" open>{title}{steps}</details>'
            case ev.Resumed():
                yield "settle", "", None
            case ev.StepStarted():
                yield "add", home, self._card(event)
            case ev.InStep():
                yield from self._draw_in_step(event, nested=bool(home))
            case ev.Compacted(summary=summary):
                title = "<summary>Earlier steps were compacted to fit the model’s window</summary>"
                yield "add", home, f'<details class="sg-note">{title}{escape(summary)}</details>'
            case ev.Transfer(to=to):
                yield (
                    "add",
                    "",
                    _note(f"{span.agent if span else 'You'} handed the conversation to {to}.", "transfer"),
                )
                yield "fact", "active_agent", to
            case ev.Notice(text=text):
                yield "add", home, _note(text, "warning")
            case ev.AgentEnded(text=text) if home:
                style = "failed" if event.failed else ""
                yield (
                    "add",
                    home,
                    f'<div class="sg-report {style}" tabindex="0">{escape(shorten(text, 3000))}</div>',
                )
                yield "settle", home, None
            case ev.Answer():
                newest_first = reversed(self._transcript.steps.values())
                last = next((step for step in newest_first if not step.nested), None)
                if last and last.only_answers:
                    yield "fold", str(last.started.seq), None
                yield "add", "", self._answer(event)
                yield "settle", "", None
            case ev.Ended(reason=reason):
                if reason != "done":
                    for said in self._transcript.steering.waiting:
                        yield "set", f"{said.seq}.waiting", _waiting(UNREAD, said.seq)
                    again = "" if self._transcript.in_cell else _button("continue", "Continue")
                    body = f'<span role="status">{escape(event.text)}</span>{self._retry()}{again}'
                    yield "add", "", f'<div class="sg-ended {reason}">{body}</div>'
                yield "settle", "", None

    def _draw_in_step(self, event: ev.InStep, nested: bool) -> Iterator[Patch]:
        step = event.step
        match event:
            case ev.Delta(restart=True):
                self._drafts.pop(step, None)
                yield "set", f"{step}.draft", ""
                yield "set", f"{step}.reasoning", ""
            case ev.Delta(text=text, reasoning=reasoning):
                if reasoning:
                    yield "text", f"{step}.reasoning", reasoning
                if text and (nested or self._transcript.steps[step].started.kind == "plan"):
                    yield "text", f"{step}.draft", text
                elif text:
                    yield from self._drafts.setdefault(step, Draft(step, self._prose)).patches(text)
            case ev.Status(text=text, until=until):
                yield "status", f"{step}.status", [text, until and until - event.time]
            case ev.Spent():
                yield self._spent()
            case ev.Reply(thought=thought, code=code):
                edit = "" if nested else _button("edit", "Edit", step)
                self._drafts.pop(step, None)
                yield "set", f"{step}.draft", ""
                yield "set", f"{step}.reasoning", escape(event.reasoning)
                yield "set", f"{step}.thought", self._prose(thought)
                if code is not None:
                    yield "set", f"{step}.source", code_block(code, buttons=edit)
                if event.by_user:
                    yield "put", f"{step}.author", EDITED
            case ev.Waiting(package=package) if package:
                choices = _button("run", "Install", step, True) + _button("reject", "Decline", step)
                question = f"<span>Install <b>{escape(package)}</b> and what it depends on?</span>"
                yield "set", f"{step}.ask", f'<div class="sg-approve">{question}{choices}</div>'
            case ev.Waiting():
                choices = _button("run", "Run", step, True) + _button("amend", "Edit", step)
                choices += _button("reject", "Reject", step)
                yield (
                    "set",
                    f"{step}.ask",
                    f'<div class="sg-approve"><span>Run this code?</span>{choices}</div>',
                )
            case ev.Decided(choice=choice):
                yield "set", f"{step}.ask", ""
                if choice == "edit":
                    yield "set", f"{step}.source", code_block(event.code)
                    yield "put", f"{step}.author", EDITED
            case ev.Output(text=text):
                printed = self._transcript.steps[step].last_printed
                # A carriage return or a colour reaches over what was sent before.
                if "\r" in printed or "\x1b" in printed:
                    yield "log", f"{step}.head", printed
                else:
                    yield "text", f"{step}.head", text
            case ev.Tail(text=text):
                yield "log", f"{step}.tail", text
            case ev.Shown(item=item):
                yield "add", f"{step}.shown", markup.parts([item], self._addresses) + _log(step)
            case ev.ToolCalled(seq=seq):
                call = f"<code><b>{escape(event.name)}</b>({escape(event.arguments)})</code>"
                yield (
                    "add",
                    f"{step}.work",
                    f'<div class="sg-call">{call}<span data-slot="{seq}.took"></span></div>',
                )
            case ev.ToolReturned(error=error):
                problem = f"<em>{escape(error)}</em>" if error else ""
                yield "set", f"{event.call}.took", f"<small>{event.seconds:.2f} s</small>{problem}"
            case ev.Checkpointed(problem=problem) if problem:
                text = f"This step could not be saved ({problem}). A restart would lose its variables."
                yield "add", f"{step}.shown", _note(text, "warning")
            case ev.StepEnded():
                yield from self._end_step(event, nested)

    def _prose(self, text: str) -> str:
        return markup.text(Text(text, "markdown"), self._addresses) if text else ""

    def _end_step(self, event: ev.StepEnded, nested: bool) -> Iterator[Patch]:
        step, failure = event.step, event.failure
        total = self._transcript.steps[step].total
        tokens = f" · tokens: {total}" if total else ""
        yield "set", f"{step}.ask", ""
        yield "put", f"{step}.meta", f"{event.seconds:.1f} s{tokens}"
        if event.tail:
            yield "log", f"{step}.tail", event.tail
        if failure or event.notice:
            notice = _note(event.notice, "warning") if event.notice else ""
            yield "add", f"{step}.shown", (_error(failure) if failure else "") + notice
        unfinished = event.cut_short or self._transcript.steps[step].rejected
        state = "failed" if failure else "cut" if unfinished else "finished"
        yield "end", str(step), {"state": state, "line": failure and failure.line}
        if event.variables is not None and not nested:
            yield _variables(event.variables)

    def _said(self, said: ev.Message | ev.Steered, actions: str) -> str:
        words = f'<div class="words" dir="auto" tabindex="0">{escape(said.text)}</div>'
        attached = markup.parts((file.original for file in said.files), self._addresses)
        return (
            f'<div class="sg-turn" data-slot="{said.seq}"><div class="sg-user">{words}{attached}</div>'
            f'<div class="sg-actions">{actions}</div></div>'
        )

    def _retry(self) -> str:
        if self._transcript.in_cell or not self._message:
            return ""
        return _button("retry", "Retry", self._message) + _button("other", "Other model", self._message)

    def _card(self, event: ev.StepStarted) -> str:
        def slot(name: str, tag: str = "div") -> str:
            return f'<{tag} class="sg-{name}" data-slot="{event.seq}.{name}"></{tag}>'

        step = self._transcript.steps[event.seq]
        agent = "" if event.kind == "cell" else escape(step.span.agent)
        return (
            f'<details class="sg-step running {event.kind}" data-slot="{event.seq}" open>'
            f'<summary><i></i><b class="title">{step.title}</b><span class="agent">{agent}</span>'
            f"{slot('author', 'span')}{slot('gist', 'span')}{slot('meta', 'span')}</summary>"
            f'<details class="sg-think"><summary>Reasoning</summary>{slot("reasoning")}</details>'
            f"{slot('draft')}{slot('thought')}{slot('source')}{slot('ask')}{slot('work')}"
            f"{_log(event.seq)}"
            f"{slot('shown')}{slot('status')}</details>"
        )

    def _answer(self, answer: ev.Answer) -> str:
        label = "Best answer at the step limit" if answer.best_effort else "Answer"
        kind = "sg-answer best-effort" if answer.best_effort else "sg-answer"
        copy = f'<button data-do="copy" data-text="{escape(answer.text)}">Copy</button>'
        parts = markup.parts(answer.parts, self._addresses, answer.links)
        return f'<div class="{kind}"><header><span>{label}</span>{self._retry()}{copy}</header>{parts}</div>'
