"""The bundled agent: a smolagents CodeAgent whose memory is the log, and whose steps are events."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from smolagents import (
    ActionStep,
    AgentError,
    AgentExecutionError,
    AgentMaxStepsError,
    CodeAgent,
    PlanningStep,
)
from smolagents.agents import EMPTY_PROMPT_TEMPLATES, ActionOutput
from smolagents.monitoring import AgentLogger, LogLevel, Timing, TokenUsage

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.profile import AS_READ
from stepglass.core.projections import AgentHistory
from stepglass.loop.answer import Keeper, earlier_media, prose_answer
from stepglass.loop.checks import Hooks, failure_of, telling_refusals
from stepglass.loop.compaction import Compactor
from stepglass.loop.context import Memory, current_task
from stepglass.loop.contract import AgentResult
from stepglass.loop.executor import Executor, approval
from stepglass.loop.pictures import Pictures
from stepglass.loop.prompt import prompt_for
from stepglass.loop.reply.intent import announces_work
from stepglass.loop.reply.reading import ParsedReply, read_reply
from stepglass.loop.review import Review
from stepglass.loop.span import OpenStep, Span
from stepglass.models.contract import ChatTurn, Completion
from stepglass.sandbox.contract import Sandbox
from stepglass_tools.base.function import Function

SILENT = AgentLogger(LogLevel.OFF)
NO_CODE = {
    "prose": "The reply had no code, so the model was reminded.",
    "empty": "The reply was empty, so the model was asked again.",
    "cut_off": "The reply hit the token limit, so nothing ran.",
    "unknown_tool": "The model called a tool that it does not have, and was asked again.",
    "ambiguous": "It was unclear which code was meant to run, so none ran and the model was asked again.",
}


class OutOfSteps(Refused):
    pass


@dataclass(frozen=True)
class Role:
    """What an agent is told, may call, and how long it may go on."""

    instruction: str
    tools: Sequence[Function]
    max_steps: int
    planning_interval: int | None = None
    hooks: Hooks = field(default_factory=Hooks)


class BundledAgent(CodeAgent):
    def __init__(self, span: Span, role: Role, sandbox: Sandbox) -> None:
        self._span, self._prompt = span, prompt_for(span.model.small)
        sandboxes = span.run.sandboxes
        folders = sandboxes.folders_seen_from(span.run.files.work.root)
        self._opening = self._prompt.opening(role.instruction, role.tools, sandboxes.prompt_note, folders)
        self._history = AgentHistory(span.run.log.events, span.started.seq if span.is_helper else 0)
        self._executor = Executor(span, sandbox, self._prompt, span.is_helper or role.hooks != Hooks())
        self.functions = {tool.name: tool for tool in role.tools}
        self._pictures = Pictures(span)
        self._memory = self._new_memory()
        self._only_talks = all(tool.name == "transfer_to_agent" for tool in role.tools)
        # A calling agent and a scorer need a value, which prose only talks about.
        self._may_talk = not (span.is_helper or span.run.exact_answers)
        self._reminded = False
        self._review = Review(self._prompt)
        self._table_file: ev.Attachment | None = None  # the message's only one, until some code has worked
        self._look = ""  # the code of a first step that shows the model the message's files
        self._steps_before = 0  # in the conversation that this one was branched from
        self._given_code: str | None = None
        self._result = AgentResult()
        super().__init__(
            tools=list(role.tools),
            model=span.model,
            executor=self._executor,
            prompt_templates=EMPTY_PROMPT_TEMPLATES,
            max_steps=role.max_steps,
            planning_interval=role.planning_interval,
            logger=SILENT,
            step_callbacks=role.hooks.step_callbacks,
            final_answer_checks=list(role.hooks.final_answer_checks),
        )

    def work(
        self, values: dict[str, Any], first_code: str | None = None, first_number: int = 1
    ) -> AgentResult:
        """Steps until an answer or a hand-off. The task is in the log already."""
        self.state, self._given_code, self._steps_before = values, first_code, first_number - 1
        if first_code is not None:
            self.planning_interval = None
        task = current_task(self._history.events)
        if first_code is None and isinstance(task, ev.Message):
            self._meet_files(task)
        try:
            self.run(getattr(task, "text", getattr(task, "task", "")))
        except AgentError:
            raise Refused("A callback interrupted the agent.") from None
        return self._result

    def _meet_files(self, message: ev.Message) -> None:
        if any(event.type == "reply" and event.seq > message.seq for event in self._history.events):
            return
        has_pandas, sees = not self._span.run.sandboxes.prompt_note, self._span.model.sees_pictures
        self._look = self._prompt.say(
            "look", message=message, tools=self.functions, sees_pictures=sees, has_pandas=has_pandas
        )
        if has_pandas and "read_file" in self.functions and len(message.files) == 1:
            self._table_file = message.files[0] if AS_READ in message.files[0].overview else None

    def run_cell(self, code: str) -> AgentResult:
        return self._executor.run_cell(code, self.functions)

    def initialize_system_prompt(self) -> str:
        return self._opening[0].text

    def _step_stream(self, memory_step: ActionStep) -> Generator[ActionOutput, None, None]:
        self._span.stop.check()
        step = self._span.begin(self._steps_before + memory_step.step_number)
        self._action = memory_step
        if self._given_code is not None:
            code, self._given_code = self._given_code, None
            step.emit(ev.Reply(code=code, by_user=True))
            result = self._execute(step, code, is_edited=True)
        elif self._look:
            code, self._look = self._look, ""
            step.emit(ev.Reply(code=code, is_look=True))
            result = self._act(step, code)
        else:
            reading = self._read(step)
            result = (
                self._without_code(step, reading) if reading.code is None else self._act(step, reading.code)
            )
        self._result = result or self._result
        memory_step.action_output = result and result.value
        yield ActionOutput(memory_step.action_output, is_final_answer=result is not None)

    def _validate_final_answer(self, final_answer: Any) -> None:
        if self._result.answer:  # and not a hand-off
            with telling_refusals(self._span, tell_model=True):
                super()._validate_final_answer(final_answer)

    def _finalize_step(self, memory_step: Any) -> None:
        if self._span.stop.is_set():
            return
        try:
            super()._finalize_step(memory_step)
        except Exception as error:
            raise failure_of("A step callback", error) from error

    def _generate_planning_step(
        self, task: str, is_first_step: bool, step: int
    ) -> Generator[PlanningStep, None, None]:
        opened = self._span.begin(step, "plan")
        completion = self._think(opened, prefill="")
        reading = read_reply(completion, ())
        plan = reading.thought or reading.code or ""
        opened.emit(ev.Reply(thought=plan, reasoning=reading.reasoning))
        opened.end(observation=self._prompt.say("planned"))
        yield PlanningStep([], None, plan, Timing(start_time=0), _tokens(completion))

    def _handle_max_steps_reached(self, task: str) -> Any:
        step = self._span.begin(self._steps_before + self.step_number, "last")
        self._action = action = ActionStep(self.step_number, Timing(time.time()))
        reading = self._read(step)
        result = None
        if reading.code and "final_answer" in reading.code:
            result = self._act(step, reading.code)
        elif reading.problem == "prose":
            result = self._answer_in_prose(step, reading.thought)
        else:
            step.end(observation=self._prompt.say("unfinished"), notice="No steps were left, so nothing ran.")
        if not result or not result.answer:
            raise OutOfSteps(f"There was no answer within the limit of {self.max_steps} steps.")
        self._result = replace(result, answer=result.answer.model_copy(update={"best_effort": True}))
        action.action_output, action.error = result.value, AgentMaxStepsError("Reached max steps.", SILENT)
        self._finalize_step(action)
        self.memory.steps.append(action)
        return result.value

    def _read(self, step: OpenStep) -> ParsedReply:
        completion = self._think(step, self._prompt.prefill(self._table_file, self._review.failures))
        self._action.model_output, self._action.token_usage = completion.text, _tokens(completion)
        reading = read_reply(completion, self.tools, may_explain=self._may_talk and not self._reminded)
        step.emit(ev.Reply(thought=reading.thought, code=reading.code, reasoning=reading.reasoning))
        return reading

    def _think(self, step: OpenStep, prefill: str) -> Completion:
        return Compactor(step, self._history, self._prompt, self._turns).think(prefill)

    def _turns(self, history: Sequence[ev.Event]) -> list[ChatTurn]:
        is_real = history is self._history.events  # compaction also tries out others
        return self._opening + (self._memory if is_real else self._new_memory()).turns(history)

    def _new_memory(self) -> Memory:
        return Memory(self._history.transcript, self._prompt, self._pictures)

    def _is_answer(self, prose: str) -> bool:
        return self._reminded or self._only_talks or (self._may_talk and not announces_work(prose))

    def _without_code(self, step: OpenStep, reading: ParsedReply) -> AgentResult | None:
        if reading.problem == "prose" and self._is_answer(reading.thought):
            return self._answer_in_prose(step, reading.thought)
        self._reminded = True
        problem = reading.problem or "empty"
        step.end(observation=self._prompt.say(problem), problem=problem, notice=NO_CODE[problem])
        return None

    def _answer_in_prose(self, step: OpenStep, prose: str) -> AgentResult:
        step.end()
        run = self._span.run
        return AgentResult(
            prose, Keeper(run.files).answer(prose_answer(prose), earlier_media(run.log.events))
        )

    def _act(self, step: OpenStep, code: str) -> AgentResult | None:
        self._reminded = False
        if self._review.refuses(code):
            step.end(
                observation=self._prompt.say("same"),
                notice="This code has just failed, so it did not run again.",
            )
            return None
        decision = approval(step)
        if decision.choice == "reject":
            step.end(observation=self._prompt.say("rejected"), notice="You rejected this step.")
            return None
        if decision.choice == "edit":
            return self._execute(step, decision.code, is_edited=True)
        return self._execute(step, code)

    def _execute(self, step: OpenStep, code: str, is_edited: bool = False) -> AgentResult | None:
        self._executor.step = step
        action, done = self._action, self._executor.run(code)
        self._review.record(code, done)
        note = self._prompt.say("edited") if is_edited else ""
        # A calling agent checks for itself, and past the last step there is no other try.
        if not (is_edited or self._span.is_helper or self.step_number > self.max_steps):
            done = self._review.checked(code, done)
        self._table_file = self._table_file if done.error else None
        action.code_action, action.observations = code, self._executor.end(done, note)
        action.error = done.failure and AgentExecutionError(done.error, SILENT)
        return done.result


def _tokens(completion: Completion) -> TokenUsage:
    return TokenUsage(completion.usage.input, completion.usage.output)
