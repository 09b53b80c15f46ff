"""A user's smolagents agent as they gave it, from which each conversation gets a copy."""

import copy
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any, TypeAlias

from smolagents import Model, MultiStepAgent, Tool
from smolagents.local_python_executor import LocalPythonExecutor
from smolagents.memory import CallbackRegistry

from stepglass.core.errors import Refused
from stepglass.loop.checks import failure_of
from stepglass.loop.custom.databases import share_databases
from stepglass.loop.custom.exchange import Exchange
from stepglass.loop.custom.wrappers import agent_in, around

# An agent, an object around one that is called with a question, or a function or class that makes either.
AgentSource: TypeAlias = MultiStepAgent | Callable[..., Any]


class Blueprint:
    def __init__(self, source: AgentSource, forgets: bool = False) -> None:
        """With `forgets`, each message starts with an empty memory."""
        self._source, self.forgets = source, forgets
        self.example = self.copy()  # to describe it by; it never runs

    def copy(self) -> MultiStepAgent:
        given: Any = self._source
        if callable(given) and not (isinstance(given, MultiStepAgent | Model | Tool) or agent_in(given)):
            try:
                given = given()
            except Exception as error:
                raise failure_of("The function that makes your agent", error) from error
        agent = agent_in(given) or given
        if not isinstance(agent, MultiStepAgent):
            raise Refused(
                "The agent must be a smolagents agent, such as a CodeAgent, a callable object that has one "
                f"as an attribute, or a function that makes either. This is of type {type(agent).__name__}."
            )
        for member in family(agent):
            share_databases(member.tools.values())
        made, exchange = copy_of(agent), Exchange()
        for member in family(made):
            member.stepglass_exchange = exchange
        made.stepglass_wrapper = None if agent is given else around(made, given)
        return made


def name_of(agent: MultiStepAgent) -> str:
    return str(agent.name or "agent")


def family(agent: MultiStepAgent) -> Iterator[MultiStepAgent]:
    yield agent
    for helper in agent.managed_agents.values():
        yield from family(helper)


def executor_note(agent: MultiStepAgent) -> str:
    executor = getattr(agent, "python_executor", None)
    if executor is None or type(executor) is LocalPythonExecutor:
        return ""
    return f"{name_of(agent)} chose {type(executor).__name__}. Its code runs in Stepglass's sandbox instead."


def copy_of(agent: MultiStepAgent) -> MultiStepAgent:
    """With its own memory, state and managed agents. The model, tools and other objects are shared."""
    made = copy.copy(agent)
    made.monitor = copy.copy(agent.monitor)
    made.monitor.reset()
    copies = {id(agent): made, id(agent.monitor): made.monitor}

    def own(value: Any) -> Any:
        if type(value) is dict:
            return {key: own(item) for key, item in value.items()}
        if type(value) in (list, set):
            return type(value)(map(own, value))
        if isinstance(value, MethodType) and id(value.__self__) in copies:
            return MethodType(value.__func__, copies[id(value.__self__)])
        return value

    vars(made).update(own(vars(made)))
    made.memory = copy.copy(agent.memory)
    made.memory.steps = [copy.copy(step) for step in agent.memory.steps]
    made.step_callbacks = CallbackRegistry()
    vars(made.step_callbacks).update(own(vars(agent.step_callbacks)))
    made.managed_agents = {name: copy_of(helper) for name, helper in agent.managed_agents.items()}
    return made
