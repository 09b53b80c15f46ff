from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from stepglass.core.files import Files
from stepglass.loop.answer import answer_of
from stepglass.sandbox.contract import Opaque


@pytest.fixture
def files(tmp_path):
    files = Files(tmp_path, "one")
    files.create()
    return files


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.int64(3), "3"),
        ([np.float64(1.5), {np.int64(1): np.str_("a")}], "[1.5, {1: 'a'}]"),
        (np.arange(3), "[0, 1, 2]"),
        ({"k": pd.Series(["a", "a"]).unique()}, "{'k': ['a']}"),
        (pd.DataFrame({"a": [1]}).columns, "['a']"),
        ([Opaque("Pow", "sqrt(2)")], "[sqrt(2)]"),
        (np.float32(0.1), "0.1"),
        (pd.Timestamp("2020-01-02"), "2020-01-02"),
        (None, "None"),
        ("no such.file", "no such.file"),
        pytest.param(10**5000, "1" + "0" * 5000, id="huge"),
    ],
)
def test_values_read_as_plain_python(files, value, text):
    answer = answer_of(value, files)
    assert answer.text == text and not answer.items and answer.as_json()


def test_a_printed_table_is_not_read_as_markdown(files):
    assert not answer_of(str(pd.DataFrame({"a": [1, 2]})), files).markdown
    assert answer_of("Two:\n- one\n  - two", files).markdown


def test_a_table_comes_with_a_csv_in_which_text_stays_text(files):
    answer = answer_of(pd.DataFrame({"=a": ["=1+1", "ok"], "n": [-1, 2]}), files)
    table, download = answer.items
    assert table.rows == [["=1+1", "-1"], ["ok", "2"]]
    assert files.media.find(download.stored).read_text("utf-8-sig") == "'=a,n\n'=1+1,-1\nok,2\n"


def test_files_and_pictures_are_kept_as_they_were(files):
    files.work.add("voice.wav", b"first")
    answer = answer_of({"sound": Path("voice.wav"), "look": Image.new("RGB", (2, 2))}, files)
    (files.work.root / "voice.wav").write_bytes(b"second")
    assert [item.kind for item in answer.items] == ["audio", "picture"]
    assert files.media.find(answer.items[0].stored).read_bytes() == b"first"


def test_a_file_outside_the_working_folder_is_only_a_name(files, tmp_path):
    (tmp_path / "secret.txt").write_text("canary")
    for name in (tmp_path / "secret.txt", "../../../secret.txt"):
        assert not answer_of(name, files).items
