"""A class of the user's around their agent, as in the course's last unit: `BasicAgent()(question)`."""

import copy
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any

from smolagents import MultiStepAgent, Tool

from stepglass.core.errors import Refused


def agent_in(wrapper: Any) -> MultiStepAgent | None:
    if not callable(wrapper) or isinstance(wrapper, type | MultiStepAgent | Tool):
        return None
    held = {value for value in getattr(wrapper, "__dict__", {}).values() if isinstance(value, MultiStepAgent)}
    held -= {helper for agent in held for helper in agent.managed_agents.values()}
    name = type(wrapper).__name__
    if len(held) > 1:  # the others' code would run outside the sandbox
        raise Refused(f"{name} holds {len(held)} agents. Make the others managed agents of one.")
    if held and inspect.iscoroutinefunction(wrapper.__call__):
        raise Refused(f"{name}.__call__ must not be async.")
    return held.pop() if held else None


def around(agent: MultiStepAgent, wrapper: Any) -> Any:
    """A copy of the wrapper that holds this agent in place of its own."""
    made, original = copy.copy(wrapper), agent_in(wrapper)
    for name, value in vars(wrapper).items():
        if value is original:
            setattr(made, name, agent)
        elif inspect.ismethod(value) and value.__self__ is original:
            setattr(made, name, MethodType(value.__func__, agent))
    return made


def run_through(wrapper: Callable[[str], Any], agent: MultiStepAgent, task: str, **defaults: Any) -> Any:
    """Wrappers often give an error as their answer, which would hide a Stop or be scored as wrong."""
    run = agent.run
    failure: BaseException | None = None

    def watched(*args: Any, **options: Any) -> Any:
        nonlocal failure
        failure = None
        try:
            return run(*args, **defaults | options)
        except BaseException as error:
            failure = error
            raise

    agent.run = watched
    try:
        answer = wrapper(task)
    finally:
        agent.run = run
    if failure:
        raise failure
    return answer
