"""`stepglass doctor`: what works here, and how to mend the rest. Each check really tries its part."""

import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from stepglass.core.options import Access
from stepglass.models.choose import is_embedded, offered, open_model, problem
from stepglass.models.complete import complete
from stepglass.models.contract import ChatTurn, ModelChoice, ModelError, Request
from stepglass.runtime.app import App
from stepglass.sandbox.contract import Step
from stepglass_tools.base.stop import Stop, Stopped

WAIT_SECONDS = 20
Finding = tuple[bool, str, str]  # whether it works, the part, and what there is to say


def examine(app: App) -> int:
    healthy = True
    with closing(app):
        for works, part, text in _findings(app):
            print(f"{'ok  ' if works else 'FAIL'} {part:<8} {text}")
            healthy &= works
    return 0 if healthy else 1


def _findings(app: App) -> Iterator[Finding]:
    settings, team = app.settings, app.registry.team("")
    yield True, "python", sys.version.split()[0]
    yield True, "data", str(settings.data)
    yield _sandbox(app)
    yield True, "team", f"{settings.team}: {', '.join(team.agents)}"
    choices = [app.model_policy.for_agent(name, member, "", Access()) for name, member in team.agents.items()]
    for choice in {choice.id: choice for choice in choices}.values():
        yield _model(choice)
    if not settings.model and (ids := offered()):
        yield (
            True,
            "model",
            f"A key was found. For a stronger model, set STEPGLASS_MODEL to {' or '.join(ids)}.",
        )
    yield True, "tools", f"{', '.join(app.registry.tools)} (loaded; none was called)"
    for name, remote in app.registry.remotes("").items():
        trouble = remote.error if remote.wait(WAIT_SECONDS) else "It is still loading. Try again in a minute."
        yield not trouble, "remote", f"{name}: {trouble or ', '.join(remote.functions)}"


def _sandbox(app: App) -> Finding:
    with tempfile.TemporaryDirectory() as folder:
        sandbox = app.sandboxes.open(Path(folder), None)
        outcome = sandbox.run(Step(1, "final_answer(6 * 7)", {}, lambda *_: None, print, print, Stop()))
        sandbox.release()
    trouble = f" Code does not run: {outcome.failure.message}" if outcome.failure else ""
    return outcome.answer == 42, "sandbox", f"{app.sandboxes.mode}: {app.sandboxes.reason}{trouble}"


def _model(choice: ModelChoice) -> Finding:
    if trouble := problem(choice):
        return False, "model", trouble
    if is_embedded(choice.id):
        return True, "model", f"{choice.id} is embedded, and is downloaded and loaded when first used."
    stop, began, last_status = Stop(), time.monotonic(), ["It did not answer."]
    timer = threading.Timer(WAIT_SECONDS, stop.set)
    timer.start()
    request = Request([ChatTurn("user", "Say OK.")], stop, lambda text, _: last_status.append(text))
    try:
        complete(open_model(choice), request, lambda *_: None, lambda: None)
    except (ModelError, Stopped) as error:
        return False, "model", f"{choice.id}: {str(error) or last_status[-1]}"
    finally:
        timer.cancel()
    return True, "model", f"{choice.id} answered in {time.monotonic() - began:.1f} s."
