"""The scripts and styles of the timeline, which the page and the self-contained HTML files share."""

from pathlib import Path


def asset(name: str) -> str:
    return (Path(__file__).parent / "static" / name).read_text("utf-8")
