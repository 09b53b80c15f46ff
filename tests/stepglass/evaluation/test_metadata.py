import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass.core.errors import Refused
from stepglass.evaluation.questions.metadata import read_metadata
from tests.stepglass.evaluation.course import parquet

CLEAN = 'task_id,Question,Level,Final answer,file_name\n007,"Größe, in m?",1,1.50,a.txt\n2,Code?,2,NA,\n'
WANTED = [("007", "Größe, in m?", "1", "1.50", "a.txt"), ("2", "Code?", "2", "NA", "")]
SEMICOLONS = (
    "Task ID;QUESTION;level;final_answer;File Name\r\n007;Größe, in m?;1;1.50;a.txt\r\n2;Code?;2;NA\r\n"
)
LINES = (
    '{"task_id": "007", "Question": "Größe, in m?", "Level": 1, "Final answer": 1.50, "file_name": "a.txt"}'
    '\n\n{"task_id": 2, "question": "Code?", "Level": "2", "Final answer": "NA", "file_name": null}'
)


def read(content, name="metadata.csv", say=pytest.fail):
    questions = read_metadata(content if isinstance(content, bytes) else content.encode(), name, say)
    return [(one.task_id, one.text, one.level, one.truth, one.file_name) for one in questions]


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (CLEAN, "csv"),
        (CLEAN.encode("utf-8-sig"), "csv"),
        (CLEAN.replace("\n", "\n,,,,\n\n"), "csv"),
        ("My questions,,\n\n" + CLEAN, "csv"),
        ("sep=;\r\n" + SEMICOLONS, "csv"),
        (SEMICOLONS.encode("cp1252"), "csv"),
        (SEMICOLONS.replace(";", "\t").encode("utf-16"), "csv"),
        (LINES, "jsonl"),
        (LINES.encode("utf-8-sig"), "jsonl"),
        ("[" + LINES.replace("\n\n", ",\n") + "]", "jsonl"),
    ],
)
def test_files_as_people_save_them(content, suffix):
    assert read(content, f"metadata.{suffix}") == WANTED


def test_parquet_with_typed_columns_and_hidden_truths():
    rows = [{"task_id": 1, "Question": "A?", "Level": 1.0, "Final answer": "?", "file_name": None}]
    assert read(parquet(rows), "metadata.parquet") == [("1", "A?", "1", None, "")]


def test_a_row_without_a_question_spoils_only_itself():
    first, second = read_metadata(
        b'{"task_id": 1}\n{"task_id": 2, "Question": "A?"}', "metadata.jsonl", print
    )
    assert (first.problem, second.problem) == ("line 1 has no question", "")


def test_a_decimal_comma_is_pointed_out():
    said = []
    assert read("Question;Answer\nHalf of 7?;3,5\n", say=said.append) == [("1", "Half of 7?", "", "3,5", "")]
    assert "Line 2" in said[0] and "3,5" in said[0]


@pytest.mark.parametrize(
    ("content", "suffix", "cause"),
    [
        ("id,Prompt\n1,x\n", "csv", "column Question"),
        (CLEAN + "3,One, two?,1,x,y\n", "csv", "line 4 has more cells"),
        (CLEAN + '3,"Open,1,x,\n4,y,1,x,\n', "csv", "quotation mark on line 4"),
        (CLEAN + "2,Again?,1,x,\n", "csv", "on line 3 and again on line 4"),
        (CLEAN + ",No id?,1,x,\n", "csv", "line 4: the task_id is empty"),
        ("task_id,Question\n", "csv", "no questions"),
        (LINES + '\n{"task_id": 3,', "jsonl", "line 4 is not valid JSON"),
        ('{"prompt": "x"}', "jsonl", "column Question. It has: prompt"),
        ("[" * 100_000, "jsonl", "cannot be read"),
        (CLEAN, "parquet", "no Parquet file"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_broken_file_names_the_cause(content, suffix, cause):
    with pytest.raises(Refused, match=cause):
        read(content, f"metadata.{suffix}")


CELL = st.text('ab01 ,;"\n\té', min_size=1, max_size=12).filter(lambda text: text == text.strip())


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_what_a_program_wrote_is_read_back(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("Question", "Final answer"), *rows])
    lines = "\n".join(json.dumps({"Question": question, "Final answer": truth}) for question, truth in rows)
    for found in (read(text.getvalue(), say=len), read(lines, "metadata.jsonl")):
        assert [(row[1], row[3]) for row in found] == rows
