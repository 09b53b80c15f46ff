"""Times visit_webpage against smolagents' tool, and read_file against pandas.

python -m benchmarks.documents [FOLDER_OF_HTML_PAGES]
"""

import argparse
import csv
import io
import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import openpyxl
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
from tests.stepglass.sandbox.driver import Driver
from tests.stepglass_tools.website import Reply, Site

ROUNDS = 5
WORDS = ["river", "the", "market", "of", "northern", "trade", "and", "century", "harbour", "with"]


def timed(function: Callable[[str], Any], argument: str) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(argument)
    return time.perf_counter() - start, result


def cpu_used() -> float:
    """By this process and all below it, ended or not."""
    time.sleep(0.3)  # They are ended in the background.
    below = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(child.cpu_times()[:4]) for child in below)


def costs(function: Callable[[str], Any], argument: str, rounds: int) -> tuple[float, float]:
    """Seconds on the clock and of CPU. Other work on the machine changes the second far less."""
    function(argument)
    start = cpu_used()
    seconds = []
    for _ in range(rounds):
        seconds.append(timed(function, argument)[0])
        time.sleep(0.03)  # A model writes between steps, and meanwhile the next process gets ready.
    return statistics.median(seconds), (cpu_used() - start) / rounds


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


def mixed_row(pick: random.Random, number: int) -> list[Any]:
    day = date(2020, 1, 1) + timedelta(pick.randrange(2000))
    amount = pick.randrange(10**7) / 100
    return [number, f"Firm {pick.randrange(10**6)}", pick.choice(WORDS), amount, day, number % 90]


def number_row(pick: random.Random, number: int) -> list[Any]:
    return [number, *(round(pick.gauss(50, 20), 4) for _ in range(9))]


def text_row(pick: random.Random, number: int) -> list[Any]:
    comment = ", ".join(" ".join(pick.choices(WORDS, k=5)) for _ in range(2))
    moment = datetime(2020, 1, 1) + timedelta(seconds=pick.randrange(10**8))
    return [f"{pick.choice(['Zoë', 'Ann', 'José'])} Lee", comment, moment, number % 90 or None]


SHAPES = {"mixed": mixed_row, "numbers": number_row, "quoted text": text_row}


def write_sheet(path: Path, shape: str, megabytes: int) -> tuple[int, int]:
    """Gives the table's shape. A CSV repeats 10,000 rows up to about that size."""
    pick = random.Random(shape)
    rows = [SHAPES[shape](pick, number) for number in range(10_000)]
    names = [f"field {letter}" for letter in "abcdefghij"[: len(rows[0])]]
    if path.suffix == ".csv":
        csv.writer(block := io.StringIO()).writerows(rows)
        lines = block.getvalue().encode().splitlines(keepends=True)
        count = megabytes * 10**6 * len(lines) // sum(map(len, lines))
        body = itertools.islice(itertools.cycle(lines), count)
        path.write_bytes(b"".join([",".join(names).encode(), b"\r\n", *body]))
        return count, len(names)
    book = openpyxl.Workbook()
    for row in [names, *rows, *rows]:
        book.active.append(row)
    book.save(path)
    return 2 * len(rows), len(names)


def time_sheets(box: Driver) -> None:
    """Both as a step of the agent's code, so with the table's way to the worker."""
    box.tools["read_file"] = read_file
    box.do("import pandas as pd")
    print("\n| File | MB | pandas, ms | read_file, ms | Ratio | pandas, CPU ms | read_file, CPU ms | Ratio |")
    print("|---" * 8 + "|")
    files = [("csv", shape, megabytes) for shape in SHAPES for megabytes in (1, 10, 100)]
    for suffix, shape, megabytes in [*files, ("xlsx", "mixed", 1)]:
        name = f"table.{suffix}"
        size = write_sheet(box.folder / name, shape, megabytes)
        readers = (
            f"pd.read_{'csv' if suffix == 'csv' else 'excel'}({name!r})",
            f"read_file({name!r}).tables[0]",
        )
        rounds = max(ROUNDS, 30 // megabytes) if suffix == "csv" else 2
        measured = (costs(box.do, f"assert {reader}.shape == {size}", rounds) for reader in readers)
        pairs = zip(*measured, strict=True)
        figures = " | ".join(
            f"{base * 1000:.0f} | {own * 1000:.0f} | {own / base:.1f}" for base, own in pairs
        )
        print(f"| {suffix}, {shape} | {megabytes} | {figures} |")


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
            host.preload()  # as the app does
            box = Driver(host, Path(name))
            folder = WorkFolder(box.folder)
            with using(ToolContext(folder, options, Stop(), lambda _: None, host.isolate, lambda *_: "")):
                compare_pages(pages)
                time_sheets(box)
            box.sandbox.close()
    finally:
        host.close()


if __name__ == "__main__":
    main()
