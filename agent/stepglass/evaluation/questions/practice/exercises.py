"""Twenty made-up questions in GAIA's manner. Each answer is computed from the data behind its file."""

import itertools
import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from importlib.resources import files as package_files
from typing import Any

import yaml

from stepglass.evaluation.questions.practice import files
from stepglass.evaluation.questions.question import Question
from stepglass.evaluation.scoring.form import written


@dataclass(frozen=True)
class Exercise:
    question: Question
    make: Callable[[], bytes]


def _ask(
    id: str, level: int, text: str, truth: Any, name: str = "", make: Callable[[], bytes] = bytes
) -> Exercise:
    return Exercise(
        Question(task_id=id, level=str(level), text=text, truth=written(truth), file_name=name), make
    )


def _dice(seed: int) -> Callable[[int, int], int]:
    """Only random() itself is promised to give the same numbers in every version of Python."""
    source = random.Random(seed)
    return lambda low, high: low + int(source.random() * (high - low + 1))


def exercises() -> list[Exercise]:
    return [*_sheets(), *_pages(), *_documents(), *_programs(), *_pictures(), *_recordings(), *_puzzles()]


def _sheets() -> Iterator[Exercise]:
    roll, kiosks = _dice(1), ["Harbour", "Museum", "Station", "Market", "Campus", "Zoo"]
    sales: list[Any] = [(kiosk, *(roll(20_000, 400_000) / 100 for _ in range(4))) for kiosk in kiosks]
    sheet = [["Kiosk sales in dollars, May"], [], ["Kiosk", "Soup", "Sandwiches", "Lemonade", "Cake"], *sales]
    text = (
        "The attached workbook has the sales of our kiosks. What were the total sales of food, not counting "
        "drinks? Give dollars with two decimals."
    )
    food = sum(soup + sandwiches + cake for _, soup, sandwiches, _, cake in sales)
    yield _ask("sheet-food", 1, text, f"{food:.2f}", "kiosks.xlsx", partial(files.workbook, {"May": sheet}))

    loans = [(f"L{n:03}", kiosks[roll(0, 5)], roll(1, 40)) for n in range(1, 121)]
    text = "The attached file lists bicycle loans. How many loans lasted more than 21 days?"
    make = partial(files.csv, [("loan", "stand", "days"), *loans])
    yield _ask("sheet-loans", 1, text, sum(days > 21 for *_, days in loans), "loans.csv", make)

    prices = {part: roll(3, 60) for part in ("bolt", "hinge", "latch", "pulley", "spring")}
    buyers = ["Adeyemi", "Brandt", "Castillo", "Dvorak", "Eriksen"]
    orders = [(buyers[roll(0, 4)], list(prices)[roll(0, 4)], roll(1, 30)) for _ in range(60)]
    spent = {buyer: sum(n * prices[part] for who, part, n in orders if who == buyer) for buyer in buyers}
    book: dict[str, Any] = {"Orders": [("Customer", "Part", "Quantity"), *orders]}
    book["Prices"] = [("Part", "Unit price"), *prices.items()]
    text = (
        "The attached workbook has orders on one sheet and prices on another. Which customer spent the most?"
    )
    best = max(spent, key=spent.__getitem__)
    yield _ask("sheet-orders", 2, text, best, "orders.xlsx", partial(files.workbook, book))


def _pages() -> Iterator[Exercise]:
    roll = _dice(2)
    names = ["Ardmore", "Belvue", "Corran", "Dunlin", "Eskdale", "Fenwick", "Garve", "Holm", "Islip"]
    towns = [(name, roll(4_000, 90_000), roll(12, 140)) for name in names]
    shown = [
        (name, f"{people:,}" if n % 4 else f"{people:,}[1]", area)
        for n, (name, people, area) in enumerate(towns)
    ]
    make = partial(files.page, "Towns of Velland", {"Census": [("Town", "Population", "Area (km²)"), *shown]})
    text = "According to the attached page, what is the total population of the towns of Velland?"
    yield _ask("page-population", 1, text, sum(people for _, people, _ in towns), "towns.html", make)
    text = "Which three towns on the attached page have the most people per km²? List the densest first."
    densest = [name for name, *_ in sorted(towns, key=lambda town: -town[1] / town[2])[:3]]
    yield _ask("page-density", 2, text, densest, "towns.html", make)

    words = itertools.product(["Winter", "Paper", "Salt", "Glass"], ["Roads", "Birds", "Hours", "Rooms"])
    records = [(roll(1994, 2016), " ".join(pair)) for pair in words]
    studio, live, header = sorted(records[:11]), sorted(records[11:]), ("Year", "Title")
    tables: dict[str, Any] = {"Live albums": [header, *live], "Studio albums": [header, *studio]}
    text = "By the attached page, how many studio albums came out from 2000 to 2009, both included?"
    count = sum(2000 <= year <= 2009 for year, _ in studio)
    yield _ask("page-albums", 2, text, count, "discography.html", partial(files.page, "Mira Tolvane", tables))


