"""What the code has done with modules.

A library is saved as its import, as many of its objects do not pickle, and with what the code assigned in it.
A module from the working folder is saved as it stands, so that its code never runs a second time.
"""

import ast
import contextlib
import functools
import importlib
import importlib.util
import sys
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from itertools import takewhile
from types import ModuleType
from typing import Any

from stepglass.sandbox.variables import CONTAINERS

Borrowed = dict[str, tuple[str, str]]  # a variable: its module, and its name there
Place = tuple[str | None, list[str] | None]  # of an own module: its file, and a package's folders
MACHINERY = {"__builtins__", "__name__", "__package__", "__loader__", "__spec__", "__warningregistry__"}
MACHINERY |= {"__file__", "__path__", "__cached__"}
MARK = "stepglass.preloaded"  # an entry of sys.modules, which is in the order of import
STREAMS = {"sys.stdout", "sys.stderr", "sys.stdin"}  # these last for one step


@dataclass
class Imports:
    modules: set[str] = field(default_factory=set)  # `import a.b` leaves no variable that names a.b
    names: set[tuple[str, str, str]] = field(default_factory=set)  # module, name or *, variable
    assigned: set[str] = field(default_factory=set)  # such as mp.dps

    def note(self, tree: ast.Module) -> None:
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):  # the next worker may not have it loaded beforehand
                self.modules.update(one.name for one in node.names if one.name in preloaded())
            elif isinstance(node, ast.ImportFrom) and node.module:
                self.names.update((node.module, one.name, one.asname or one.name) for one in node.names)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                path = ast.unparse(node)
                if path.replace(".", "").isidentifier() and path not in STREAMS:
                    self.assigned.add(path)

    def borrowed(self, namespace: dict[str, Any], own: dict[str, Place]) -> Borrowed:
        """The variables that still hold what a library gave them, but for lists and the like."""
        found = {}
        for module, name, variable in self.names:
            contents = {} if module in own else getattr(sys.modules.get(module), "__dict__", {})
            for theirs, ours in [(one, one) for one in list(contents)] if name == "*" else [(name, variable)]:
                value = contents.get(theirs)
                if value is not None and namespace.get(ours) is value and type(value) not in CONTAINERS:
                    found[ours] = module, theirs
        return found

    def patches(self, namespace: dict[str, Any], borrowed: Borrowed, own: dict[str, Place]) -> dict[str, Any]:
        """What the code's assignments to a library's attributes hold now."""
        found = {}
        for path in sorted(self.assigned):
            first, *rest = path.split(".")
            root = namespace.get(first)
            if first in borrowed or (isinstance(root, ModuleType) and root.__name__ not in own):
                with contextlib.suppress(Exception):  # that line never ran
                    found[path] = functools.reduce(getattr, rest, root)
        return found

    def repeat(self, borrowed: Borrowed, namespace: dict[str, Any]) -> dict[str, str]:
        """Imports again in a new worker, and names what is no longer there."""
        lost = {}
        for module in sorted(self.modules):
            with contextlib.suppress(
                Exception
            ):  # it is made by its parent, or the step's own import failed too
                importlib.import_module(module)
        for variable, (module, name) in borrowed.items():
            try:
                namespace[variable] = getattr(__import__(module, fromlist=[name]), name)
            except Exception:
                lost[variable] = f"from {module}"
        return lost


class ModuleWatch:
    """Sorts each module that is imported into a library's or the working folder's."""

    def __init__(self, folder: str) -> None:
        preloaded()
        self._folder = folder
        self._seen: set[str] = set()
        self._own: set[str] = set()

    def own(self, imports: Imports) -> dict[str, Place]:
        """Notes the new libraries in `imports`, and gives all the working folder's modules."""
        # Only those after the mark: to touch every name would copy megabytes of shared pages.
        later = set(takewhile(MARK.__ne__, reversed(sys.modules)))
        if new := {name for name in later - self._seen if name not in preloaded()}:
            self._seen |= new
            for name in new:
                file, folders = _place(sys.modules.get(name))
                is_own = any(str(path).startswith(self._folder) for path in (file, *(folders or ())))
                (self._own if is_own else imports.modules).add(name)
        return {name: _place(sys.modules[name]) for name in sorted(self._own) if name in sys.modules}


@functools.cache
def preloaded() -> frozenset[str]:
    sys.modules[MARK] = sys.modules.pop(MARK, ModuleType(MARK))
    return frozenset(sys.modules)


def _place(module: Any) -> Place:
    fields = getattr(module, "__dict__", {})
    try:
        return fields.get("__file__"), [*fields["__path__"]]
    except (KeyError, TypeError, AttributeError):
        return fields.get("__file__"), None


def attributes(own: dict[str, Place]) -> dict[str, Any]:
    return {
        f"{module}:{name}": value
        for module in own
        for name, value in list(vars(sys.modules[module]).items())
        if name not in MACHINERY
    }


def make_empty(own: dict[str, Place]) -> None:
    for name, (file, folders) in own.items():
        spec = file and importlib.util.spec_from_file_location(name, file, submodule_search_locations=folders)
        if not spec:  # a folder with no __init__.py
            spec = ModuleSpec(name, None)
            spec.submodule_search_locations = folders
        sys.modules[name] = importlib.util.module_from_spec(spec)
