"""What the code has imported. That is saved as the import, as many a library's objects do not pickle."""

import ast
import contextlib
import importlib
import sys
from dataclasses import dataclass, field
from typing import Any

from stepglass.sandbox.variables import CONTAINERS

Borrowed = dict[str, tuple[str, str]]  # a variable: its module, and its name there


@dataclass
class Imports:
    modules: set[str] = field(default_factory=set)  # `import a.b` leaves no variable that names a.b
    names: set[tuple[str, str, str]] = field(default_factory=set)  # module, name or *, variable

    def note(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Import):
            self.modules.update(alias.name for alias in statement.names if "." in alias.name)
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            self.names.update((statement.module, one.name, one.asname or one.name) for one in statement.names)

    def borrowed(self, namespace: dict[str, Any], folder: str) -> Borrowed:
        """The variables that still hold what a library gave them, but for lists and the like."""
        found = {}
        for module, name, variable in self.names:
            contents = getattr(sys.modules.get(module), "__dict__", {})
            if not str(contents.get("__file__")).startswith(folder):
                for theirs, ours in (
                    [(one, one) for one in list(contents)] if name == "*" else [(name, variable)]
                ):
                    value = contents.get(theirs)
                    if value is not None and namespace.get(ours) is value and type(value) not in CONTAINERS:
                        found[ours] = module, theirs
        return found

    def repeat(self, borrowed: Borrowed, namespace: dict[str, Any]) -> list[str]:
        """Imports again in a new worker, and names what is no longer there."""
        lost = []
        for module in self.modules:
            with contextlib.suppress(Exception):  # the step's own import failed too
                importlib.import_module(module)
        for variable, (module, name) in borrowed.items():
            try:
                namespace[variable] = getattr(__import__(module, fromlist=[name]), name)
            except Exception:
                lost.append(f"{variable} (from {module})")
        return lost
