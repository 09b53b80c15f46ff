"""A smolagents.Tool as a Function that takes and gives plain values."""

import inspect
import io
import mimetypes
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from smolagents import Tool
from smolagents.agent_types import AgentAudio, AgentType

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.folder import WorkFolder
from stepglass_tools.base.function import Function
from stepglass_tools.base.schema import REQUIRED, UNSET, Parameter, function_of, type_of

NAMES_A_FILE = re.compile(r"path|file|image|picture|photo|audio|video|document|pdf|csv|excel|sheet", re.I)


def from_smolagents(tool: Tool) -> Function:
    signature = inspect.signature(tool.forward)
    parameters, types = [], {}
    for key, schema in tool.inputs.items():
        written = signature.parameters.get(key)
        default = written.default if written else UNSET if schema.get("nullable") else REQUIRED
        types[key] = _type(schema, written and written.annotation)
        parameters.append(Parameter(key, types[key], default, str(schema["description"])))

    def call(given: dict[str, Any]) -> Any:
        result = tool(**with_files_found(tool, {key: _argument(v, types[key]) for key, v in given.items()}))
        if (
            tool.output_type in ("image", "audio")
            and type(result) is not AgentAudio
            and isinstance(result, str | Path)
        ):
            return _brought_in(result, tool.output_type, current().folder)
        if tool.output_type == "audio" and (type(result).__name__ == "Tensor" or type(result) is tuple):
            result = AgentAudio(result)  # as smolagents reads samples, or a rate and samples
        return plain(result)

    returns = _type(tool.output_schema or {"type": tool.output_type}, signature.return_annotation)
    return function_of(tool.name, parameters, returns, tool.description, call)


def with_files_found(tool: Tool, given: dict[str, Any]) -> dict[str, Any]:
    """A tool runs in the server's folder, so an input that is said to be a file gets its full path."""
    found = dict(given)
    for key, value in given.items():
        about = f"{key} {tool.inputs.get(key, {}).get('description', '')}"
        if isinstance(value, str) and len(value) < 1000 and NAMES_A_FILE.search(about):
            with suppress(ToolError):
                found[key] = str(current().folder.find(value))
    return found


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


def plain(value: Any, folder: WorkFolder | None = None) -> Any:
    """Without smolagents' wrappers. A sound becomes a file in the folder, by default the calling code's."""
    if isinstance(value, AgentAudio):
        return _sound_file(value, folder or current().folder)
    if isinstance(value, AgentType):
        return value.to_raw()
    if type(value) in (list, tuple):
        return type(value)(plain(item, folder) for item in value)
    if type(value) is dict:
        return {key: plain(item, folder) for key, item in value.items()}
    return value


def _sound_file(sound: AgentAudio, folder: WorkFolder) -> str | Path:
    """The sound then stands for that file, so that it is saved once."""
    if sound._path is None:
        import soundfile  # which an AgentAudio cannot be made without

        soundfile.write(
            data := io.BytesIO(), sound.to_raw().numpy(force=True), sound.samplerate, format="wav"
        )
        name: str | Path = Path(folder.add("sound.wav", data.getvalue()))
    else:
        name = _brought_in(sound._path, "audio", folder)
    if isinstance(name, Path):
        sound._path = str(folder.find(name))
    return name


def _brought_in(name: str | Path, kind: str, folder: WorkFolder) -> str | Path:
    """A picture or sound that a tool has left on the server, where code could not reach it."""
    if Path(name).is_relative_to(folder.root.resolve()):
        return Path(os.path.relpath(name, folder.root.resolve() / folder.cwd))
    if (mimetypes.guess_type(name)[0] or "").startswith(kind):
        with suppress(OSError), Path(name).open("rb") as file:
            return Path(folder.add(Path(name).name, file))
    return name
