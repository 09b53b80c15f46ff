"""Finds the tools in files, and gives each the one form that the model and the sandbox see."""

import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from smolagents import Tool

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.base.modules import imports_in, open_package
from stepglass_tools.smolagents_tool import from_smolagents

BUNDLED = Path(__file__).parent / "builtin"
# In a checkout or on a Space, the source root around this package is the user's own tools folder.
SOURCE_ROOT = Path(__file__).parents[1]


def catalog(folder: Path | None) -> dict[str, Function]:
    """The bundled tools, then those in tools/ and in `folder`. A later one replaces one of its name."""
    if folder is not None and not folder.is_dir():
        raise ToolError(f"The tools folder {folder} does not exist.")
    found = _tools_in(BUNDLED)
    if SOURCE_ROOT.name == "tools":
        found |= _tools_in(SOURCE_ROOT)
    return found | _tools_in(folder.absolute()) if folder else found


def as_function(tool: Callable[..., Any]) -> Function:
    if isinstance(tool, Function):
        return tool
    if isinstance(tool, Tool):
        return from_smolagents(tool)
    name, signature = tool.__name__, inspect.signature(tool)
    summary = re.split(r"\n\s*\n|\nArgs:", inspect.getdoc(tool) or "")[0]
    if not summary:
        raise ToolError(f"{name} needs a docstring: its first paragraph tells the model what it does.")
    if untyped := [p.name for p in signature.parameters.values() if p.annotation is p.empty]:
        raise ToolError(f"{name} needs a type for {', '.join(untyped)}.")
    parameters = [p.replace(annotation=_Short(p.annotation)) for p in signature.parameters.values()]
    returns = signature.return_annotation
    shown = inspect.Signature(
        parameters, return_annotation=returns if returns is signature.empty else _Short(returns)
    )

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ToolError(f"{name}: {error}. Call it as {name}{shown}.") from None
        for parameter in parameters:
            # The server's own folder is not the code's: a Path parameter gets the file that the code means.
            value = bound.arguments.get(parameter.name)
            if repr(parameter.annotation) in ("Path", "Path | None") and value is not None:
                bound.arguments[parameter.name] = current().folder.find(value)
        result = tool(*bound.args, **bound.kwargs)
        if inspect.iscoroutine(result):
            import asyncio

            return asyncio.run(result)
        return result

    return Function(name, str(shown), " ".join(summary.split()), call)


class _Short:
    """An annotation without its modules' names."""

    def __init__(self, annotation: Any) -> None:
        text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
        self.text = re.sub(r"""('[^']*'|"[^"]*")|\b(?:[A-Za-z_]\w*\.)+""", lambda m: m[1] or "", text)

    def __repr__(self) -> str:
        return self.text


def _tools_in(folder: Path) -> dict[str, Function]:
    paths = sorted(folder.glob("[!_.]*.py"))
    if not paths:
        return {}
    package, helpers = "stepglass_tools.builtin", set()
    if folder != BUNDLED:
        with _loading(folder / "__init__.py"):
            package = open_package(folder)
            helpers = {s for path in folder.glob("[!.]*.py") if path.stem != "__init__" for s in _stems(path)}
    found: dict[str, Function] = {}
    for path in paths:
        with _loading(path):
            module = importlib.import_module(f"{package}.{path.stem}")
            for function in map(as_function, _tools_of(module, path.stem, path.stem in helpers)):
                if function.name in found:
                    raise ToolError(f"Another file there has a tool named {function.name}.")
                found[function.name] = function
    return found


@contextmanager
def _loading(path: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        cause = error if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
        raise ToolError(f"Could not load the tool file {where}: {cause}") from error


def _stems(path: Path) -> set[str]:
    """What a file imports, by the names that files beside it would have."""
    names = (
        name for name in imports_in(path.read_bytes()) if name.split(".")[0] not in sys.stdlib_module_names
    )
    return {name.removeprefix(f"{path.parent.name}.").lstrip(".").split(".")[0] for name in names} - {
        path.stem
    }


def _made_beside(tool: Tool, module: ModuleType) -> bool:
    """Whether the module only imported it, from a file that offers it itself."""
    here = Path(module.__file__ or "")
    stems = _stems(here) & {path.stem for path in here.parent.glob("[!_.]*.py")}
    names = (name for stem in stems for name in (stem, f"{module.__package__}.{stem}"))
    beside = filter(None, map(sys.modules.get, names))
    return any(value is tool for other in beside for value in vars(other).values())


def _tools_of(module: ModuleType, stem: str, is_helper: bool) -> list[Callable[..., Any]]:
    """A file's smolagents tools; or else the function named like it; or else, unless it is a helper, all."""
    public = [value for name, value in vars(module).items() if not name.startswith("_")]
    own = [
        value for value in public if callable(value) and getattr(value, "__module__", "") == module.__name__
    ]
    tools: list[Any] = [v for v in public if isinstance(v, Tool) and not _made_beside(v, module)]
    made = {type(tool) for tool in tools}
    classes = [c for c in own if inspect.isclass(c) and issubclass(c, Tool) and hasattr(c, "name")]
    tools += [kind() for kind in classes if kind not in made]
    functions = [value for value in own if inspect.isfunction(inspect.unwrap(value))]
    named = [function for function in functions if function.__name__ == stem]
    if is_helper:
        return tools or [function for function in named if function.__doc__]
    return tools or named or [function for function in functions if function.__doc__] or functions
