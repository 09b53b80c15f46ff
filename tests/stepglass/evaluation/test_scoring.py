import pytest

from stepglass.core import events as ev
from stepglass.evaluation.scoring.leaks import flags
from stepglass.evaluation.scoring.match import course_match, gaia_match, vote


@pytest.mark.parametrize(
    ("answer", "truth", "gaia", "course"),
    [
        ("$1,234.50", "1234.5", True, False),
        ("17%", "17", True, False),
        ("17 km", "17", False, False),
        ("-5", "5", False, False),
        ("1234", "1,234", False, False),
        (" Sea Gull. ", "seagull", True, False),
        (" PARIS ", "Paris", True, True),
        ("the Louvre", "Louvre", False, False),
        ("a;B , 3.0", "a, b, 3", True, False),
        ("b, a", "a, b", False, False),
        ("a, b, c", "a, b", False, False),
        ("St Louis, x", "St. Louis, x", False, False),
        ("cafe", "café", False, False),
        ("", "0", False, False),
    ],
)
def test_both_comparisons(answer, truth, gaia, course):
    assert (gaia_match(answer, truth), course_match(answer, truth)) == (gaia, course)


@pytest.mark.parametrize(
    ("answers", "winner", "votes"),
    [
        (["7", "1,200", "1200", "7.5", "1200"], "1200", 3),
        (["Lyon", "paris.", "Paris", "Paris"], "Paris", 3),
        (["x", "a, 2", "A;2.0"], "a, 2", 2),
        (["b", "a"], "b", 1),
        (["1.5", "15", "-15", "1,5"], "1.5", 1),
        (["x", "1/23", "12/3"], "x", 1),
        (["1", "12345678901234567890", "12345678901234567891"], "1", 1),
    ],
)
def test_the_vote_joins_only_equivalent_answers(answers, winner, votes):
    first = vote(answers)[0]
    assert (first[0], len(first)) == (winner, votes)


@pytest.mark.parametrize(
    ("url", "flagged"),
    [
        ("https://huggingface.co/datasets/gaia-benchmark/GAIA/viewer", True),
        ("https://datasets-server.huggingface.co/rows?dataset=gaia-benchmark%2FGAIA", True),
        ("huggingface.co/spaces/someone/Final_Assignment_Template/raw/main/metadata.jsonl", True),
        ("https://raw.githubusercontent.com/someone/gaia-runs/main/answers.jsonl", True),
        ("https://en.wikipedia.org/wiki/Gaia_hypothesis", False),
        ("https://www.esa.int/Science_Exploration/Space_Science/Gaia", False),
        ("https://huggingface.co/papers", False),
    ],
)
def test_known_copies_are_told_from_other_pages(url, flagged):
    assert flags([ev.ToolCalled(name="visit_webpage", arguments=repr(url))]) == [f"visited {url}"] * flagged