def _documents() -> Iterator[Exercise]:
    roll = _dice(3)
    grant, staff, boats = f"KT-{roll(1000, 9999)}", roll(11, 40), roll(3, 9)
    names = ["Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Rowan"]
    stations = [(name, roll(40, 300), roll(2, 38)) for name in names]
    thanks = [
        "Acknowledgements",
        f"The boats were paid for under grant KT-{roll(1000, 9999)}.",
        f"The work of R. Okafor was supported under grant {grant}.",
    ]
    pages: list[Any] = [
        (
            [
                "River Survey: Annual Report",
                f"This year {staff} volunteers in {boats} boats sampled the river.",
            ],
            [],
        ),
        (["Samples by station"], [("Station", "Samples", "Failed"), *stations]),
        (thanks, []),
    ]
    report = "survey.pdf", partial(files.pdf, pages)
    text = "In the attached report, under which grant number was the work of R. Okafor supported?"
    yield _ask("pdf-grant", 1, text, grant, *report)
    text = "In the attached report, which station had the highest share of failed samples?"
    yield _ask("pdf-station", 2, text, max(stations, key=lambda one: one[2] / one[1])[0], *report)
    text = "By the attached report, how many samples were taken per volunteer? Round to one decimal."
    yield _ask("pdf-volunteers", 3, text, f"{sum(one[1] for one in stations) / staff:.1f}", *report)


PROGRAMS = {
    "collatz": "def steps(n):\n    return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)\n\n\n"
    "print(max(range(1, 60), key=steps))\n",
    "ledger": "def add(amount, book=[]):\n    book.append(amount)\n    return sum(book)\n\n\n"
    "total = 0\nfor amount in range(3, 30, 4):\n    total += add(amount)\nprint(total)\n",
}


def _programs() -> Iterator[Exercise]:
    for name, source in PROGRAMS.items():
        printed: list[Any] = []
        exec(source, {"print": printed.append})
        text = "What number does the attached Python program print?"
        yield _ask(f"code-{name}", 1, text, printed[-1], f"{name}.py", source.encode)


def _pictures() -> Iterator[Exercise]:
    roll = _dice(4)
    platform = roll(11, 39)
    make = partial(files.sign, ["Train to Corran", f"Platform {platform}"])
    text = "From which platform does the train on the attached sign leave?"
    yield _ask("picture-sign", 1, text, platform, "sign.png", make)

    colours = [("red", "blue", "green")[roll(0, 2)] for _ in range(12)]
    text = "How many red discs are in the attached picture?"
    yield _ask("picture-discs", 2, text, Counter(colours)["red"], "discs.png", partial(files.discs, colours))

    rain = {month: roll(20, 120) for month in ("March", "April", "May", "June")}
    text = "Which month had the least rain, by the attached chart?"
    make = partial(files.bars, "Rainfall", rain)
    yield _ask("picture-chart", 1, text, min(rain, key=rain.__getitem__), "rain.png", make)


def _recordings() -> Iterator[Exercise]:
    memo = yaml.safe_load((package_files(__package__) / "speech.yaml").read_text("utf-8"))
    clip = "memo.mp3", partial(bytes, memo["mp3"])
    text = "How many pieces of fruit does the attached voice memo ask for in all?"
    yield _ask("audio-count", 2, text, sum(memo["fruit"].values()), *clip)
    text = "List the fruits named in the attached voice memo, in the plural and in alphabetical order."
    yield _ask("audio-list", 1, text, sorted(memo["fruit"]), *clip)


def _puzzles() -> Iterator[Exercise]:
    word = "lantern"
    yield _ask("reason-backwards", 1, f'How many letters are in the word "{word}"?'[::-1], len(word))

    start = date(2031, 2, 17)
    days = (start + timedelta(n) for n in range(1, 200))
    end = [day for day in days if day.weekday() < 5][44]
    text = (
        f"A parcel is sent on {start}, and arrives on the 45th weekday (Monday to Friday) after that day. "
        "On which date? Use YYYY-MM-DD."
    )
    yield _ask("reason-parcel", 2, text, end)

    text = (
        "Ana, Ben, Cleo and Dev ran a race with no ties. Ben was neither first nor last. Cleo finished right "
        "after Ana. Dev finished before Ana. List the runners from first to last."
    )
    (order,) = (
        order
        for order in itertools.permutations(["Ana", "Ben", "Cleo", "Dev"])
        if 0 < order.index("Ben") < 3 and order.index("Dev") < order.index("Ana") == order.index("Cleo") - 1
    )
    yield _ask("reason-race", 2, text, order)

    text = "How many different sets of coins of 2, 5 and 20 cents add up to exactly 87 cents?"
    ways = sum(
        (87 - twenties - fives) % 2 == 0
        for twenties in range(0, 88, 20)
        for fives in range(0, 88 - twenties, 5)
    )
    yield _ask("reason-coins", 3, text, ways)
