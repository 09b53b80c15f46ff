"""The Evaluate tab. What it needs beyond its controls is imported when it is first used."""

from typing import Any

import gradio as gr

from stepglass.core.errors import Refused
from stepglass.core.options import Options
from stepglass.evaluation.plan import Plan
from stepglass.web.evaluate.controls import NewRun, OpenRun, limits_of, plan_of, with_limits
from stepglass.web.evaluate.runs import OWN, Evaluations
from stepglass.web.http.api import refusing, visitor_of
from stepglass.web.http.choices import Choices, models

PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "concurrency_limit": None}
# By default Gradio drops an event while the last is under way.
LATEST: dict[str, Any] = PRIVATE | {"trigger_mode": "always_last"}
CONFIRM = "(id) => id && confirm('Delete this run and its conversations?') ? id : null"
OR_THE_CHATS = "(model) => model || document.querySelector('#choices [name=model]')?.value"


class Evaluate:
    def __init__(self, evaluations: Evaluations) -> None:
        self._runs = evaluations
        with gr.Tab("Evaluate", elem_id="evaluate") as tab:
            new, old, timer = NewRun(evaluations.policy.app), OpenRun(), gr.Timer(1, active=False)
        waiting: dict[str, Any] = PRIVATE | {"show_progress": "full", "show_progress_on": old.panel}
        agents = [new.model, new.team]
        form = [new.source, new.level, new.skip, new.files, *agents, *new.limits]
        changes = [
            new.start.click(self._started, form, [old.run, new.files], **waiting),
            old.again.click(self._repeated, [old.run, *agents], old.run, **waiting),
            old.resume.click(
                self._resumed, [old.run, old.limited, old.files, *old.limits], old.files, **waiting
            ),
            old.delete.click(self._deleted, old.run, js=CONFIRM, **waiting),
        ]
        old.stop.click(self._stopped, old.run, **waiting)
        tab.select(self._offered, new.model, new.model, js=OR_THE_CHATS, **PRIVATE)
        new.source.input(_opened_for_files, new.source, new.more, **PRIVATE)
        picked = [old.run, old.other]
        live = [old.panel, timer, old.stop, old.resume, old.again, old.delete, old.more, old.course]
        filled = [*picked, old.username, old.review, old.send, old.limited, *old.limits, *live]
        gr.on([old.run.input, old.other.input, tab.select], self._opened, picked, filled, **LATEST)
        for change in changes:
            change.success(self._opened, picked, filled, **LATEST)
        timer.tick(self._ticked, picked, [old.run, *live], **PRIVATE)
        reviewed, who = gr.State(), [old.run, old.username, old.space]
        old.check.click(self._checked, who, [reviewed, old.review, old.send], **waiting)
        sent = old.send.click(self._sent, [reviewed, *who], [reviewed, old.review, old.send], **waiting)
        sent.success(self._shown, picked, live, **PRIVATE)

    def _offered(self, request: gr.Request, model: str | None) -> Any:
        offered = models(self._runs.policy.app, visitor_of(request))
        return gr.update(choices=offered, value=model or offered[0])

    def _options(self, request: gr.Request, model: str | None, team: str) -> Options:
        chosen = Choices(model=(model or "")[:200], team=team)
        return chosen.for_new_chat(self._runs.policy.app, visitor_of(request))

    @refusing
    def _started(
        self,
        request: gr.Request,
        source: str,
        level: str,
        skip: bool,
        names: list[str] | None,
        model: str | None,
        team: str,
        *limits: Any,
    ) -> tuple[str, None]:
        visitor, plan = visitor_of(request), with_limits(plan_of(source, level, skip), *limits)
        with self._runs.policy.uploads.taking(names or [], visitor) as files:
            return self._runs.start(visitor, plan, self._options(request, model, team), files), None

    @refusing
    def _repeated(self, request: gr.Request, id: str, model: str | None, team: str) -> str:
        return self._runs.again(visitor_of(request), id, self._options(request, model, team))

    @refusing
    def _resumed(
        self, request: gr.Request, id: str, limited: str, names: list[str] | None, *limits: Any
    ) -> None:
        visitor = visitor_of(request)
        plan = self._runs.order(self._runs.folder(visitor, id)).plan
        with self._runs.policy.uploads.taking(names or [], visitor) as files:
            self._runs.resume(visitor, id, with_limits(plan, *limits) if limited == id else plan, files)

    @refusing
    def _stopped(self, request: gr.Request, id: str) -> None:
        if run := self._runs.running.get(self._runs.folder(visitor_of(request), id)):
            run.stop()

    @refusing
    def _deleted(self, request: gr.Request, id: str | None) -> None:
        if id:
            self._runs.delete(visitor_of(request), id)

    def _labels(self, request: gr.Request) -> dict[str, str]:
        return {folder.name: self._runs.label(folder) for folder in self._runs.folders(visitor_of(request))}

    @refusing
    def _opened(self, request: gr.Request, id: str | None, other: str | None) -> list[Any]:
        visitor, labels = visitor_of(request), self._labels(request)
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
            id,
            *limits_of(self._runs.order(self._runs.folder(visitor, id)).plan if id else Plan("")),
            *self._shown(request, id, other),
        ]

    @refusing
    def _ticked(self, request: gr.Request, id: str | None, other: str | None) -> list[Any]:
        """A run's label gains its score when it ends."""
        shown = self._shown(request, id, other)
        if not id or self._runs.folder(visitor_of(request), id) in self._runs.running:
            return [gr.skip(), *shown]
        return [gr.update(choices=[(label, key) for key, label in self._labels(request).items()]), *shown]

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
        shown = (
            gr.update(visible=visible) for visible in (going, idle, idle, idle, idle, idle and of_course)
        )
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


def _opened_for_files(source: str) -> Any:
    return gr.update(open=True) if source == OWN else gr.skip()
