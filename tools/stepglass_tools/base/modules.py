"""Imports a user's tool file, in the server and again in the process that `isolate` starts."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

PREFIX = "stepglass_tool_"


def load_tool_file(path: Path) -> ModuleType:
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # A tool may import the files beside it.
    spec = importlib.util.spec_from_file_location(f"{PREFIX}{path.stem}", path.absolute())
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def module_named(name: str, file: str) -> ModuleType:
    return load_tool_file(Path(file)) if name.startswith(PREFIX) else importlib.import_module(name)
