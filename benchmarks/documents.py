"""Times visit_webpage against smolagents' tool, and read_file against pandas.

python -m benchmarks.documents [FOLDER_OF_HTML_PAGES]
"""

import argparse
import csv
import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
import psutil
from smolagents import VisitWebpageTool

from stepglass.core.limits import Limits
from stepglass.sandbox.manager import SandboxManager
from stepglass_tools.base.context import ToolContext, using
from stepglass_tools.base.folder import WorkFolder
from stepglass_tools.base.options import ToolOptions
from stepglass_tools.base.stop import Stop
from stepglass_tools.builtin.read_file import read_file
from stepglass_tools.builtin.visit_webpage import visit_webpage
from tests.stepglass_tools.website import Reply, Site

ROUNDS = 5
WORDS = ["river", "the", "market", "of", "northern", "trade", "and", "century", "harbour", "with"]


def timed(function: Callable[[str], Any], argument: str) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(argument)
    return time.perf_counter() - start, result


def cpu_used() -> float:
    """By this process, and by the confined ones that have ended."""
    time.sleep(0.2)  # They are ended in the background.
    ended = (child.cpu_times() for child in psutil.Process().children())
    return time.process_time() + sum(times.children_user + times.children_system for times in ended)


def costs(function: Callable[[str], Any], argument: str) -> tuple[float, float]:
    """Seconds on the clock and of CPU. Other work on the machine changes the second far less."""
    start = cpu_used()
    seconds = [timed(function, argument)[0] for _ in range(ROUNDS)]
    return statistics.median(seconds), (cpu_used() - start) / ROUNDS


def generated_page(sections: int) -> bytes:
    """A menu, prose with links and footnotes, and a table in each fourth section."""
    pick = random.Random(sections)

    def link() -> str:
        return f'<a href="/wiki/{pick.randrange(9999)}">{" ".join(pick.choices(WORDS, k=2))}</a>'

    def sentence() -> str:
        return f'{" ".join(pick.choices(WORDS, k=12))} {link()}.<sup><a href="#n">[1]</a></sup> '

    parts = ['<html lang="en"><title>Towns</title><nav>', *(link() for _ in range(50)), "</nav><main>"]
    for number in range(sections):
        parts += [f"<h2>Part {number}</h2><p>", *(sentence() for _ in range(20)), "</p>"]
        if number % 4 == 0:
            lines = (f"<tr><td>{link()}</td><td>{pick.randrange(10**7):,}</td></tr>" for _ in range(30))
            parts += ["<table><tr><th>Town</th><th>People</th></tr>", *lines, "</table>"]
    return "".join(parts).encode()


def compare_pages(pages: dict[str, bytes]) -> None:
    stock = VisitWebpageTool()
    visits = itertools.count()
    print(
        "| Page | KB | Tables | smolagents, ms | Stepglass, ms | Times as fast |\n|---|---|---|---|---|---|"
    )
    with Site() as site:
        for name, content in pages.items():
            site.pages["/page"] = Reply(content, headers={"content-type": "text/html; charset=utf-8"})
            theirs, ours = [], []
            for _ in range(ROUNDS + 1):
                url = f"{site.url}/page?visit={next(visits)}"  # a new address, so that no cache answers
                seconds, markdown = timed(stock, url)
                if markdown.startswith(("Error", "An unexpected", "The request")):
                    raise SystemExit(f"smolagents failed on {name}: {markdown}")
                theirs.append(seconds)
                seconds, document = timed(visit_webpage, url)
                if not document.text or document.known_tables is None:
                    raise SystemExit(f"Stepglass did not read all of {name}.")
                ours.append(seconds)
            slow, fast = statistics.median(theirs[1:]), statistics.median(ours[1:])  # The first warms up.
            figures = f"{slow * 1000:.0f} | {fast * 1000:.0f} | {slow / fast:.1f}"
            print(f"| {name} | {len(content) // 1000} | {len(document.tables)} | {figures} |")


def write_sheet(path: Path, count: int) -> None:
    pick = random.Random(count)
    rows: list[list[Any]] = [["order", "customer", "item", "amount", "day", "pieces"]]
    for number in range(count):
        day = date(2020, 1, 1) + timedelta(pick.randrange(2000))
        amount = pick.randrange(10**7) / 100
        rows.append([number, f"Firm {pick.randrange(10**6)}", pick.choice(WORDS), amount, day, number % 90])
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def time_sheets(folder: Path) -> None:
    print(
        "\n| File | Rows | MB | pandas, s | read_file, s | Ratio | pandas, CPU s | read_file, CPU s | Ratio |"
    )
    print("|---" * 9 + "|")
    for suffix, count in (("csv", 20_000), ("csv", 200_000), ("csv", 2_000_000), ("xlsx", 20_000)):
        path = folder / f"{count}.{suffix}"
        write_sheet(path, count)
        stock = pd.read_csv if suffix == "csv" else partial(pd.read_excel, engine="openpyxl")
        if (shape := read_file(path.name).tables[0].shape) != (count, 6):
            raise SystemExit(f"{path.name} was read as {shape}.")
        pairs = zip(costs(stock, str(path)), costs(read_file, path.name), strict=True)
        figures = " | ".join(f"{base:.3f} | {own:.3f} | {own / base:.1f}" for base, own in pairs)
        print(f"| {suffix} | {count:,} | {path.stat().st_size / 1e6:.0f} | {figures} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="?", type=Path, help="a folder of UTF-8 .html files")
    source = parser.parse_args().pages
    if source:
        pages = {path.stem: path.read_bytes() for path in sorted(source.glob("*.html"))}
    else:
        pages = {f"{sections} sections": generated_page(sections) for sections in (4, 40, 400)}
    if not pages:
        parser.error(f"{source} has no .html files")
    host = SandboxManager(Limits(), public=False)
    options = ToolOptions(allow_hosts="127.0.0.1")
    try:
        with tempfile.TemporaryDirectory() as name:
            folder = WorkFolder(Path(name))
            with using(ToolContext(folder, options, Stop(), lambda _: None, host.isolate, lambda *_: "")):
                compare_pages(pages)
                time_sheets(folder.root)
    finally:
        host.close()


if __name__ == "__main__":
    main()
