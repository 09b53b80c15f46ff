"""A smolagents CodeAgent whose memory is the log, and whose steps are events."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from smolagents import ActionStep, CodeAgent, PlanningStep
from smolagents.agents import EMPTY_PROMPT_TEMPLATES, ActionOutput
from smolagents.monitoring import AgentLogger, LogLevel, Timing

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.projections import AgentHistory
from stepglass.loop.answer import Keeper, earlier_media, prose_answer
from stepglass.loop.compaction import Compactor
from stepglass.loop.context import memory
from stepglass.loop.executor import AgentResult, Executor
from stepglass.loop.pictures import Pictures
from stepglass.loop.prompt import prompt_for
from stepglass.loop.reply.intent import announces_work
from stepglass.loop.reply.reading import ParsedReply, read_reply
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
    "ambiguous": "More code followed the reply's answer, so nothing ran and the model was asked again.",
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


class Agent(CodeAgent):
    def __init__(self, span: Span, role: Role, sandbox: Sandbox) -> None:
        self._span, self._prompt = span, prompt_for(span.model.small)
        sandboxes = span.run.sandboxes
        folders = sandboxes.folders_seen_from(span.run.files.work.root)
        self._opening = self._prompt.opening(role.instruction, role.tools, sandboxes.prompt_note, folders)
        self._history = AgentHistory(span.run.log.events, span.started.seq if span.is_helper else 0)
        self._executor = Executor(sandbox, self._prompt, earlier_media(span.run.log.events))
        self._pictures = Pictures(span)
        self._only_talks = all(tool.name == "transfer_to_agent" for tool in role.tools)
        self._reminded = False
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
        )

    def work(
        self, values: dict[str, Any], first_code: str | None = None, first_number: int = 1
    ) -> AgentResult:
        """Steps until an answer or a hand-off. The task is in the log already."""
        self.state, self._given_code, self._steps_before = values, first_code, first_number - 1
        if first_code is not None:
            self.planning_interval = None
        self.run("")
        return self._result

    def run_cell(self, code: str) -> AgentResult:
        self._executor.send_tools(self.tools)
        step = self._executor.step = self._span.begin(0, "cell")
        step.emit(ev.Reply(code=code))
        return self._executor(code).output or AgentResult()

    def initialize_system_prompt(self) -> str:
        return self._opening[0].text

    def _step_stream(self, memory_step: ActionStep) -> Generator[ActionOutput, None, None]:
        self._span.stop.check()
        step = self._span.begin(self._steps_before + memory_step.step_number)
        if self._given_code is not None:
            code, self._given_code = self._given_code, None
            step.emit(ev.Reply(code=code, by_user=True))
            result = self._execute(step, code, self._prompt.say("edited"))
        else:
            reading = self._read(step)
            result = (
                self._without_code(step, reading) if reading.code is None else self._act(step, reading.code)
            )
        self._result = result or self._result
        # Always text: smolagents imports torch to look at any other kind of answer.
        yield ActionOutput(output="", is_final_answer=result is not None)

    def _generate_planning_step(
        self, task: str, is_first_step: bool, step: int
    ) -> Generator[PlanningStep, None, None]:
        opened = self._span.begin(step, "plan")
        completion = self._think(opened, prefill="")
        reading = read_reply(completion, ())
        plan = reading.thought or reading.code or ""
        opened.emit(ev.Reply(thought=plan, reasoning=reading.reasoning))
        opened.end(observation=self._prompt.say("planned"))
        yield PlanningStep([], None, plan, Timing(start_time=0))

    def _handle_max_steps_reached(self, task: str) -> str:
        step = self._span.begin(self._steps_before + self.step_number, "last")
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
        return ""

    def _read(self, step: OpenStep) -> ParsedReply:
        reading = read_reply(self._think(step, self._prompt.prefill), self.tools)
        step.emit(ev.Reply(thought=reading.thought, code=reading.code, reasoning=reading.reasoning))
        return reading

    def _think(self, step: OpenStep, prefill: str) -> Completion:
        return Compactor(step, self._history, self._prompt, self._turns).think(prefill)

    def _turns(self, history: Sequence[ev.Event]) -> list[ChatTurn]:
        return self._opening + memory(history, self._history.transcript.steps, self._prompt, self._pictures)

    def _is_answer(self, prose: str) -> bool:
        if self._reminded or self._only_talks:
            return True
        # A calling agent and a scorer need a value, which prose only talks about.
        return not (self._span.is_helper or self._span.run.exact_answers or announces_work(prose))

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
        if not self._span.run.wants_approval():
            return self._execute(step, code)
        decision = self._span.run.await_decision(step.mark(ev.Waiting()), self._span.stop)
        if decision.choice == "reject":
            step.end(observation=self._prompt.say("rejected"), notice="You rejected this step.")
            return None
        if decision.choice == "edit":
            return self._execute(step, decision.code, self._prompt.say("edited"))
        return self._execute(step, code)

    def _execute(self, step: OpenStep, code: str, note: str = "") -> AgentResult | None:
        self._executor.step = step
        result: AgentResult | None = self._executor(code, note).output
        return result
