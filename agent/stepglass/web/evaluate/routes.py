"""What the Evaluate tab shows and does. What a route needs beyond its form is imported at its first use."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import Response

from stepglass.core.errors import Refused
from stepglass.web.access.visitor import Visitor
from stepglass.web.evaluate.forms import USUAL, Entrant, NewRun, RunForm, TypedLimits
from stepglass.web.evaluate.runs import Evaluations
from stepglass.web.http.attached import Upload, as_attached
from stepglass.web.http.choices import Choices, models, teams
from stepglass.web.http.downloads import INERT, STANDALONE
from stepglass.web.http.lanes import Lane, in_lane
from stepglass.web.http.routing import page_router

if TYPE_CHECKING:
    from stepglass.evaluation.report.submit import Submission

Name = Literal["report.html", "results.jsonl", "gaia-submission.jsonl"]


def evaluation_routes(evaluations: Evaluations) -> APIRouter:
    router = page_router()
    # Each has its own lane, so that a course that is slow to answer does not hold up the view.
    for part in (_showing, _running, _submitting):
        router.routes.extend(part(evaluations).routes)
    return router


def _showing(evaluations: Evaluations) -> APIRouter:
    router, lane, app = page_router(), Lane(), evaluations.policy.app

    @router.get("/evaluations")
    @in_lane(lane)
    def shown(request: Request, run: str = "", other: str = "") -> dict[str, Any]:
        """The whole tab. Without a run that is still there, it has the newest."""
        from stepglass.web.evaluate.view import of_run

        visitor = request.scope["visitor"]
        folders = {folder.name: folder for folder in evaluations.folders(visitor)}
        going = evaluations.running.copy()  # looked at once, so that the labels, buttons and panel agree
        run = run if run in folders else next(iter(folders), "")
        other = other if other in folders and other != run else ""
        tab = {
            "models": models(app, visitor),
            "any_model": not app.model_policy.given,
            "teams": teams(app),
            "usual": USUAL,
            "username": visitor.username or "",
            "runs": [(id, evaluations.label(folder, folder in going)) for id, folder in folders.items()],
            "going": [id for id, folder in folders.items() if folder in going],
            "run": run,
            "other": other,
        }
        if not (folder := folders.get(run)):
            return tab
        plan = evaluations.order(folder).plan
        html = of_run(evaluations, folder, going.get(folder), folders.get(other))
        return tab | {"limits": TypedLimits.of(plan), "of_course": plan.source == "course", "html": html}

    @router.get("/evaluations/{id}/{name}")
    def download(id: str, name: Name, request: Request) -> Response:
        """Made for the visitor who asks, so it never enters Gradio's cache."""
        from stepglass.evaluation.report.page import report
        from stepglass.evaluation.report.submit import gaia_file

        try:
            record = evaluations.record(evaluations.folder(request.scope["visitor"], id))
        except Refused as refusal:
            raise HTTPException(404, str(refusal)) from None
        if name == "report.html":
            page = report(record).encode(errors="replace")
            return Response(page, media_type="text/html", headers=STANDALONE)
        text = record.rows() if name == "results.jsonl" else gaia_file(record)
        headers = INERT | {"content-disposition": "attachment"}
        return Response(text, media_type="application/octet-stream", headers=headers)

    return router


def _running(evaluations: Evaluations) -> APIRouter:
    router, lane, policy = page_router(), Lane(), evaluations.policy

    @contextmanager
    def taking(uploads: Sequence[Upload], visitor: Visitor) -> Iterator[list[Path]]:
        if any("/" in upload.name for upload in uploads):
            raise Refused("A run takes files, not folders.")
        with (
            policy.uploads.taking([upload.path for upload in uploads], visitor, only_own=True) as paths,
            as_attached(uploads, paths) as files,
        ):
            yield files

    @router.post("/evaluations")
    @in_lane(lane)
    def start(request: Request, form: NewRun) -> str:
        visitor = request.scope["visitor"]
        with taking(form.files, visitor) as files:
            options = form.choices.for_new_chat(policy.app, visitor)
            return evaluations.start(visitor, form.plan(), options, files)

    @router.post("/evaluations/{id}/again")
    @in_lane(lane)
    def again(request: Request, id: str, choices: Choices) -> str:
        visitor = request.scope["visitor"]
        return evaluations.again(visitor, id, choices.for_new_chat(policy.app, visitor))

    @router.post("/evaluations/{id}/resume")
    @in_lane(lane)
    def resume(request: Request, id: str, form: RunForm) -> None:
        visitor = request.scope["visitor"]
        plan = evaluations.order(evaluations.folder(visitor, id)).plan
        with taking(form.files, visitor) as files:
            evaluations.resume(visitor, id, form.limits.applied_to(plan), files)

    @router.post("/evaluations/{id}/halt")
    def halt(request: Request, id: str) -> None:
        if run := evaluations.running.get(evaluations.folder(request.scope["visitor"], id)):
            run.stop()

    @router.delete("/evaluations/{id}")
    @in_lane(lane)
    def delete(request: Request, id: str) -> None:
        evaluations.delete(request.scope["visitor"], id)

    return router


def _submitting(evaluations: Evaluations) -> APIRouter:
    router, lane = page_router(), Lane()

    @router.post("/evaluations/{id}/review")
    @in_lane(lane)
    def review(request: Request, id: str, who: Entrant) -> dict[str, str]:
        from stepglass.evaluation.report.submit import submission
        from stepglass.web.evaluate.view import of_submission

        record = evaluations.record(evaluations.idle(request.scope["visitor"], id))
        what = submission(record, who.username, who.space)
        return {"html": of_submission(what), "digest": _digest(what)}

    @router.post("/evaluations/{id}/submit")
    @in_lane(lane)
    def submit(request: Request, id: str, who: Entrant) -> str:
        from stepglass.evaluation.report.submit import send, submission

        record = evaluations.record(evaluations.idle(request.scope["visitor"], id))
        what = submission(record, who.username, who.space)
        if _digest(what) != who.reviewed:
            raise Refused("Something has changed since you reviewed the answers. Review them again.")
        return send(record, what, evaluations.policy.app.settings.course_url)

    return router


def _digest(what: "Submission") -> str:
    return hashlib.sha256(ascii(what).encode()).hexdigest()
