"""What the page says of the model, the team and the sandbox in force."""

from html import escape

from stepglass.core.options import Options
from stepglass.models.choose import is_embedded, offered, problem
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.visitor import Visitor

SANDBOXES = {"landlock": "Landlock", "seatbelt": "Seatbelt", "monty": "Monty", "off": "off"}
INTRODUCTION = "Ask a question or attach a file. The agent answers by writing Python, and you see every step."
NO_COOKIE = (
    "This browser keeps no cookie for the app here, and a chat needs one. "
    '<a href="./" target="_blank" rel="noopener"><b><u>Open Stepglass in its own tab</u></b></a>, '
    "or allow its cookies."
)


def header(policy: AccessPolicy, visitor: Visitor, options: Options) -> str:
    app = policy.app
    model = app.model_policy.given or options.model or app.model_policy.default
    paid = " · your key" if policy.access(visitor, model).own else ""
    if not paid and model not in app.model_policy.listed:
        paid = " · needs your key"
    mode, reason = app.sandboxes.mode, escape(app.sandboxes.reason)
    return (
        f'<span class="sg-chip model" title="{escape(model)}">'
        f"{escape(model.rpartition('/')[2] if is_embedded(model) else model)}{paid}</span>"
        f'<span class="sg-chip {mode}" title="{reason}">Sandbox: {SANDBOXES[mode]}</span>'
    )


def welcome(policy: AccessPolicy, visitor: Visitor, options: Options) -> str:
    app = policy.app
    model, team = options.model or app.model_policy.default, app.registry.team(options.team)
    examples = "".join(f'<button data-do="example">{escape(task)}</button>' for task in team.examples)
    notes = ["" if visitor.owners else NO_COOKIE, _model_note(policy, visitor, model)]
    if app.sandboxes.mode in ("monty", "off"):
        notes.append(escape(app.sandboxes.reason))
    return (
        "<h1>What shall we work out?</h1>"
        f"<p>{escape(team.description) if app.registry.blueprint else INTRODUCTION}</p>"
        f'<div class="examples">{examples}</div>'
        + "".join(f'<div class="sg-advice">{note}</div>' for note in notes if note)
    )


def _model_note(policy: AccessPolicy, visitor: Visitor, model: str) -> str:
    model_policy = policy.app.model_policy
    if model_policy.given:
        return ""
    if not is_embedded(model) or problem(model_policy.owners(model)):
        brought = policy.access(visitor, model).own or model not in model_policy.listed
        return "" if brought else escape(problem(model_policy.owners(model)))
    note = f"The embedded model <b>{escape(model.removeprefix('local/'))}</b> is in use. "
    if not policy.app.settings.model:
        note += "It is small, and best in English. "
    note += "For a stronger one, choose a model below and enter a key under Settings"
    if not visitor.is_host:
        return note + "."
    at_hand = (id for id in offered() if id in model_policy.listed)
    buttons = "".join(
        f'<button data-do="model" data-model="{escape(id)}">Use {escape(id)}</button>' for id in at_hand
    )
    return (
        f"{note}, or set <code>STEPGLASS_MODEL</code>.{buttons and f'<div>A key was found: {buttons}</div>'}"
    )
