"""Runs a step's code in the sandbox, and records what happens and what the model is to be told."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from smolagents.local_python_executor import CodeOutput, PythonExecutor

from stepglass.core import events as ev
from stepglass.core.types import Failure
from stepglass.loop.answer import Keeper, earlier_media
from stepglass.loop.calls import ToolDispatcher
from stepglass.loop.contract import AgentResult
from stepglass.loop.output import MODEL_CHARS, MODEL_LINES, StepOutput, shorten
from stepglass.loop.prompt import Prompt
from stepglass.loop.run import HelperPath, Run
from stepglass.loop.span import OpenStep, Span
from stepglass.sandbox.contract import Outcome, Sandbox, Step, View
from stepglass_tools.base.function import Function
from stepglass_tools.base.stop import Stop, Stopped

MOST_SHOWN = 100
ANSWER_CHARS = 600


@dataclass(frozen=True)
class Executed:
    """A step whose code has run, as the model is to be told."""

    outcome: Outcome
    result: AgentResult | None
    failure: Failure | None
    logs: str
    error: str
    notice: str
    tail: str


def approval(step: OpenStep) -> ev.Decided:
    run = step.span.run
    if not run.wants_approval():
        return ev.Decided(choice="run")
    return run.await_decision(step.mark(ev.Waiting()), step.span.stop)


@contextmanager
def temporary_sandbox(run: Run, path: HelperPath, stop: Stop) -> Iterator[Sandbox]:
    """For a helper: with the conversation's files, and variables of its own."""
    with tempfile.TemporaryDirectory(dir=run.files.scratch, ignore_cleanup_errors=True) as states:
        sandbox = run.sandboxes.open(run.files.work.root, Path(states))
        with run.workers.helper(sandbox, path, stop):
            yield sandbox


class Executor(PythonExecutor):
    step: OpenStep  # set by the agent before each call

    def __init__(self, span: Span, sandbox: Sandbox, prompt: Prompt, wants_value: bool) -> None:
        self._span, self._sandbox, self._prompt, self._wants_value = span, sandbox, prompt, wants_value
        self._earlier = earlier_media(span.run.log.events)
        self._tools: dict[str, Function] = {}
        self._last_failure: tuple[str, str] | None = None
        self.room: int | None = None  # characters of output for the model, where the agent has its own limit

    def send_tools(self, tools: dict[str, Any]) -> None:
        self._tools = {name: tool for name, tool in tools.items() if isinstance(tool, Function)}

    def send_variables(self, variables: dict[str, Any]) -> None:
        if variables:
            self._sandbox.put(variables)

    def __call__(self, code_action: str) -> CodeOutput:
        done = self.run(code_action)
        self.end(done)
        return CodeOutput(done.result, done.logs, is_final_answer=done.result is not None)

    def run_cell(self, code: str, tools: Mapping[str, Function]) -> AgentResult:
        self.send_tools(dict(tools))
        self.step = self._span.begin(0, "cell")
        self.step.emit(ev.Reply(code=code))
        return self(code).output or AgentResult()

    def run(self, code: str) -> Executed:
        step, span = self.step, self._span
        printed = StepOutput(step.emit)
        calls = ToolDispatcher(step, self._tools)
        keeper = Keeper(span.run.files)
        outcome = self._run(code, printed, calls, keeper)
        # One observation must never crowd a small window.
        room = self.room or min(MODEL_CHARS, span.model.window // 4)
        logs = printed.for_model(room, self.room or MODEL_LINES)
        result = None
        if outcome.rendering:
            result = AgentResult(outcome.answer, keeper.answer(outcome.rendering, self._earlier))
        elif outcome.transfer:
            result = AgentResult(transfer=outcome.transfer)
        failure = None if outcome.stopped else self._with_step_numbers(outcome.failure)
        error = self._explain(failure, room)
        if outcome.stopped:
            error = self._prompt.say("unfinished" if span.run.halted else "stopped")
        notes = (
            outcome.notice,
            calls.notes(logs, room // 3),
            shorten("\n".join(keeper.notices.values()), 1000),
        )
        notice = "\n".join(filter(None, notes))
        return Executed(outcome, result, failure, logs, error, notice, printed.tail)

    def end(self, done: Executed, note: str = "") -> str:
        """Ends the step, and gives its observation."""
        prompt, outcome, failure, output = self._prompt, done.outcome, done.failure, done.logs
        if done.result and (answer := done.result.answer):
            output = f"{output}\n{prompt.say('answered', text=shorten(answer.text, ANSWER_CHARS))}".strip()
        if outcome.new_process:
            note = f"{note} {prompt.say('new_process')}"
        told = prompt.say(
            "observation", output=output, error=done.error, notice=f"{note} {done.notice}".strip()
        )
        self.step.end(
            observation="" if outcome.transfer and not output else told,
            failure=failure,
            cut_short=outcome.stopped or bool(failure and failure.kind.endswith(("Limit", "Crash"))),
            notice=done.notice,
            tail=done.tail,
            variables=outcome.variables,
        )
        if outcome.stopped:
            raise Stopped
        return told

    def _run(self, code: str, printed: StepOutput, calls: ToolDispatcher, keeper: Keeper) -> Outcome:
        step = self.step
        shown = 0

        def show(view: View) -> None:
            nonlocal shown
            shown += 1
            if shown == MOST_SHOWN + 1:
                printed.write(f"[A step shows at most {MOST_SHOWN} pictures and tables.]\n")
            elif shown <= MOST_SHOWN:
                printed.end_section()
                for part in keeper.parts(view):
                    step.emit(ev.Shown(item=part))
            printed.tell(f"{view.text or '[A picture was shown to the user.]'}\n")

        taken = None if step.span.is_helper else tuple(self._earlier)
        signatures = {name: tool.signature for name, tool in self._tools.items()}
        effects = calls, printed.write, show, step.span.stop
        try:
            with step.span.stop.calling(calls.stop.set):
                return self._sandbox.run(Step(step.id, code, signatures, *effects, taken, self._wants_value))
        finally:
            calls.stop.set()

    def _with_step_numbers(self, failure: Failure | None) -> Failure | None:
        """The sandbox names a step's code by its seq; readers know it by its number."""
        events = self.step.span.run.log.events

        def renamed(found: re.Match[str]) -> str:
            seq = int(found[1])
            started = events[seq - 1] if 0 < seq <= len(events) else None
            number = started.number if isinstance(started, ev.StepStarted) else 0
            return f'"<step {number}>"' if number else '"<cell>"'

        return failure and replace(
            failure, traceback=re.sub(r'"<step (\d{1,9})>"', renamed, failure.traceback)
        )

    def _explain(self, failure: Failure | None, room: int) -> str:
        before, self._last_failure = self._last_failure, (failure.kind, failure.message) if failure else None
        if not failure:
            return ""
        parts = [
            shorten(failure.traceback, room // 3),
            shorten(f"{failure.kind}: {failure.message}", room // 3),
            shorten(failure.hint, room // 3),
            self._prompt.say("repeated") if before == self._last_failure else "",
        ]
        return "\n".join(part.rstrip() for part in parts if part)
