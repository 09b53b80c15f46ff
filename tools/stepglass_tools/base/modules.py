"""Imports a user's tools folder as a package, in the server and again in the process of `isolate`."""

import ast
import importlib
import importlib.util
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType

_opened: set[str] = set()


def open_package(folder: Path) -> str:
    """Makes the folder importable, afresh, and gives its name: its own, unless a library has that."""
    name = folder.name
    if not name.isidentifier() or _is_library(name, folder):
        name = f"stepglass_tools_{zlib.crc32(bytes(folder)):08x}"
    forget(name)
    _register(name, folder)
    return name


def forget(package: str) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]


def _is_library(name: str, folder: Path) -> bool:
    if name in _opened:
        return False
    spec = importlib.util.find_spec(name)
    return bool(spec and spec.origin and Path(spec.origin).parent != folder)


def _register(name: str, folder: Path) -> None:
    _opened.add(name)
    _reach(folder)
    start = folder / "__init__.py"
    spec = importlib.util.spec_from_file_location(name, start, submodule_search_locations=[str(folder)])
    assert spec and spec.loader
    package = sys.modules[name] = importlib.util.module_from_spec(spec)
    if start.exists():
        spec.loader.exec_module(package)


def _reach(folder: Path) -> None:
    """For a plain `import helper`. It comes last, so that a calendar.py does not hide Python's."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def module_named(name: str, file: str) -> ModuleType:
    """The module that the server has under that name."""
    package, *inner = name.split(".")
    if file and package not in sys.modules:
        folder = Path(file).parents[max(0, len(inner) - 1 + (Path(file).stem == "__init__"))]
        if not inner and Path(file).stem != "__init__":
            _reach(folder)
        elif not _is_library(package, folder):
            _register(package, folder)
    return importlib.import_module(name)


def imports_in(source: bytes) -> Iterator[str]:
    """The dotted names that a file imports anywhere in it. A relative one begins with a dot."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                start = "." * min(node.level, 1) + (f"{node.module}." if node.module else "")
                yield from (start + alias.name for alias in node.names)
