"""Solves the practice questions from their files, as an agent would, and compares with the truths."""

import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pdfplumber
import pytest
from PIL import Image

from stepglass.evaluation.questions.practice.exercises import exercises
from stepglass.evaluation.scoring.form import written
from stepglass.evaluation.scoring.match import gaia_match
from stepglass_tools.formats.parse import parse
from stepglass_tools.media.audio import RATE, decode

BY_ID = {exercise.question.task_id: exercise for exercise in exercises()}


def tables(id):
    return parse(BY_ID[id].make(), BY_ID[id].question.file_name).tables


def check(id, value):
    assert gaia_match(written(value), BY_ID[id].question.truth), value


def test_twenty_questions_of_every_kind():
    assert len(BY_ID) == 20
    types = {exercise.question.file_type for exercise in BY_ID.values()}
    assert types == {"xlsx", "csv", "html", "pdf", "py", "png", "mp3", "none"}


def test_sheets():
    check("sheet-food", round(float(tables("sheet-food")[0][["Soup", "Sandwiches", "Cake"]].sum().sum()), 2))
    check("sheet-loans", (tables("sheet-loans")[0]["days"] > 21).sum())
    orders = pd.merge(*tables("sheet-orders"))
    check(
        "sheet-orders", (orders["Quantity"] * orders["Unit price"]).groupby(orders["Customer"]).sum().idxmax()
    )


def test_pages():
    towns = tables("page-population")[0].set_index("Town")
    check("page-population", towns["Population"].sum())
    check("page-density", list((towns["Population"] / towns.iloc[:, 1]).nlargest(3).index))
    check("page-albums", tables("page-albums")[1]["Year"].between(2000, 2009).sum())


def test_pdf():
    with pdfplumber.open(io.BytesIO(BY_ID["pdf-grant"].make())) as pdf:
        text = " ".join(page.extract_text() for page in pdf.pages)
        _, *rows = pdf.pages[1].extract_table()
    check("pdf-grant", re.search(r"Okafor.*grant (\S+)\.", text)[1])
    check("pdf-station", max(rows, key=lambda row: int(row[2]) / int(row[1]))[0])
    staff = int(re.search(r"(\d+) volunteers", text)[1])
    check("pdf-volunteers", round(sum(int(row[1]) for row in rows) / staff, 1))


@pytest.mark.parametrize("id", ["code-collatz", "code-ledger"])
def test_programs(id):
    check(
        id,
        subprocess.run([sys.executable, "-S"], input=BY_ID[id].make(), capture_output=True).stdout.decode(),
    )


def test_pictures_and_sound():
    discs, chart = (
        np.array(Image.open(io.BytesIO(BY_ID[f"picture-{n}"].make()))) for n in ("discs", "chart")
    )
    check("picture-discs", round((discs == (255, 0, 0)).all(axis=2).sum() / (np.pi * 36.5**2)))
    heights = (chart == (70, 130, 180)).all(axis=2).sum(axis=0)[80::120]
    check("picture-chart", ["March", "April", "May", "June"][heights.argmin()])
    assert 3 < len(decode(BY_ID["audio-count"].make())) / RATE < 6


def test_puzzles():
    check("reason-parcel", np.busday_offset("2031-02-17", 45))
    ways = [1] + [0] * 87
    for coin in (2, 5, 20):
        for amount in range(coin, 88):
            ways[amount] += ways[amount - coin]
    check("reason-coins", ways[87])
