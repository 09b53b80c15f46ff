from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass.core.files import Files
from stepglass.evaluation.scoring.form import exact_answer, written
from tests.talk import answer_of


@pytest.fixture
def form(tmp_path):
    (files := Files(tmp_path, "one")).create()
    return lambda value: exact_answer(answer_of(value, files))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (3.0, "3"),
        (-0.0, "0"),
        (np.int64(7), "7"),
        (np.float64(2.5), "2.5"),
        (1e21, "1000000000000000000000"),
        (1.5e-7, "0.00000015"),
        (0.1 + 0.2, "0.3"),
        (1 / 3, "0.3333333333333333"),
        (2.0**53, "9007199254740992"),
        (10**120, "1" + "0" * 120),
        (Decimal("89706.00"), "89706.00"),
        (Decimal(100) / Decimal("0.1"), "1000"),
        (Decimal("0.00000015"), "0.00000015"),
        (["b", " a", np.int64(3), 4.0], "b, a, 3, 4"),
        ((1, (2, 3)), "1, 2, 3"),
        (np.array([1.0, 2.5]), "1, 2.5"),
        (pd.Series(["x", "y"]), "x, y"),
        ([Decimal("1.50"), 2], "1.50, 2"),
        ("FINAL ANSWER: Paris", "Paris"),
        ("I counted them.\n\n**Final answer:** 12\n", "12"),
        ("**FINAL ANSWER: 12**", "12"),
        ("The answer is: no", "no"),
        ("The final answer is 4", "4"),
        ("[np.int64(1), np.float64(2.0)]", "1, 2"),
        ("np.int64(5) days", "5 days"),
    ],
)
def test_a_value_is_written_in_form(form, value, text):
    assert form(value) == text


@pytest.mark.parametrize(
    "text",
    [
        "3.0",
        "007",
        "1.5E+3",
        "89706.00",
        "$1,200",
        "The Hague",
        "Jr.",
        "a,b",
        "[1, 2]",
        "Answer",
        "Final answer:",
        "2**3",
    ],
)
def test_text_is_not_changed(form, text):
    assert form(text) == text


@settings(derandomize=True, max_examples=300)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_keeps_fifteen_digits_and_has_no_exponent(number):
    text = written(number)
    assert f"{float(text) + 0:.15g}" == f"{number + 0:.15g}"
    assert "e" not in text.lower() and not text.endswith(".0")
