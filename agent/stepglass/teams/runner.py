"""A team at work for one run: the active agent, hand-offs, and agents called as tools."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stepglass.core import events as ev
from stepglass.core import projections
from stepglass.core.errors import Refused
from stepglass.loop.agent import BundledAgent, Role
from stepglass.loop.calls import ToolDispatcher, calling_step, describe
from stepglass.loop.checks import Hooks
from stepglass.loop.contract import Agent, AgentResult
from stepglass.loop.executor import temporary_sandbox
from stepglass.loop.output import shorten
from stepglass.loop.prompt import prompt_for
from stepglass.loop.run import Run
from stepglass.loop.span import Span
from stepglass.models.contract import Model, ModelError
from stepglass.sandbox.contract import Sandbox
from stepglass.teams.team import Team
from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.base.stop import Stop, Stopped

MOST_TRANSFERS = 5
STATE_CHARS = 20_000


@dataclass
class TeamRunner:
    team: Team
    run: Run
    sandbox: Sandbox
    model_for: Callable[[str], Model]
    tools_for: Callable[[str, Stop], list[Function]]
    hooks: Hooks
    transfers: int = 0

    def answer(self, speaker: str, first_code: str | None = None, first_number: int = 1) -> ev.Answer:
        """Works on the conversation's last message, handing on until somebody answers."""
        while True:
            span = self._open(speaker, self.run.stop)
            result = self._agent(span, self.sandbox).work({}, first_code, first_number)
            if result.answer:
                self._close(span, result.answer)
                return result.answer
            speaker, first_code, first_number = self._hand_over(span, result), None, 1

    def run_cell(self, speaker: str, code: str) -> ev.RunEnd:
        span = self._open(speaker, self.run.stop)
        result = self._agent(span, self.sandbox).run_cell(code)
        if result.transfer:
            self._hand_over(span, result)
        return result.answer or ev.Ended(reason="done")

    def calls_of(self, speaker: str) -> ToolDispatcher:
        """That agent's tools, for code that runs outside the sandbox."""
        span = self._open(speaker, self.run.stop)
        return ToolDispatcher(span.begin(0, "cell"), self._agent(span, self.sandbox).functions)

    def _hand_over(self, span: Span, result: AgentResult) -> str:
        assert result.transfer
        self.transfers += 1
        return span.emit(ev.Transfer(to=result.transfer)).to

    def _open(self, name: str, stop: Stop, model: Model | None = None, **caller: Any) -> Span:
        model = model or self.model_for(name)
        return Span(
            self.run, self.run.emit(ev.AgentStarted(agent=name, model=model.id, **caller)), model, stop
        )

    def _close(self, span: Span, answer: ev.Answer) -> None:
        member = self.team.agents.get(span.started.agent)
        key = member.output_key if member else None
        if key or span.is_helper:
            span.emit(ev.AgentEnded(text=shorten(answer.text, STATE_CHARS), output_key=key))

    def _agent(self, span: Span, sandbox: Sandbox) -> Agent:
        name = span.started.agent
        member = self.team.agents[name]
        instruction = self.team.instruction(name, projections.shared_state(self.run.log.events))
        room = threading.Semaphore(self.run.settings.parallel)
        tools = self.tools_for(name, span.stop)
        tools += [
            self._as_tool(helper, room)
            for helper in dict.fromkeys(member.tools)
            if helper in self.team.agents
        ]
        if span.is_helper:
            instruction = f"{instruction}\n\n{prompt_for(span.model.small).say('helper')}".strip()
        elif targets := self.team.transfer_targets(name):
            tools.append(self._transfer_tool(name, targets))
        tools = list({tool.name: tool for tool in tools}.values())
        steps, hooks = (
            member.max_steps or self.run.settings.max_steps,
            Hooks() if span.is_helper else self.hooks,
        )
        return BundledAgent(span, Role(instruction, tools, steps, member.planning_interval, hooks), sandbox)

    def _transfer_tool(self, speaker: str, targets: list[str]) -> Function:
        def transfer_to_agent(name: str) -> None:
            if name not in targets:
                raise ToolError(
                    f"You cannot hand over to {name!r}. The right names are: {', '.join(targets)}."
                )
            if self.transfers >= MOST_TRANSFERS:
                raise ToolError(f"A turn has at most {MOST_TRANSFERS} hand-offs. Answer the user yourself.")

        offers = " ".join(f"{name!r}: {self.team.agents[name].description}" for name in targets)
        description = f"You are {speaker}; this hands the conversation to another agent. {offers}"
        return Function("transfer_to_agent", "(name: str)", description, transfer_to_agent)

    def _as_tool(self, name: str, room: threading.Semaphore) -> Function:
        def helper(task: str, **values: Any) -> Any:
            self._check_task(name, task)
            if values:
                variables = ", ".join(f"{key} = {describe(value)}" for key, value in values.items())
                task = prompt_for(False).say("given", task=task, variables=variables)
            with room:
                return self._delegate(name, task, values, self._agent)

        helper.__qualname__ = name
        description = f"An agent. {self.team.agents[name].description}"
        return Function(name, "(task: str, **variables)", description, helper)

    def _check_task(self, name: str, task: object) -> None:
        if not isinstance(task, str) or not task.strip():
            raise TypeError(f"{name} needs its task as text. Pass other values by keyword.")
        if len(task) > self.run.settings.message_chars:
            raise ToolError(f"That task is too long for {name}. Pass the text by keyword, beside the task.")

    def _delegate(
        self,
        name: str,
        task: str,
        values: dict[str, Any],
        make: Callable[[Span, Sandbox], Agent],
        model: Model | None = None,
    ) -> Any:
        caller, stop = calling_step.get(), current().stop
        stop.check()
        span = self._open(name, stop, model, span=caller.span.started.seq, step=caller.id, task=task)
        try:
            with temporary_sandbox(self.run, self.run.path_to(span.started.seq), stop) as sandbox:
                result = make(span, sandbox).work(values)
            assert result.answer
            if result.answer.best_effort:
                raise Refused(
                    f"It reached its step limit. Its best guess: {shorten(result.answer.text, 1000)}"
                )
        except Stopped:
            span.emit(ev.AgentEnded(text="Stopped.", failed=True))
            raise
        except (Refused, ModelError) as error:
            span.emit(ev.AgentEnded(text=str(error), failed=True))
            raise ToolError(f"{name} failed. {error}") from None
        self._close(span, result.answer)
        return result.value
