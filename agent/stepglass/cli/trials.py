"""The doctor's checks of outside services, made the way a user's message would make them."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stepglass.core import events as ev
from stepglass.core.options import Options
from stepglass.models.choose import is_embedded, open_model, problem
from stepglass.models.complete import complete
from stepglass.models.contract import ChatTurn, ModelChoice, ModelError, Request
from stepglass.render.terminal import inert
from stepglass.runtime.app import LOCAL, App
from stepglass.runtime.conversation import Conversation
from stepglass_tools.base.stop import Stop, Stopped

Finding = tuple[str, str, str]  # ok, note or FAIL; the part; what there is to say
TASK = (
    "Use two steps. In the first, only run print(6 * 7). In the second, give what it printed as the answer."
)
ANSWER = "42"
MOST_STEPS = 5
WAIT_SECONDS = 180
EMBEDDED_SECONDS = 3600  # it may have to be downloaded
CAPTIONED_VIDEO = "jNQXAC9IVRw"


def try_task(app: App) -> Iterator[Finding]:
    choice, began = app.model_policy.owners(app.model_policy.default), time.monotonic()
    if trouble := not app.model and problem(choice):
        yield "FAIL", "model", trouble
        return
    seconds = EMBEDDED_SECONDS if is_embedded(choice.id) else WAIT_SECONDS
    events = _run(app, lambda chat: chat.ask(TASK), seconds, least_steps=2)
    yield from (("note", "model", event.text) for event in events if isinstance(event, ev.Notice))
    steps, last = [event for event in events if isinstance(event, ev.StepEnded)], events[-1]
    faults = [step.failure.message if step.failure else step.notice for step in steps]
    faults += [event.text for event in events if isinstance(event, ev.Status) and event.until][-1:]
    trouble = " ".join(dict.fromkeys(filter(None, faults)))
    if isinstance(last, ev.Ended):
        late = f"There was no answer within {MOST_STEPS} steps and {seconds} s."
        yield "FAIL", "model", f"{choice.id}: {late if last.reason == 'stopped' else last.text} {trouble}"
    elif all(step.variables is None or step.failure for step in steps):
        yield "FAIL", "model", f"{choice.id} wrote no code that ran. {trouble}"
    elif isinstance(last, ev.Answer):
        took = f"{len(steps)} steps and {time.monotonic() - began:.1f} s"
        window = (app.model or open_model(choice)).window
        yield "ok", "model", f"{choice.id} did a task in {took}. Its window is taken as {window:,} tokens."
        if trouble:
            yield "note", "model", f"On the way: {trouble}"
        if ANSWER not in last.text:
            yield "note", "model", f"It answered {last.text[:80]!r}, not {ANSWER}: it may be too weak."


def try_model(choice: ModelChoice) -> Finding:
    """One short request, for the other models of a team."""
    if trouble := problem(choice):
        return "FAIL", "model", trouble
    if is_embedded(choice.id):
        return "ok", "model", f"{choice.id} is embedded, and is downloaded and loaded when first used."
    stop, began, last_status = Stop(), time.monotonic(), ["It did not answer."]
    request = Request([ChatTurn("user", "Say OK.")], stop, lambda text, _: last_status.append(text))
    try:
        with _deadline(WAIT_SECONDS, stop.set):
            complete(open_model(choice), request, lambda *_: None, lambda: None)
    except (ModelError, Stopped) as error:
        return "FAIL", "model", f"{choice.id}: {str(error) or next(filter(None, reversed(last_status)))}"
    return "ok", "model", f"{choice.id} answered in {time.monotonic() - began:.1f} s."


def try_web_tools(app: App) -> Iterator[Finding]:
    page = app.settings.wikipedia_url.replace("{language}", "en").rstrip("/") + "/wiki/Moon"
    calls = {
        "web_search": "Moon",
        "visit_webpage": page,
        "wikipedia": "Moon",
        "youtube_transcript": CAPTIONED_VIDEO,
    }
    for tool, argument in calls.items():
        yield _try_tool(app, tool, argument)
    if not (app.settings.contact or os.getenv("SPACE_HOST")):
        mend = "Set STEPGLASS_CONTACT to your e-mail address or web page for more."
        yield "note", "web", f"Wikipedia allows about 10 requests a minute without a contact. {mend}"


def _try_tool(app: App, tool: str, argument: str) -> Finding:
    events = _run(app, lambda chat: chat.run_cell(f"result = {tool}({argument!r})"), WAIT_SECONDS)
    for event in events:
        if isinstance(event, ev.ToolReturned):
            took = f"answered in {event.seconds:.1f} s."
            return "FAIL" if event.error else "ok", "web", f"{tool}: {event.error or took}"
    causes = [e.failure.message for e in events if isinstance(e, ev.StepEnded) and e.failure]
    causes += [event.text for event in events if isinstance(event, ev.Ended)]
    return "FAIL", "web", f"{tool} did not return. {' '.join(causes)}"


def _run(
    app: App, start: Callable[[Conversation], int], seconds: float, least_steps: int = 1
) -> list[ev.Event]:
    """The events of a run of the plain team or the user's agent, in a conversation that is not kept.

    A run that answers in too few steps is repeated, since many faults show only in a request with a history.
    """
    chat, events = app.create(LOCAL, Options(team="" if app.registry.blueprint else "assistant")), []
    try:
        with _deadline(seconds, chat.stop):
            for _ in range(least_steps):
                for event in chat.follow(start(chat)):
                    events.append(event)
                    if isinstance(event, ev.StepStarted) and event.number > MOST_STEPS:
                        chat.stop()
                    elif isinstance(event, ev.Status) and sys.stderr.isatty():
                        print(f"\x1b[K{inert(event.text)[:78]}", end="\r", file=sys.stderr, flush=True)
                if event.type != "answer" or sum(one.type == "step_ended" for one in events) >= least_steps:
                    break
    finally:
        app.delete(chat.id)
    return events


@contextmanager
def _deadline(seconds: float, stop: Callable[[], None]) -> Iterator[None]:
    timer = threading.Timer(seconds, stop)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
