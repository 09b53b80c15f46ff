"""A user's smolagents agent, run by its own loop. For one run, a few of its attributes are ours."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from types import GeneratorType
from typing import Any

from smolagents import (
    ActionStep,
    AgentError,
    CodeAgent,
    MultiStepAgent,
    RunResult,
    TaskStep,
    ToolCallingAgent,
)
from smolagents.agent_types import AgentImage, AgentText
from smolagents.memory import MemoryStep

from stepglass.core.errors import Refused
from stepglass.core.projections import saved_steps
from stepglass.loop.agent import SILENT
from stepglass.loop.answer import answer_from
from stepglass.loop.calls import ToolDispatcher
from stepglass.loop.checks import failure_of, telling_refusals
from stepglass.loop.contract import AgentResult
from stepglass.loop.custom.blueprint import executor_note
from stepglass.loop.custom.executor import SandboxExecutor
from stepglass.loop.custom.memory import LoggedMemory
from stepglass.loop.custom.steps import Steps
from stepglass.loop.custom.stopping import unless_stopped
from stepglass.loop.custom.tool_calling import ToolCalls
from stepglass.loop.custom.tools import ManagedAgent, functions_of, preset_variables, tools_of
from stepglass.loop.custom.wrappers import run_through
from stepglass.loop.executor import Executor
from stepglass.loop.prompt import prompt_for
from stepglass.loop.span import Span
from stepglass.models.contract import ModelError
from stepglass.sandbox.contract import Sandbox
from stepglass_tools.base.context import using
from stepglass_tools.base.function import Function
from stepglass_tools.base.stop import Stopped

logger = logging.getLogger(__name__)
HOOKS = (
    "_run_stream",
    "_step_stream",
    "_generate_planning_step",
    "_handle_max_steps_reached",
    "_finalize_step",
)


class CustomAgent:
    def __init__(
        self,
        span: Span,
        agent: MultiStepAgent,
        sandbox: Sandbox,
        delegate: Callable[[MultiStepAgent, str, dict[str, Any]], Any],
        added: Sequence[Function] = (),
        forgets: bool = False,
    ) -> None:
        self._span, self._agent, self._forgets = span, agent, forgets
        self._steps = Steps(span, agent)
        self._memory = None if span.is_helper else LoggedMemory(span)
        self._executor = Executor(span, sandbox, prompt_for(False), wants_value=True)
        self._theirs = {name: getattr(agent, name) for name in (*HOOKS, "planning_interval")}
        tools = tools_of(agent, added)
        helpers = {name: ManagedAgent(one, delegate) for name, one in agent.managed_agents.items()}
        self.functions = functions_of(agent, tools, helpers)
        self._ours: dict[str, Any] = {name: getattr(self, name) for name in HOOKS} | {
            "model": self._steps.model,
            "stream_outputs": False,  # the model streams; smolagents would redraw all of it at each token
            "logger": SILENT,
            "tools": tools,
            "managed_agents": helpers,
            "_validate_final_answer": self._check(agent._validate_final_answer),
        }
        self._acting: SandboxExecutor | ToolCalls | None = None
        if isinstance(agent, CodeAgent):
            self._acting = SandboxExecutor(agent, self._steps, self._executor, self.functions)
            self._ours["python_executor"] = self._acting
        elif isinstance(agent, ToolCallingAgent):
            self._acting = calls = ToolCalls(agent, self._steps, sandbox)
            self._ours |= {
                "process_tool_calls": calls.process_tool_calls,
                "execute_tool_call": calls.execute_tool_call,
            }
        self._given_code: str | None = None
        self._steps_before = 0  # in the conversation that this one was branched from
        self._resumes = self._best_effort = False

    def work(
        self, values: dict[str, Any], first_code: str | None = None, first_number: int = 1
    ) -> AgentResult:
        """For a helper, `values` are the keywords with which its manager called it."""
        self._given_code, self._steps_before = first_code, first_number - 1
        self._prepare()
        with self._attached():
            try:
                output = (
                    self._run(self._memory)
                    if self._memory
                    else self._agent(self._span.started.task, **values)
                )
            except Exception as error:
                raise self._explained(error) from None
        value = output.to_raw() if isinstance(output, AgentText | AgentImage) else output
        given = self._acting.result if isinstance(self._acting, SandboxExecutor) else AgentResult()
        answer = given.answer if given.answer and given.value is value else answer_from(value, self._span.run)
        # A manager gets a report at the step limit too, as in smolagents.
        return AgentResult(
            value, answer.model_copy(update={"best_effort": self._best_effort and bool(self._memory)})
        )

    def run_cell(self, code: str) -> AgentResult:
        self._prepare()
        return self._executor.run_cell(code, self.functions)

    def _prepare(self) -> None:
        run, note = self._span.run, executor_note(self._agent)
        if note and not any(event.type == "notice" and event.text == note for event in run.log.events):
            run.notify(note, tell_model=False)
        if (variables := preset_variables(self._agent)) and not (
            self._memory and saved_steps(run.log.events)
        ):
            self._executor.send_variables(variables)

    @contextmanager
    def _attached(self) -> Iterator[None]:
        own = vars(self._agent)
        before = {name: own[name] for name in (*self._ours, "planning_interval") if name in own}
        own.update(self._ours)
        self._agent.monitor.logger = SILENT
        try:
            yield
        finally:
            for name in self._ours:
                del own[name]
            own.update(before)

    def _run(self, memory: LoggedMemory) -> Any:
        agent, steps = self._agent, memory.steps()
        if not memory.is_saved:  # what the user's program has put there comes first
            steps = agent.memory.steps + steps
        task = next((step for step in reversed(steps) if isinstance(step, TaskStep)), None)
        if task is None:
            raise Refused("There is no task to go on with. Send a message.")
        self._resumes = steps[-1] is not task
        if self._resumes or self._given_code is not None:
            agent.planning_interval = None  # until a step has begun: it has its plan
        agent.memory.steps = steps if self._resumes else steps[:-1]
        try:
            images, wrapper = task.task_images, agent.stepglass_wrapper
            if wrapper is None:
                output = agent.run(task.task, images=images, reset=self._forgets and not self._resumes)
            else:
                output = run_through(wrapper, agent, task.task, images=images, reset=not self._resumes)
            if isinstance(output, GeneratorType):  # a subclass that always streams
                output = deque(output, 1)[0].output
        finally:
            if agent.memory.steps:
                memory.save(agent.memory.steps)
        return output.output if isinstance(output, RunResult) else output

    def _explained(self, error: Exception) -> Exception:
        cause = error.__cause__ if isinstance(error, AgentError) and error.__cause__ else error
        if isinstance(cause, Refused | ModelError):
            return cause
        if isinstance(cause, AgentError) and self._agent.interrupt_switch:
            return Refused("The agent interrupted itself.")
        logger.error("Your agent failed", exc_info=error)
        return failure_of("Your agent", cause)

    def _begin(self, number: int, kind: str = "code") -> None:
        if self._memory:
            self._memory.save(self._agent.memory.steps)
        step = self._steps.begin(self._steps_before + number, kind)
        if self._memory:
            self._agent.memory.steps += self._memory.heard_at(step.id)

    def _run_stream(self, *args: Any, **kwargs: Any) -> Any:
        resumes, self._resumes = self._resumes, False
        if resumes and len(self._agent.memory.steps) > 1:  # unless the user's code has reset them
            self._agent.memory.steps.pop()  # the task, which `run` has added again
        return self._theirs["_run_stream"](*args, **kwargs)

    def _step_stream(self, action: ActionStep) -> Iterator[Any]:
        steps = self._steps
        self._begin(action.step_number)
        if self._agent.planning_interval is None:
            self._agent.planning_interval = self._theirs["planning_interval"]
        steps.action = action
        if self._given_code is not None and self._acting:
            code, self._given_code = self._given_code, None
            steps.model.given, steps.by_user = self._acting.reply_with(code), True
        try:
            yield from self._theirs["_step_stream"](action)
        except Stopped:
            action.observations = prompt_for(False).say("unfinished" if self._span.run.halted else "stopped")
            raise
        except AgentError as error:
            if not steps.model.failure:
                steps.end(error, observation=str(error))
            raise
        steps.end(observation=action.observations or "")

    def _generate_planning_step(self, task: str, is_first_step: bool, step: int) -> Iterator[Any]:
        self._begin(step, "plan")
        yield from self._theirs["_generate_planning_step"](task, is_first_step=is_first_step, step=step)
        self._steps.end()

    def _handle_max_steps_reached(self, task: str) -> Any:
        self._begin(self._agent.step_number, "last")
        answer = self._theirs["_handle_max_steps_reached"](task)
        if failure := self._steps.model.failure:  # which smolagents would give as the answer
            raise failure
        self._steps.reply("")
        self._steps.end()
        self._best_effort = True
        return answer

    def _finalize_step(self, step: MemoryStep) -> None:
        if self._span.stop.is_set():
            return
        if _has_callbacks(self._agent):
            self._call_back(self._theirs["_finalize_step"], step)
        else:  # nothing can be slow, so no thread is needed
            self._theirs["_finalize_step"](step)

    def _check(self, validate: Callable[[Any], None]) -> Callable[[Any], None]:
        def check(answer: Any) -> None:
            with telling_refusals(self._span, tell_model=False):
                self._call_back(validate, answer)

        return check

    def _call_back(self, function: Callable[[Any], None], value: Any) -> None:
        """With `current()`, as in a tool: the files that code writes are not in the server's folder."""
        calls, stop = ToolDispatcher(self._steps.open, {}), self._span.stop
        with stop.calling(calls.stop.set), using(calls.context()):
            unless_stopped(stop, function, value)


def _has_callbacks(agent: MultiStepAgent) -> bool:
    registered = chain.from_iterable(agent.step_callbacks._callbacks.values())
    is_overridden = type(agent)._finalize_step is not MultiStepAgent._finalize_step
    return is_overridden or any(one != agent.monitor.update_metrics for one in registered)
