"""The data of a chart in a Word or PowerPoint file. Charts of all kinds keep it alike."""

import re
from datetime import datetime, timedelta
from typing import Any

from stepglass_tools.formats.limits import check_extent
from stepglass_tools.formats.sheets.extras import meaning_of, shown_as
from stepglass_tools.formats.tables.cells import Cell, Row, as_text


def chart_rows(chart: Any) -> list[Row]:
    """A row for each category and a column for each series; or a row for each point, if their x differ."""
    is_1904 = any(mark.get("val", "1") in ("1", "true") for mark in chart.iter("{*}date1904"))
    epoch = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
    series = []
    for number, one in enumerate(chart.iter("{*}ser"), 1):
        name = " ".join(text.text or "" for text in one.iterfind("{*}tx//{*}v")) or f"Series {number}"
        x, y, size = (
            _points(one, tags, epoch) for tags in (("cat", "xVal"), ("val", "yVal"), ("bubbleSize",))
        )
        series.append((name, x, y, size))
    is_scatter = chart.find(".//{*}xVal") is not None
    axis = "X" if is_scatter else "Category"
    axes = [x for _, x, _, _ in series if x]
    has_sizes = any(size for *_, size in series)
    if has_sizes or any(x != axes[0] for x in axes):
        head = [axis, "Y" if is_scatter else "Value", "Series", "Size"][: 4 if has_sizes else 3]
        points = (
            [x.get(n, ""), y[n], name, size.get(n, "")] for name, x, y, size in series for n in sorted(y)
        )
        return [head, *(point[: len(head)] for point in points)]
    labels = axes[0] if axes else {}
    places = sorted({*labels, *(n for _, _, y, _ in series for n in y)})
    check_extent(len(places), len(series))
    body = ([labels.get(n, n + 1), *(y.get(n, "") for _, _, y, _ in series)] for n in places)
    return [[axis, *(name for name, *_ in series)], *body]


def _points(series: Any, tags: tuple[str, ...], epoch: datetime) -> dict[int, Cell]:
    source = next(series.iterchildren(*(f"{{*}}{tag}" for tag in tags)), None)
    if source is None:
        return {}
    code = source.findtext(".//{*}formatCode")
    is_numbers = source.find(".//{*}numCache") is not None or source.find("{*}numLit") is not None
    levels = [
        {int(point.get("idx", 0)): point.findtext("{*}v") or "" for point in level.iter("{*}pt")}
        for level in source.findall(".//{*}lvl") or [source]
    ]
    points: dict[int, Cell] = {
        n: _number(text, code or "", epoch) if is_numbers else text for n, text in levels[0].items()
    }
    for level in levels[1:]:  # A group is named at its first category only.
        group = ""
        for n in sorted(points):
            group = level.get(n, group)
            points[n] = f"{group} {as_text(points[n])}".strip()
    return points


def _number(text: str, code: str, epoch: datetime) -> Cell:
    try:
        number = float(text)
        if re.search("(?i)yy|mmm|d.?m|m.?d", re.sub(r'"[^"]*"|\[[^]]*\]|\\', "", code)):
            return epoch + timedelta(number)
    except (ValueError, OverflowError):  # such as #N/A
        return text
    return shown_as(number, meaning) if (meaning := meaning_of(code)) else number
