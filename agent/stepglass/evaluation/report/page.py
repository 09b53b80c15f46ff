"""The report: one HTML file that needs nothing else. Its timelines are drawn when they are opened."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from stepglass.core import events as ev
from stepglass.evaluation.attempt import Attempt
from stepglass.evaluation.record import EvaluationRecord, explaining_files, replace_file
from stepglass.evaluation.report import summary
from stepglass.evaluation.report.submit import gaia_file
from stepglass.render.assets import STANDALONE_POLICY, asset, plotly_for
from stepglass.render.embedding import data_url
from stepglass.render.markup import Addresses
from stepglass.render.timeline import Timeline

HERE = Path(__file__).parent


def write_report(record: EvaluationRecord) -> Path:
    with explaining_files():
        replace_file(record.folder / "gaia-submission.jsonl", gaia_file(record))
        replace_file(record.folder / "report.html", report(record))
    return record.folder / "report.html"


def report(record: EvaluationRecord) -> str:
    media: dict[str, str] = {}
    contents: list[tuple[str, bytes]] = []

    def media_url(item: ev.Media) -> str:
        """A key into `media`, so that a picture is in the file once however often it is shown."""
        key = ""
        with suppress(FileNotFoundError):
            content = record.media(item).read_bytes()
            key = hashlib.sha256(content).hexdigest()[:16]
            media[key] = data_url(item, content)
            contents.append((item.kind, content))
        return f"data:,{key}"

    def patches(attempt: Attempt) -> list[Any]:
        drawn = Timeline(Addresses(media_url)).patches(record.trace(attempt))
        return [patch for patch in drawn if patch[0] != "fact"]

    results = record.results()
    script = asset("frames.js") + asset("timeline.js") + (HERE / "report.js").read_text("utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string((HERE / "report.html").read_text("utf-8")).render(
        title=summary.title(record),
        gated=record.manifest.source.startswith(("gaia", "course")),
        figures=summary.figures(record, results),
        breakdowns=summary.breakdowns(results),
        results=results,
        most_tokens=max([1, *(result.effort.tokens for result in results)]),
        summary=summary,
        patches=patches,
        media=media,
        style=asset("timeline.css") + (HERE / "report.css").read_text("utf-8"),
        script=script,
        policy=STANDALONE_POLICY,
        plotly=lambda: plotly_for(contents),
    )
