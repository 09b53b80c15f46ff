"""Our tools and managed agents, in the forms in which smolagents' prompts and loops take them."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from smolagents import MultiStepAgent, PythonInterpreterTool, Tool
from smolagents.local_python_executor import DEFAULT_MAX_LEN_OUTPUT

from stepglass.loop.calls import calling_step
from stepglass.loop.custom.exchange import exchange_of
from stepglass.loop.custom.presets import Presets
from stepglass.loop.executor import temporary_sandbox
from stepglass.loop.output import StepOutput
from stepglass.sandbox.contract import Step
from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.smolagents_tool import from_smolagents

JSON_TYPES = {"str": "string", "Path": "string", "int": "integer", "float": "number", "bool": "boolean"}
JSON_TYPES |= {"list": "array", "dict": "object"}


class AddedTool(Tool):
    """A function of a Space that was added to the agent."""

    skip_forward_signature_validation = True
    output_type = "any"

    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function, self.name, self.description = function, function.name, function.description
        definition: Any = ast.parse(f"def f{function.signature}: pass").body[0]
        parameters, defaults = definition.args.args, list(map(ast.unparse, definition.args.defaults))
        defaults = ["REQUIRED"] * (len(parameters) - len(defaults)) + defaults
        self.inputs = {}
        for parameter, default in zip(parameters, defaults, strict=True):
            written = ast.unparse(parameter.annotation) if parameter.annotation else "Any"
            kind = written.removeprefix("Annotated[").replace(",", "[").partition("[")[0]
            schema: dict[str, Any] = {"type": JSON_TYPES.get(kind, "any"), "description": written}
            if default != "REQUIRED":
                schema |= {"nullable": True, "description": f"{written}, by default {default}"}
            self.inputs[parameter.arg] = schema

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


class ManagedAgent:
    """Looks like that agent to a prompt, and runs as a helper nested in the calling step."""

    def __init__(self, agent: MultiStepAgent, delegate: Callable[..., Any]) -> None:
        self._agent, self._delegate = agent, delegate

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)

    def __call__(self, task: str, additional_args: dict[str, Any] | None = None, **options: Any) -> Any:
        given = {"additional_args": additional_args} if additional_args else {}
        return self._delegate(self._agent, task, given | options)


class SandboxedInterpreter(PythonInterpreterTool):
    """smolagents' own would run the model's code in the server."""

    def forward(self, code: str) -> str:
        printed = StepOutput(lambda event: None)
        span = calling_step.get().span
        path = (*span.run.path_to(span.started.seq), 0)  # it has no span of its own
        with temporary_sandbox(span.run, path, current().stop) as sandbox:
            step = Step(
                1, code, {}, lambda *_: None, printed.write, lambda v: printed.write(v.text), current().stop
            )
            outcome = sandbox.run(step)
        current().stop.check()
        logs = f"Stdout:\n{printed.for_model(DEFAULT_MAX_LEN_OUTPUT, DEFAULT_MAX_LEN_OUTPUT)}"
        if failure := outcome.failure:
            raise ToolError(f"{failure.kind}: {failure.message}\n{failure.hint}\n{logs}")
        return f"{logs}\nOutput: {outcome.rendering.text}" if outcome.rendering else logs


def tools_of(agent: MultiStepAgent, added: Sequence[Function]) -> dict[str, Tool]:
    tools = dict(agent.tools)
    for name, tool in tools.items():
        if type(tool) is PythonInterpreterTool:
            tools[name] = SandboxedInterpreter(authorized_imports=tool.authorized_imports)
    taken = {*tools, *agent.managed_agents}
    return tools | {function.name: AddedTool(function) for function in added if function.name not in taken}


def functions_of(
    agent: MultiStepAgent, tools: Mapping[str, Tool], helpers: Mapping[str, ManagedAgent]
) -> dict[str, Function]:
    """What code may call."""
    functions = {name: Function(name, "(...)", "", call) for name, call in Presets(agent).functions.items()}
    for name, tool in tools.items():
        if name != "final_answer":
            functions[name] = tool.function if isinstance(tool, AddedTool) else from_smolagents(tool)
    signature = "(task: str, additional_args: dict | None = None)"
    for name, one in helpers.items():
        functions[name] = Function(name, signature, one.description, one)
    return {name: replace(one, call=exchange_of(agent).for_code(one.call)) for name, one in functions.items()}


def preset_variables(agent: MultiStepAgent) -> dict[str, Any]:
    """What the user's program has put in the agent's own executor."""
    return dict(exchange_of(agent).stand_ins(Presets(agent).variables))
