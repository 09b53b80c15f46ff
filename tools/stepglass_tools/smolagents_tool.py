"""A smolagents.Tool as a Function that takes and gives plain values."""

import inspect
from pathlib import Path
from typing import Any

from smolagents import Tool
from smolagents.agent_types import AgentAudio, AgentType

from stepglass_tools.base.context import current
from stepglass_tools.base.function import Function
from stepglass_tools.base.schema import REQUIRED, UNSET, Parameter, function_of, type_of


def from_smolagents(tool: Tool) -> Function:
    signature = inspect.signature(tool.forward)
    parameters, types = [], {}
    for key, schema in tool.inputs.items():
        written = signature.parameters.get(key)
        default = written.default if written else UNSET if schema.get("nullable") else REQUIRED
        types[key] = _type(schema, written and written.annotation)
        parameters.append(Parameter(key, types[key], default, str(schema["description"])))

    def call(given: dict[str, Any]) -> Any:
        return _plain(tool(**{key: _argument(value, types[key]) for key, value in given.items()}))

    returns = _type(tool.output_schema or {"type": tool.output_type}, signature.return_annotation)
    return function_of(tool.name, parameters, returns, tool.description, call)


def _type(schema: dict[str, Any], annotation: Any) -> str:
    """smolagents calls any class an "object", pictures and tables too."""
    if schema.get("type") != "object" or "properties" in schema:
        return type_of(schema)
    return annotation.__name__ if inspect.isclass(annotation) and annotation is not REQUIRED else "Any"


def _argument(value: Any, kind: str) -> Any:
    if isinstance(value, str | Path) and kind == "Image":
        from stepglass_tools.media.pictures import decode
        from stepglass_tools.net.fetch import bytes_of

        return current().isolate(decode, bytes_of(value))
    if isinstance(value, Path) or (isinstance(value, str) and kind == "Path"):
        return str(current().folder.find(value))
    return value


def _plain(value: Any) -> Any:
    if isinstance(value, AgentAudio):
        path = Path(value.to_string())
        return Path(current().folder.add(path.name, path.read_bytes()))
    if isinstance(value, AgentType):
        return value.to_raw()
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    return value
