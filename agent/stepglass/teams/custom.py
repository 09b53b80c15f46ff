"""A user's smolagents agent and its managed agents, as a team."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from smolagents import MultiStepAgent

from stepglass.loop.contract import Agent
from stepglass.loop.custom.agent import CustomAgent
from stepglass.loop.custom.blueprint import Blueprint, copy_of, family, name_of
from stepglass.loop.span import Span
from stepglass.models.adapter import adapt
from stepglass.models.contract import Model
from stepglass.sandbox.contract import Sandbox
from stepglass.teams.runner import TeamRunner
from stepglass.teams.team import Member, Team
from stepglass_tools.base.stop import Stop


def team_of(blueprint: Blueprint) -> Team:
    """For what describes a team: the page, and an evaluation's record."""
    members = {
        name_of(agent): Member(
            description=agent.description or "",
            instruction=agent.system_prompt,
            model=adapt(agent.model).id,
            max_steps=agent.max_steps,
            planning_interval=agent.planning_interval,
        )
        for agent in reversed(list(family(blueprint.example)))
    }
    about = blueprint.example.description or "Ask a question or attach a file, and watch every step."
    return Team(root=name_of(blueprint.example), agents=members, description=about)


@dataclass(kw_only=True)
class CustomRunner(TeamRunner):
    own: Callable[[], MultiStepAgent]  # the conversation's copy
    forgets: bool

    def _open(self, name: str, stop: Stop, model: Model | None = None, **caller: Any) -> Span:
        return super()._open(name, stop, model or adapt(self.own().model), **caller)

    def _agent(self, span: Span, sandbox: Sandbox) -> Agent:
        added = self.tools_for(span.started.agent, span.stop)
        return CustomAgent(span, self.own(), sandbox, self._manager(), added, self.forgets)

    def _manager(self) -> Callable[..., Any]:
        return partial(self._manage, threading.Semaphore(self.run.settings.parallel))

    def _manage(
        self, room: threading.Semaphore, agent: MultiStepAgent, task: str, options: dict[str, Any]
    ) -> Any:
        def make(span: Span, sandbox: Sandbox) -> Agent:
            # A copy for each call, since several may be under way.
            return CustomAgent(span, copy_of(agent), sandbox, self._manager())

        self._check_task(name_of(agent), task)
        with room:
            return self._delegate(name_of(agent), task, options, make, adapt(agent.model))
