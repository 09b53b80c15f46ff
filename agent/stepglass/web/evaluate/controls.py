"""The Evaluate tab's components, and the plan that they make."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from stepglass.core.errors import Refused
from stepglass.evaluation.plan import MOST_REPEATS, USUAL_DOLLARS, USUAL_SECONDS, Plan
from stepglass.runtime.app import App
from stepglass.web.evaluate.runs import OWN
from stepglass.web.http.choices import teams

REPAIRS = Path(__file__).with_name("repairs.js").read_text("utf-8")
SOURCES = [
    ("The practice set", "practice"),
    ("Agents Course, Unit 4", "course"),
    ("GAIA, validation", "gaia"),
    ("GAIA, test", "gaia test"),
    ("Your own", OWN),
]


def _limits() -> list[Any]:
    with gr.Row():
        return [
            gr.Number(1, label="Repeats", precision=0, min_width=145),
            gr.Number(USUAL_SECONDS, label="Seconds a question", min_width=145),
            # Text, since an empty Number shows 0.
            gr.Textbox(
                label="Dollars for the run", placeholder=str(USUAL_DOLLARS), max_lines=1, min_width=145
            ),
            gr.Textbox(label="Tokens for the run", placeholder="No limit", max_lines=1, min_width=145),
        ]


class NewRun:
    def __init__(self, app: App) -> None:
        with gr.Row():
            self.source = gr.Dropdown(SOURCES, label="Questions", filterable=False, scale=3)
            levels: list[Any] = [("All", ""), "1", "2", "3"]
            self.level = gr.Dropdown(levels, label="Level", filterable=False, min_width=115)
            self.model = gr.Dropdown(
                label="Model", allow_custom_value=True, interactive=not app.model_policy.given, scale=3
            )
            named = [(label, name) for name, label in teams(app).items()]
            self.team = gr.Dropdown(named, label="Team", filterable=False, visible=len(named) > 1, scale=2)
        with gr.Accordion("Limits and files", open=False, elem_id="new-run") as self.more:
            self.limits = _limits()
            self.files = gr.File(label="Your questions, and attachments", file_count="multiple", height=150)
            self.skip = gr.Checkbox(label="Leave questions whose attachment is missing for later")
        self.start = gr.Button("Start a run", variant="primary", size="md")


class OpenRun:
    def __init__(self) -> None:
        # Any value passes, since Gradio forgets a visitor's choices when the server restarts.
        self.run = gr.Dropdown(label="Your runs", allow_custom_value=True)
        self.other = gr.Dropdown(label="Compare with", allow_custom_value=True)
        with gr.Row():
            self.stop = gr.Button("Halt the run", variant="stop", size="md", visible=False)
            self.resume, self.again, self.delete = (
                gr.Button(label, size="md", visible=False)
                for label in ("Resume", "Run again", "Delete the run")
            )
        with gr.Accordion(
            "Change this run's limits", open=False, visible=False, elem_id="old-run"
        ) as self.more:
            self.limits = _limits()
            self.limited = gr.Textbox(visible=False)  # the run that they were filled from, and count for
            self.files = gr.File(label="Attachments that it lacks", file_count="multiple", height=150)
        with gr.Accordion("Submit to the course", open=False, visible=False) as self.course:
            with gr.Row():
                self.username = gr.Textbox(label="Hugging Face username", max_lines=1)
                self.space = gr.Textbox(
                    label="The Space with your code", placeholder="OWNER/NAME", max_lines=1
                )
            self.check = gr.Button("Review the answers", size="md")
            self.review = gr.HTML("", elem_id="submission", js_on_load="", apply_default_css=False)
            self.send = gr.Button("Send these to the public leaderboard", variant="primary", visible=False)
        self.panel = gr.HTML("", elem_id="evaluation", js_on_load=REPAIRS, apply_default_css=False)


def plan_of(source: str, level: str, skip: bool) -> Plan:
    return Plan(
        source="gaia" if source == "gaia test" else source,
        split="test" if source == "gaia test" else "validation",
        level=level or "",
        skip_missing=skip,
    )


def limits_of(plan: Plan) -> list[Any]:
    dollars = f"{plan.max_cost:.12g}" if plan.max_cost else ""
    return [plan.repeat, plan.time_limit, dollars, str(plan.max_tokens or "")]


def with_limits(plan: Plan, repeat: Any, seconds: Any, dollars: str, tokens: str) -> Plan:
    return replace(
        plan,
        repeat=int(_number("Repeats", repeat, MOST_REPEATS) or 1),
        time_limit=_number("Seconds", seconds, 1e6) or USUAL_SECONDS,
        max_cost=_number("Dollars", dollars),
        max_tokens=int(_number("Tokens", tokens) or 0) or None,
    )


def _number(name: str, typed: Any, most: float = 1e12) -> float | None:
    if typed is None or not (text := str(typed).strip().removeprefix("$")):
        return None
    try:
        if 0 < (number := float(text)) <= most:
            return number
    except ValueError:
        pass
    raise Refused(f"{name} must be a plain number above 0 and at most {most:,.0f}, not {text[:30]}.")
