"""`stepglass doctor`: what works here, and how to mend the rest. Each check really tries its part."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from stepglass.cli.trials import Finding, try_model, try_task, try_web_tools
from stepglass.core.options import Access
from stepglass.models.choose import offered
from stepglass.render.terminal import inert
from stepglass.runtime.app import App
from stepglass.sandbox.contract import Step
from stepglass_tools.base.optional import missing
from stepglass_tools.base.stop import Stop

WAIT_SECONDS = 20
NEEDED_BY = {"torch": "Embedded models, for text, pictures and speech, need", "av": "transcribe needs"}


def examine(app: App, web: bool) -> int:
    healthy = True
    with closing(app):
        for verdict, part, text in _findings(app, web):
            print(f"{verdict:<4} {part:<8} {inert(text)}")
            healthy &= verdict != "FAIL"
    return 0 if healthy else 1


def _findings(app: App, web: bool) -> Iterator[Finding]:
    settings, team = app.settings, app.registry.team("")
    yield "ok", "python", sys.version.split()[0]
    for package, needs in NEEDED_BY.items():
        if lack := missing(package):
            yield "note", "python", f"{needs} {lack}"
    yield "ok", "data", str(settings.data)
    yield _sandbox(app)
    yield "ok", "team", f"{settings.team}: {', '.join(team.agents)}"
    yield from try_task(app)
    choices = [app.model_policy.for_agent(name, member, "", Access()) for name, member in team.agents.items()]
    if not app.model:
        yield from map(
            try_model, {one.id: one for one in choices if one.id != app.model_policy.default}.values()
        )
    if not (settings.model or app.model) and (ids := offered()):
        yield (
            "note",
            "model",
            f"A key was found. For a stronger model, set STEPGLASS_MODEL to {' or '.join(ids)}.",
        )
    yield (
        "ok",
        "tools",
        ", ".join(blueprint.example.tools)
        if (blueprint := app.registry.blueprint)
        else ", ".join(app.registry.tools) + ("" if web else " (loaded; --web tries the web tools)"),
    )
    if web and not app.registry.blueprint:
        yield from try_web_tools(app)
    for name, remote in app.registry.remotes("").items():
        trouble = remote.error if remote.wait(WAIT_SECONDS) else "It is still loading. Try again in a minute."
        yield "FAIL" if trouble else "ok", "remote", f"{name}: {trouble or ', '.join(remote.functions)}"


def _sandbox(app: App) -> Finding:
    with tempfile.TemporaryDirectory() as folder:
        sandbox = app.sandboxes.open(Path(folder), None)
        outcome = sandbox.run(Step(1, "final_answer(6 * 7)", {}, lambda *_: None, print, print, Stop()))
        sandbox.release()
    trouble = f" Code does not run: {outcome.failure.message}" if outcome.failure else ""
    verdict = "ok" if outcome.answer == 42 else "FAIL"
    return verdict, "sandbox", f"{app.sandboxes.mode}: {app.sandboxes.reason}{trouble}"
