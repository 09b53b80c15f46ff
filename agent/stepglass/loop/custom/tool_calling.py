"""What a user's ToolCallingAgent does in place of running code."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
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
from stepglass.loop.custom.exchange import exchange_of
from stepglass.loop.custom.steps import Steps
from stepglass.loop.custom.stopping import unless_stopped
from stepglass.loop.output import StepOutput
from stepglass.sandbox.contract import Sandbox, Step
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.smolagents_tool import with_files_found

SETTLE_SECONDS = 30
STORED_AS = {"picture": "image.png", "audio": "audio.mp3"}  # smolagents' names in the agent's state


class ToolCalls:
    """Two of its methods take the place of the agent's of those names."""

    def __init__(self, agent: ToolCallingAgent, steps: Steps, sandbox: Sandbox) -> None:
        self._agent, self._steps, self._sandbox = agent, steps, sandbox
        self._process, self._execute = agent.process_tool_calls, agent.execute_tool_call
        if not steps.span.is_helper:
            self._recall_media()

    def _recall_media(self) -> None:
        """After a restart, the model's memory still says that they are stored."""
        run, state = self._steps.span.run, self._agent.state
        for event in reversed(AgentHistory(run.log.events).events):
            item = event.item if event.type == "shown" else None
            if isinstance(item, ev.Media) and item.kind in STORED_AS and STORED_AS[item.kind] not in state:
                with suppress(ToolError, ModuleNotFoundError):  # an AgentAudio needs soundfile
                    state[STORED_AS[item.kind]] = (
                        AgentAudio(str(run.files.work.find(item.name)))
                        if item.kind == "audio"
                        else AgentImage(run.files.media.find(item.stored).read_bytes())
                    )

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
        self._sandbox.settle(SETTLE_SECONDS)  # or the last checkpoint might hold what these calls write
        try:
            yield from self._process(message, action)
        finally:
            self._printed.end_section()
            if not steps.span.is_helper:
                self._take_checkpoint()

    def _take_checkpoint(self) -> None:
        """Tools and helpers change the conversation's files. The sandbox saves them after any code."""
        step = self._steps.open
        self._sandbox.folder_changed()
        outcome = self._sandbox.run(Step(step.id, "", {}, _ignore, _ignore, _ignore, step.span.stop))
        self._steps.ending = {"variables": outcome.variables, "notice": outcome.notice}

    def execute_tool_call(self, name: str, arguments: Any) -> Any:
        step, agent = self._steps.open, self._agent

        def execute(*args: Any, **kwargs: Any) -> Any:
            try:
                tool = agent.tools.get(name)
                if tool is None or name == "final_answer":
                    return self._execute(name, arguments)
                if args:
                    key = next(iter(tool.inputs), "")
                    return self._execute(name, with_files_found(tool, {key: args[0]})[key])
                return self._execute(name, with_files_found(tool, kwargs))
            except AgentError as error:
                raise ToolError(str(error)) from None

        call = partial(exchange_of(agent).with_files, execute) if name != "final_answer" else execute
        calls = ToolDispatcher(step, {name: Function(name, "", "", call)})
        args, kwargs = ((), arguments) if isinstance(arguments, Mapping) else ((arguments,), {})
        try:
            result = unless_stopped(step.span.stop, calls, name, args, kwargs)
        except (ToolError, TypeError) as error:
            raise AgentToolExecutionError(str(error), agent.logger) from None
        finally:
            calls.stop.set()
        if name != "final_answer":
            self._show(result)
        elif isinstance(result, AgentAudio):
            return self._with_its_rate(result)
        return result

    def _with_its_rate(self, answer: AgentAudio) -> AgentAudio:
        """On its way through final_answer, a stored sound is cut down to its samples."""
        stored = self._agent.state.get(STORED_AS["audio"])
        is_same = isinstance(stored, AgentAudio) and answer._path is None and stored._tensor is answer._tensor
        return stored if is_same else answer

    def _show(self, result: Any) -> None:
        step = self._steps.open
        if not isinstance(result, AgentImage | AgentAudio):
            return self._printed.write(f"{str(result).strip()}\n")
        self._printed.end_section()
        for part in answer_from(result, step.span.run).parts:
            step.emit(ev.Shown(item=part))


def _ignore(*args: Any) -> None:
    pass
