"""Finds the packages that the user's tools import here and that a Space would not install."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, packages_distributions, requires
from pathlib import PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from stepglass.deploy.folder import OWN_AGENT, OWN_TOOLS
from stepglass.deploy.project import requirement_lines
from stepglass_tools.base.modules import imports_in

THEIRS = (OWN_TOOLS, OWN_AGENT)


def missing_packages(files: Mapping[str, bytes]) -> Iterator[str]:
    paths = [PurePosixPath(name) for name in files if name.endswith(".py")]
    own = {part for path in paths for part in path.with_suffix("").parts if path.parts[0] in THEIRS}
    listed = list(map(Requirement, requirement_lines(files["requirements.txt"])))
    # Most modules are named like their package, as dateutil is in python-dateutil.
    plain = {
        "stepglass",
        "stepglass_tools",
        "tools",
        "PIL",
        *own,
        *sys.stdlib_module_names,
        *(one.name.removeprefix("python-").replace("-", "_") for one in listed),
    }
    importers = {
        module: path
        for path in paths
        if path.parts[0] in THEIRS or str(path.parent) == "tools"
        for name in imports_in(files[str(path)])
        if (module := name.partition(".")[0]) and module not in plain
    }
    if importers:  # what follows reads every installed package's metadata
        providers, coming = packages_distributions(), _with_dependencies(listed)
        for module, path in importers.items():
            names = providers.get(module, [module])
            if not coming.intersection(map(canonicalize_name, names)):
                yield f"{path} imports {module}, which the Space will lack: add --requirement {names[0]}."


def _with_dependencies(listed: Iterable[Requirement]) -> set[str]:
    seen, waiting = set(), list(listed)
    while waiting:
        one = waiting.pop()
        for extra in ("", *one.extras):
            if (key := (canonicalize_name(one.name), extra)) not in seen:
                seen.add(key)
                with suppress(PackageNotFoundError):
                    needs = map(Requirement, requires(one.name) or ())
                    waiting += [n for n in needs if not n.marker or n.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}
