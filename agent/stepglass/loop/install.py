"""install() in the code: who may allow a new package, and what the step is told."""

import threading
from weakref import WeakKeyDictionary

from packaging.requirements import Requirement

from stepglass.core import events as ev
from stepglass.core.settings import listed
from stepglass.loop.span import OpenStep
from stepglass.sandbox.packages.cache import PackageCache
from stepglass.sandbox.packages.resolving import requirement
from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError

_asking: WeakKeyDictionary[object, threading.Lock] = WeakKeyDictionary()  # by conversation


def install(step: OpenStep, *packages: object) -> str:
    site = step.span.run.sandboxes.packages
    if not site:
        raise ToolError("This app has no folder for packages. The owner can set STEPGLASS_PACKAGE_CACHE.")
    cache = PackageCache(site, step.span.run.settings.packages_mb)
    wanted = [requirement(text) for text in packages]
    new = [_allowed(step, one) for one in wanted if not cache.has(one)]
    if not new:
        return f"Already there: {', '.join(f'{one.name} {cache.version(one.name)}' for one in wanted)}."
    step.status(f"Installing {', '.join(one.name for one in new)}")
    added = cache.add(new, current().stop)
    step.status("")
    for one in wanted:
        cache.has(one)  # raises where the owner's version is not the one that was asked for
    return f"Installed {', '.join(added or [one.name for one in new])}."


def _allowed(step: OpenStep, wanted: Requirement) -> Requirement:
    """Before anything is sent to the index. The cache is shared, so the owner's list picks the version."""
    run = step.span.run
    owners = {one.name: one for one in map(requirement, listed(run.settings.packages))}
    if wanted.name in owners and wanted.extras <= owners[wanted.name].extras:
        return owners[wanted.name]
    if run.settings.public or not run.attended:
        raise ToolError(
            f"{wanted} is not allowed: only what the owner lists in STEPGLASS_PACKAGES can be installed here "
            f"({', '.join(owners) or 'nothing'})."
        )
    with _asking.setdefault(run.log, threading.Lock()):  # a step has room for one question
        decision = run.await_decision(step.mark(ev.Waiting(package=str(wanted))), current().stop)
    if decision.choice != "run":
        raise ToolError(f"The user declined to install {wanted}. Do without it.")
    return wanted
