import numpy as np
import pandas as pd
import pytest

from stepglass.sandbox.browse import page_of
from stepglass.sandbox.contract import Window


def test_a_page_is_taken_from_the_whole_sorted_table():
    frame = pd.DataFrame({"n": range(1000)}, index=pd.Index([f"r{n}" for n in range(1000)], name="id"))
    page = page_of(frame, Window(row=100, sort=1, descending=True))
    assert (page.rows[0], len(page.rows), page.shape) == (["r899", "899"], 100, (1000, 1))


def test_columns_past_the_hundredth_can_be_reached():
    assert page_of(np.arange(250).reshape(1, 250), Window(column=200)).rows == [
        list(map(str, range(200, 250)))
    ]


@pytest.mark.parametrize(
    ("cells", "ordered"),
    [
        (["10", "", "9"], ["9", "10", ""]),
        (["b", None, "C", "a"], ["a", "b", "C", ""]),
        ([[2], "x", 1], ["1", "[2]", "x"]),
        (["n/a", "10", "", 9, "Late"], ["9", "10", "Late", "n/a", ""]),
        (["Zoë", "Émile", "Äpfel", "fig", "Apple"], ["Äpfel", "Apple", "Émile", "fig", "Zoë"]),
        ([None, None], ["", ""]),
        ([2.5, None, -1], ["-1.0", "2.5", ""]),
    ],
)
def test_any_column_sorts(cells, ordered):
    assert [cell for [cell] in page_of(pd.DataFrame({"a": cells}), Window(sort=0)).rows] == ordered


def test_a_dict_keeps_its_order_and_unfolds():
    value = {"z": 1, "a": {"rows": [pd.DataFrame({"n": [7]})]}}
    assert page_of(value, Window()).page == [("z", "int", "1"), ("a", "dict", "1 item")]
    assert page_of(value, Window(path=(1, 0, 0))).rows == [["7"]]
    assert "no longer there" in page_of(value, Window(path=(5,))).text
