"""Runs a step's code in the sandbox, and records what happens and what the model is to be told."""

import re
from dataclasses import dataclass, replace
from typing import Any

from smolagents.local_python_executor import CodeOutput, PythonExecutor

from stepglass.core import events as ev
from stepglass.core.types import Failure
from stepglass.loop.answer import Keeper
from stepglass.loop.calls import ToolDispatcher
from stepglass.loop.output import MODEL_CHARS, StepOutput, shorten
from stepglass.loop.prompt import Prompt
from stepglass.loop.span import OpenStep
from stepglass.sandbox.contract import Outcome, Sandbox, Step, View
from stepglass_tools.base.function import Function
from stepglass_tools.base.stop import Stopped

MOST_SHOWN = 100
ANSWER_CHARS = 600


@dataclass(frozen=True)
class AgentResult:
    """How an agent's run ended: with an answer, or with a hand-off."""

    value: Any = None
    answer: ev.Answer | None = None
    transfer: str | None = None


class Executor(PythonExecutor):
    step: OpenStep  # set by the agent before each call

    def __init__(self, sandbox: Sandbox, prompt: Prompt, earlier: dict[str, ev.Media]) -> None:
        self._sandbox, self._prompt, self._earlier = sandbox, prompt, earlier
        self._tools: dict[str, Function] = {}
        self._last_failure: tuple[str, str] | None = None

    def send_tools(self, tools: dict[str, Any]) -> None:
        self._tools = {name: tool for name, tool in tools.items() if isinstance(tool, Function)}

    def send_variables(self, variables: dict[str, Any]) -> None:
        if variables:
            self._sandbox.put(variables)

    def __call__(self, code_action: str, note: str = "") -> CodeOutput:
        step, prompt = self.step, self._prompt
        printed = StepOutput(step.emit)
        calls = ToolDispatcher(step, self._tools)
        outcome = self._run(code_action, printed, calls)
        # One observation must never crowd a small window.
        room = min(MODEL_CHARS, step.span.model.window // 4)
        output = printed.for_model(room)
        result = None
        if outcome.rendering:
            answer = Keeper(step.span.run.files).answer(outcome.rendering, self._earlier)
            result = AgentResult(outcome.answer, answer)
            output = f"{output}\n{prompt.say('answered', text=shorten(answer.text, ANSWER_CHARS))}".strip()
        elif outcome.transfer:
            result = AgentResult(transfer=outcome.transfer)
        failure = None if outcome.stopped else self._with_step_numbers(outcome.failure)
        error = self._explain(failure, room)
        if outcome.stopped:
            error = prompt.say("unfinished" if step.span.run.halted else "stopped")
        if outcome.new_process:
            note = f"{note} {prompt.say('new_process')}"
        notice = f"{outcome.notice}\n{calls.notes(output, room // 3)}".strip()
        told = prompt.say("observation", output=output, error=error, notice=f"{note} {notice}".strip())
        step.end(
            observation="" if outcome.transfer and not output else told,
            failure=failure,
            cut_short=outcome.stopped or bool(failure and failure.kind.endswith(("Limit", "Crash"))),
            notice=notice,
            tail=printed.tail,
            variables=outcome.variables,
        )
        if outcome.stopped:
            raise Stopped
        return CodeOutput(output=result, logs=output, is_final_answer=result is not None)

    def _run(self, code: str, printed: StepOutput, calls: ToolDispatcher) -> Outcome:
        step = self.step
        shown = 0

        def show(view: View) -> None:
            nonlocal shown
            shown += 1
            if shown == MOST_SHOWN + 1:
                printed.write(f"[A step shows at most {MOST_SHOWN} pictures and tables.]\n")
            elif shown <= MOST_SHOWN:
                printed.end_section()
                for part in Keeper(step.span.run.files).parts(view):
                    step.emit(ev.Shown(item=part))
            printed.tell(f"{view.text or '[A picture was shown to the user.]'}\n")

        taken = None if step.span.is_helper else tuple(self._earlier)
        signatures = {name: tool.signature for name, tool in self._tools.items()}
        try:
            with step.span.stop.calling(calls.stop.set):
                return self._sandbox.run(
                    Step(
                        step.id,
                        code,
                        signatures,
                        calls,
                        printed.write,
                        show,
                        step.span.stop,
                        taken,
                        taken is None,
                    )
                )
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
