"""The PythonExecutor that a user's CodeAgent gets in place of its own."""

import ast
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from smolagents import ChatMessage, CodeAgent, FinalAnswerTool, MessageRole
from smolagents.local_python_executor import DEFAULT_MAX_LEN_OUTPUT, CodeOutput, PythonExecutor
from smolagents.memory import ToolCall

from stepglass.core.projections import AgentHistory
from stepglass.core.types import Failure
from stepglass.loop.answer import answer_from
from stepglass.loop.calls import ToolDispatcher
from stepglass.loop.contract import AgentResult
from stepglass.loop.custom.exchange import exchange_of
from stepglass.loop.custom.presets import Presets
from stepglass.loop.custom.steps import Steps
from stepglass.loop.custom.stopping import unless_stopped
from stepglass.loop.executor import Executed, Executor
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.smolagents_tool import from_smolagents

ANSWER_TOOL = "_final_answer_tool"
NO_NETWORK = (
    "Your agent's code runs in a sandbox with no network. Its tools run in the server and have one: "
    "put the request in a function with @tool, and add that to the agent's tools."
)
NO_FILES = (
    "Your agent's code runs in a sandbox that sees only this conversation's files. Attach the file, "
    "name its folder in STEPGLASS_FOLDERS, or read it in a function with @tool, which runs in the server."
)


class SandboxExecutor(PythonExecutor):
    def __init__(
        self, agent: CodeAgent, steps: Steps, executor: Executor, functions: Mapping[str, Function]
    ) -> None:
        self._agent, self._steps, self._executor, self._functions = agent, steps, executor, dict(functions)
        self._answer_tool = agent.tools["final_answer"]
        self._exchange, self._presets = exchange_of(agent), Presets(agent)
        self.state: dict[str, Any] = {}  # where smolagents looks for what a failed step printed
        self.result = AgentResult()
        executor.room = agent.max_print_outputs_length or DEFAULT_MAX_LEN_OUTPUT
        # Our final_answer takes one value, so a tool with other inputs is called first, by the code.
        self._is_called_by_code = list(self._answer_tool.inputs) != ["answer"]
        if self._is_called_by_code:
            tool = from_smolagents(self._answer_tool)
            self._functions[ANSWER_TOOL] = replace(tool, call=self._exchange.for_code(tool.call))

    def send_tools(self, tools: dict[str, Any]) -> None:
        self._executor.send_tools(self._functions)

    def send_variables(self, variables: dict[str, Any]) -> None:
        self._executor.send_variables(self._exchange.stand_ins(variables))

    def reply_with(self, code: str) -> ChatMessage:
        """As the model would have written that code."""
        if self._agent._use_structured_outputs_internally:
            return ChatMessage(MessageRole.ASSISTANT, json.dumps({"thought": "", "code": code}))
        opening, closing = self._agent.code_block_tags
        return ChatMessage(MessageRole.ASSISTANT, f"{opening}\n{code}\n{closing}")

    def __call__(self, code_action: str) -> CodeOutput:
        self.state.clear()
        steps = self._steps
        taken = (*self._functions, *self._agent.state)
        proposed = self._presets.defined_in(code_action, self._earlier_code(), taken)
        code = steps.propose(self._thought(code_action), proposed)
        if code != proposed and (action := steps.action):
            action.model_output, action.code_action = self.reply_with(code).content, code
            action.tool_calls = [ToolCall(call.name, code, call.id) for call in action.tool_calls or ()]
        self._executor.step = step = steps.open
        done = self._executor.run(_through_tool(code) if self._is_called_by_code else code)
        if done.result:
            with suppress(ToolError):  # after a restart, its text is all that is left of an object
                value = self._exchange.originals(done.result.value)
                done = replace(done, result=replace(done.result, value=value))
        if done.result and not self._is_called_by_code and type(self._answer_tool) is not FinalAnswerTool:
            done = self._through_answer_tool(done, done.result)
        if advice := _advice(done.failure):
            step.notice(advice)
        self._executor.end(done)
        logs = "\n".join(filter(None, (done.notice, done.logs and f"{done.logs}\n")))
        if done.failure:
            self.state["_print_outputs"] = logs
            raise ToolError(done.error)
        self.result = done.result or AgentResult()
        return CodeOutput(self.result.value, logs, is_final_answer=done.result is not None)

    def _earlier_code(self) -> Iterator[str]:
        span = self._steps.span
        history = AgentHistory(span.run.log.events, span.started.seq if span.is_helper else 0)
        ran = {e.step for e in history.events if e.type == "step_ended" and e.variables is not None}
        yield from (history.transcript.steps[step].code or "" for step in ran)

    def _thought(self, code: str) -> str:
        said = self._steps.model.said
        if self._agent._use_structured_outputs_internally:
            return str(json.loads(said or "{}").get("thought", ""))
        starts = [said.find(mark) for mark in (self._agent.code_block_tags[0], "```py", code)]
        return said[: min((start for start in starts if start >= 0), default=len(said))].removesuffix(
            "Code:\n"
        )

    def _through_answer_tool(self, done: Executed, given: AgentResult) -> Executed:
        step = self._steps.open
        calls = ToolDispatcher(step, {"final_answer": Function("final_answer", "", "", self._answer_tool)})
        try:
            value = unless_stopped(step.span.stop, calls, "final_answer", (), {"answer": given.value})
        except (ToolError, TypeError) as error:
            return replace(done, result=None, failure=Failure("ToolError", str(error)), error=str(error))
        if value is given.value:  # the worker's parts hold more than the value that could cross
            return done
        return replace(done, result=AgentResult(value, answer_from(value, step.span.run)))


def _advice(failure: Failure | None) -> str:
    if failure and "no network" in failure.hint:
        return NO_NETWORK
    return NO_FILES if failure and failure.kind in ("FileNotFoundError", "PermissionError") else ""


def _through_tool(code: str) -> str:
    """final_answer(…) becomes final_answer(tool(…)), on the same lines."""
    try:
        calls = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError):
        return code
    edits: list[tuple[Any, Any, str]] = []
    for call in calls:
        if isinstance(name := call.func, ast.Name) and name.id == "final_answer":
            edits.append((name.end_lineno, name.end_col_offset, f"({ANSWER_TOOL}"))
            edits.append((call.end_lineno, call.end_col_offset, ")"))
    lines = code.encode().splitlines(keepends=True)
    for line, column, text in sorted(edits, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + text.encode() + lines[line - 1][column:]
    return b"".join(lines).decode()
