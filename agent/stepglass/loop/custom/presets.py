"""Names that code has from the start under smolagents' own executor: `sqrt`, and what the user put there."""

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from smolagents import MultiStepAgent
from smolagents.local_python_executor import BASE_PYTHON_TOOLS

MATH = {name: one for name, one in BASE_PYTHON_TOOLS.items() if one.__module__ == "math"}
ANY_NAME = "*"


class Presets:
    def __init__(self, agent: MultiStepAgent) -> None:
        executor = getattr(agent, "python_executor", None)
        given = MATH | getattr(executor, "custom_tools", {}) | getattr(executor, "state", {})
        self.variables: dict[str, Any] = {}
        # The user's own, which run in the server as tools do.
        self.functions: dict[str, Callable[..., Any]] = dict(getattr(executor, "additional_functions", {}))
        self._sources: dict[str, str] = {}
        for name, value in given.items():
            if name.startswith("_"):
                continue
            if source := _source(name, value):
                self._sources[name] = source
            else:
                (self.functions if callable(value) else self.variables)[name] = value

    def defined_in(self, code: str, earlier: Iterable[str], taken: Iterable[str]) -> str:
        """The code, after the lines that define the presets which it is the first to use."""
        if self._sources.keys().isdisjoint(re.findall(r"\w+", code)):
            return code
        known = {*taken, *(name for source in (*earlier, code) for name in _bound(source))}
        return code if ANY_NAME in known else "\n".join([*_needed(code, self._sources, known), code])


def _source(name: str, value: Any) -> str:
    if isinstance(value, ModuleType):
        return f"import {name}" if value.__name__ == name else f"import {value.__name__} as {name}"
    if not callable(value):
        return ""
    if source := getattr(value, "__source__", ""):  # smolagents' interpreter has defined it
        return str(source)
    home, own_name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
    module = sys.modules.get(home)
    if getattr(module, own_name, None) is not value or not _is_library(module):
        return ""
    return f"from {home} import {name}" if own_name == name else f"from {home} import {own_name} as {name}"


def _is_library(module: Any) -> bool:
    is_standard = module.__name__.partition(".")[0] in sys.stdlib_module_names
    return is_standard or "-packages" in (getattr(module, "__file__", None) or "")


def _needed(code: str, sources: Mapping[str, str], known: set[str]) -> Iterator[str]:
    for node in _nodes(code):
        if isinstance(node, ast.Name) and node.id in sources and node.id not in known:
            known.add(node.id)
            yield from _needed(sources[node.id], sources, known)
            yield sources[node.id]


def _bound(code: str) -> Iterator[str]:
    for node in _nodes(code):
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.alias(name, other):
                yield other or name.partition(".")[0]


def _nodes(code: str) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse(code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()
