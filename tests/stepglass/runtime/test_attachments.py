"""The model starts informed of what is attached."""

import sqlite3
import zipfile
from contextlib import closing

import pandas as pd
import pytest

from stepglass.core.errors import Refused
from stepglass.core.profile import CHARS
from stepglass.runtime.app import LOCAL
from tests.scripted import code
from tests.talk import ask, cell, of, printed

SALES = pd.DataFrame({"city": ["Oslo", "Lima", "Oslo"], "price": [1.5, None, 4.0]})


@pytest.fixture
def told(chat, model):
    def attach(path):
        model.say("Noted.")
        ask(chat, files=[path])
        return model.last_text()

    return attach


def to_database(path):
    with closing(sqlite3.connect(path)) as database:
        SALES.to_sql('the "sales"', database, index=False)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda path: SALES.to_csv(path, index=False)),
        ("a.xlsx", lambda path: SALES.to_excel(path, index=False)),
        ("a.parquet", SALES.to_parquet),
        ("a.db", to_database),
    ],
)
def test_a_table_comes_with_its_rows_types_examples_and_gaps(told, tmp_path, name, write):
    write(tmp_path / name)
    text = told(tmp_path / name)
    assert "3 rows × 2 columns" in text
    assert all(part in text for part in ("city: str", "price: float, 1 missing", "Oslo", "Lima", "1.5"))


def test_a_long_table_says_what_is_judged_from_its_start(told, tmp_path):
    (tmp_path / "long.csv").write_text("city,price\n" + "Oslo,1.5\n" * 300_000)
    assert "about 300,000 rows × 2 columns, judged by the first " in told(tmp_path / "long.csv")


def test_a_wide_workbook_names_every_sheet_within_the_budget(told, tmp_path):
    with pd.ExcelWriter(tmp_path / "wide.xlsx") as book:
        for sheet in ("North", "South"):
            pd.DataFrame({f"column {n}": [n, 1] for n in range(300)}).to_excel(
                book, sheet_name=sheet, index=False
            )
    text = told(tmp_path / "wide.xlsx")
    assert "North: 2 rows × 300" in text and "South: 2 rows × 300" in text and "more" in text
    assert len(text) < CHARS + 300


def test_a_zip_is_listed_and_a_broken_one_is_still_a_file(told, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("2024/a.csv", "n\n1\n")
    assert "It holds 1 file: 2024/a.csv (4 B)" in told(tmp_path / "a.zip")
    (tmp_path / "b.zip").write_bytes(b"PK\0")
    assert told(tmp_path / "b.zip").endswith("b.zip (3 bytes)")


def test_a_folder_is_copied_without_what_is_hidden_or_linked(make_app, model, tmp_path):
    folder = tmp_path / "reports"
    (folder / "2024").mkdir(parents=True)
    (folder / "2024/a.txt").write_text("one")
    (folder / ".env").write_text("key")
    (folder / "link.txt").symlink_to(folder / ".env")
    app = make_app(upload_mb=1)
    chat = app.create(LOCAL)
    look = "import glob\nprint(glob.glob('reports/**/*.*', recursive=True, include_hidden=True))"
    model.say(code(f"{look}\nfinal_answer(1)"))
    events = ask(chat, files=[folder])
    assert "It holds 1 file: 2024/a.txt (3 B)" in model.last_text()
    branch = app.branch(chat, of(events, "step_started")[0].seq, LOCAL)
    assert printed(events) == printed(cell(branch, look)) == "['reports/2024/a.txt']\n"

    (folder / "big").write_bytes(bytes(2**20))
    with pytest.raises(Refused, match="reports is over the limit"):
        chat.ask("Go.", [folder])
