"""A run's report and files. They are made for the visitor who asks, and never enter Gradio's cache."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import Response

from stepglass.core.errors import Refused
from stepglass.web.evaluate.runs import Evaluations
from stepglass.web.http.downloads import INERT, STANDALONE

Name = Literal["report.html", "results.jsonl", "gaia-submission.jsonl"]


def evaluation_routes(evaluations: Evaluations) -> APIRouter:
    router = APIRouter(prefix="/stepglass/evaluations", include_in_schema=False)

    @router.get("/{id}/{name}")
    def download(id: str, name: Name, request: Request) -> Response:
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
