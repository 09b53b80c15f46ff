"""The Evaluate tab. What it needs beyond its controls is imported when it is first used."""

from typing import Any

import gradio as gr

from stepglass.core.errors import Refused
from stepglass.evaluation.plan import MOST_REPEATS, USUAL_DOLLARS, USUAL_SECONDS, Plan
from stepglass.web.evaluate.runs import OWN, Evaluations
from stepglass.web.http.api import refusing, visitor_of
from stepglass.web.page.choices import Choices
from stepglass.web.page.event_options import PRIVATE, bare_html

SOURCES = [
    ("The practice set", "practice"),
    ("Agents Course, Unit 4", "course"),
    ("GAIA, validation", "gaia"),
    ("GAIA, test", "gaia test"),
    ("Your own, from the files below", OWN),
]
LEVELS = [("All", ""), "1", "2", "3"]
CONFIRM = "(id) => id && confirm('Delete this run and its conversations?') ? id : null"


class Evaluate:
    def __init__(self, evaluations: Evaluations, choices: Choices) -> None:
        self._runs, self._choices = evaluations, choices
        with gr.Tab("Evaluate", elem_id="evaluate") as tab:
            self._layout()
        start, resume = [*self._form, *choices.inputs], [self._run, *self._form]
        waiting: dict[str, Any] = PRIVATE | {"show_progress": "minimal", "show_progress_on": self._panel}
        changes = [
            self._start.click(self._started, start, [self._run, self._files], **waiting),
            self._resume.click(self._resumed, resume, self._files, **waiting),
            self._delete.click(self._deleted, self._run, js=CONFIRM, **PRIVATE),
        ]
        self._stop.click(self._stopped, self._run, **PRIVATE)
        picked = [self._run, self._other]
        live = [self._panel, self._timer, self._stop, self._resume, self._delete, self._course]
        opened = self._opened, picked, [*picked, self._username, self._review, self._send, *live]
        gr.on([self._run.input, self._other.input, tab.select], *opened, **PRIVATE)
        for change in changes:
            change.success(*opened, **PRIVATE)
        self._timer.tick(self._shown, picked, live, **PRIVATE)
        reviewed = gr.State()
        who = [self._run, self._username, self._space]
        self._check.click(self._checked, who, [reviewed, self._review, self._send], **PRIVATE)
        self._send.click(self._sent, [reviewed, *who], [reviewed, self._review, self._send], **PRIVATE)

    def _layout(self) -> None:
        with gr.Row():
            about = "They go to the model and team under Settings in the workbench."
            source = gr.Dropdown(SOURCES, label="Questions", info=about, filterable=False, scale=3)
            level = gr.Dropdown(LEVELS, label="Level", info="Which to ask.", filterable=False, min_width=110)  # type: ignore[arg-type]
            repeat = gr.Number(1, label="Repeats", info="The majority wins.", precision=0, min_width=110)
        with gr.Accordion("Limits and files", open=False):
            with gr.Row():
                seconds = gr.Number(USUAL_SECONDS, label="Seconds for a question")
                # Text, since an empty Number shows 0.
                dollars = gr.Textbox(label="Dollars for the run", placeholder=str(USUAL_DOLLARS), max_lines=1)
                tokens = gr.Textbox(label="Tokens for the run", placeholder="No limit", max_lines=1)
            self._files = gr.File(
                label="Your metadata.jsonl or .csv with its attachments, or those that the course lacks",
                file_count="multiple",
                height=150,
            )
            skip = gr.Checkbox(label="Leave questions whose attachment is missing for later")
        self._form = [source, level, repeat, seconds, dollars, tokens, skip, self._files]
        with gr.Row():
            self._start = gr.Button("Start a run", variant="primary", size="md")
            self._stop = gr.Button("Halt the run", variant="stop", size="md", visible=False)
            self._resume = gr.Button("Resume", size="md", visible=False)
            self._delete = gr.Button("Delete the run", size="md", visible=False)
        with gr.Row():
            # Any value passes, since Gradio forgets a visitor's choices when the server restarts.
            self._run = gr.Dropdown(label="Your runs", allow_custom_value=True)
            self._other = gr.Dropdown(label="Compare with", allow_custom_value=True)
        with gr.Accordion("Submit to the course", open=False, visible=False) as self._course:
            with gr.Row():
                self._username = gr.Textbox(label="Hugging Face username", max_lines=1)
                self._space = gr.Textbox(
                    label="The Space with your code", placeholder="OWNER/NAME", max_lines=1
                )
            self._check = gr.Button("Review the answers", size="md")
            self._review = bare_html("submission")
            self._send = gr.Button("Send these to the public leaderboard", variant="primary", visible=False)
        self._panel = bare_html("evaluation")
        self._timer = gr.Timer(1, active=False)

    @refusing
    def _started(self, request: gr.Request, *given: Any) -> tuple[str, None]:
        visitor, (*form, names), chosen = (
            visitor_of(request),
            given[: len(self._form)],
            given[len(self._form) :],
        )
        with self._runs.policy.uploads.taking(names or [], visitor) as files:
            return self._runs.start(visitor, _plan(*form), self._choices.options(*chosen), files), None

    @refusing
    def _resumed(self, request: gr.Request, id: str, *given: Any) -> None:
        visitor, (*form, names) = visitor_of(request), given
        with self._runs.policy.uploads.taking(names or [], visitor) as files:
            self._runs.resume(visitor, id, _plan(*form), files)

    @refusing
    def _stopped(self, request: gr.Request, id: str) -> None:
        if run := self._runs.running.get(self._runs.folder(visitor_of(request), id)):
            run.stop()

    @refusing
    def _deleted(self, request: gr.Request, id: str | None) -> None:
        if id:
            self._runs.delete(visitor_of(request), id)

    @refusing
    def _opened(self, request: gr.Request, id: str | None, other: str | None) -> list[Any]:
        visitor = visitor_of(request)
        labels = {folder.name: self._runs.order(folder).label for folder in self._runs.folders(visitor)}
        id = id if id in labels else next(iter(labels), None)
        other = other if other in labels and other != id else ""
        runs = [(label, key) for key, label in labels.items()]
        others = [("Nothing", ""), *(run for run in runs if run[1] != id)]
        return [
            gr.update(choices=runs, value=id),
            gr.update(choices=others, value=other),
            visitor.username or gr.skip(),
            "",
            gr.update(visible=False),
            *self._shown(request, id, other),
        ]

    @refusing
    def _shown(self, request: gr.Request, id: str | None, other: str | None) -> list[Any]:
        html, going, of_course = "", False, False
        if id:
            from stepglass.web.evaluate.view import of_run

            folder, against = (
                self._runs.folder(visitor_of(request), one) if one else None for one in (id, other)
            )
            assert folder
            going, of_course = folder in self._runs.running, self._runs.order(folder).plan.source == "course"
            html = of_run(self._runs, folder, against)
        idle = bool(id) and not going
        shown = (gr.update(visible=visible) for visible in (going, idle, idle, idle and of_course))
        return [html, gr.update(active=going), *shown]

    def _submission(self, request: gr.Request, id: str, username: str, space: str) -> tuple[Any, Any]:
        from stepglass.evaluation.report.submit import submission

        record = self._runs.record(self._runs.idle(visitor_of(request), id))
        return record, submission(record, username or "", space or "")

    @refusing
    def _checked(self, request: gr.Request, *who: str) -> list[Any]:
        from stepglass.web.evaluate.view import of_submission

        _, what = self._submission(request, *who)
        return [what, of_submission(what), gr.update(visible=True)]

    @refusing
    def _sent(self, request: gr.Request, reviewed: Any, *who: str) -> list[Any]:
        from stepglass.evaluation.report.submit import send
        from stepglass.web.evaluate.view import of_verdict

        record, what = self._submission(request, *who)
        if what != reviewed:
            raise Refused("Something has changed since you reviewed the answers. Review them again.")
        verdict = send(record, what, self._runs.policy.app.settings.course_url)
        return [None, of_verdict(verdict), gr.update(visible=False)]


def _plan(source: str, level: str, repeat: Any, seconds: Any, dollars: str, tokens: str, skip: bool) -> Plan:
    return Plan(
        source="gaia" if source == "gaia test" else source,
        split="test" if source == "gaia test" else "validation",
        level=level or "",
        skip_missing=skip,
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
