"""The scripts and styles of the timeline, which the page and the self-contained HTML files share."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

# For a file that stands alone. Frames inherit it, so it must let their scripts run.
STANDALONE_POLICY = (
    "default-src 'none'; img-src data: blob:; media-src data:; font-src data:; connect-src data:; "
    "worker-src blob:; style-src 'unsafe-inline'; script-src 'unsafe-inline' 'unsafe-eval'"
)


def asset(name: str) -> str:
    return (Path(__file__).parent / "static" / name).read_text("utf-8")


def plotly_script() -> Path:
    """The copy inside Plotly's package, which fits the charts that it makes."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"


def plotly_for(frames: Iterable[tuple[str, bytes]]) -> str:
    """Plotly's script as an element, if a frame of those kinds and contents needs it: it has 5 MB."""
    if not any(
        kind == "plotly" or (kind == "html" and b"//cdn.plot.ly/" in content) for kind, content in frames
    ):
        return ""
    return f'<script type="text/plain" id="plotly">{plotly_script().read_text("utf-8")}</script>'
