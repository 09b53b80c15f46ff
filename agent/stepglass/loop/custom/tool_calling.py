"""What a user's ToolCallingAgent does in place of running code."""

from collections.abc import Iterator, Mapping
from typing import Any

from smolagents import ActionStep, AgentError, ChatMessage, MessageRole, ToolCallingAgent
from smolagents.agent_types import AgentAudio, AgentImage
from smolagents.utils import AgentToolExecutionError

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.projections import AgentHistory
from stepglass.loop.answer import answer_from
from stepglass.loop.calls import ToolDispatcher
from stepglass.loop.custom.calls import as_code, from_code
from stepglass.loop.custom.steps import Steps
from stepglass.loop.custom.stopping import unless_stopped
from stepglass.loop.output import StepOutput
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.smolagents_tool import with_files_found

LAST_PICTURE = "image.png"  # smolagents' name for it in the agent's state


class ToolCalls:
    """Its two methods take the place of the agent's of those names."""

    def __init__(self, agent: ToolCallingAgent, steps: Steps) -> None:
        self._agent, self._steps = agent, steps
        self._process, self._execute = agent.process_tool_calls, agent.execute_tool_call
        if not steps.span.is_helper and LAST_PICTURE not in agent.state:
            self._recall_picture()

    def _recall_picture(self) -> None:
        """After a restart, the model's memory still says that it is stored."""
        run = self._steps.span.run
        for event in reversed(AgentHistory(run.log.events).events):
            if event.type == "shown" and isinstance(event.item, ev.Media) and event.item.kind == "picture":
                self._agent.state[LAST_PICTURE] = AgentImage(
                    run.files.media.find(event.item.stored).read_bytes()
                )
                return

    def reply_with(self, code: str) -> ChatMessage:
        return ChatMessage(MessageRole.ASSISTANT, "", from_code(code))

    def process_tool_calls(self, message: ChatMessage, action: ActionStep) -> Iterator[Any]:
        steps, proposed = self._steps, as_code(message.tool_calls)
        try:
            if (code := steps.propose(steps.model.said, proposed)) != proposed:
                message.tool_calls = from_code(code)
        except (ToolError, Refused) as error:
            raise AgentToolExecutionError(str(error), self._agent.logger) from None
        self._printed = StepOutput(steps.open.emit)
        try:
            yield from self._process(message, action)
        finally:
            self._printed.end_section()

    def execute_tool_call(self, name: str, arguments: Any) -> Any:
        step, agent = self._steps.open, self._agent

        def execute(*args: Any, **kwargs: Any) -> Any:
            try:
                tool = agent.tools.get(name)
                if tool is None or name == "final_answer":
                    return self._execute(name, arguments)
                if args:
                    key = next(iter(tool.inputs), "")
                    return self._execute(name, with_files_found(tool, {key: arguments})[key])
                return self._execute(name, with_files_found(tool, kwargs))
            except AgentError as error:
                raise ToolError(str(error)) from None

        calls = ToolDispatcher(step, {name: Function(name, "", "", execute)})
        args, kwargs = ((), arguments) if isinstance(arguments, Mapping) else ((arguments,), {})
        try:
            result = unless_stopped(step.span.stop, calls, name, args, kwargs)
        except (ToolError, TypeError) as error:
            raise AgentToolExecutionError(str(error), agent.logger) from None
        finally:
            calls.stop.set()
        if name != "final_answer":
            self._show(result)
        return result

    def _show(self, result: Any) -> None:
        step = self._steps.open
        if not isinstance(result, AgentImage | AgentAudio):
            return self._printed.write(f"{str(result).strip()}\n")
        self._printed.end_section()
        for part in answer_from(result, step.span.run).parts:
            step.emit(ev.Shown(item=part))
