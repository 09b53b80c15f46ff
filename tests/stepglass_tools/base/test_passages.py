from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass_tools.base.document import Document


def find(text, *asked):
    return Document("T", text, []).find(*asked)


def test_passages_are_counted_and_placed():
    text = "\n".join(f"# Page {n}\nOtters swim in river {n}." for n in range(1, 56))
    found = find(text, "otters")
    assert (len(found), found[2]) == (20, "[3 of 55, Page 3] Otters swim in river 3.")
    assert found[-1].endswith("[35 more: find(phrase, most=55) gives all.]")
    assert len(find(text, "otters", 55)) == 55


def test_the_best_come_first():
    lines = [
        "Tax rate ........ 7",
        "Rates of the new tax vary.",
        "A syntax rate.",
        "The tax rate is 9%.",
        "Tax.",
    ]
    found = [passage.partition("] ")[2] for passage in find("\n".join(lines), "tax rate")]
    assert found == [lines[3], lines[2], lines[1], lines[0]]


def test_words_far_apart_do_not_match():
    assert find("Tax " + "word " * 100 + "rate", "tax rate") == []


def test_a_printed_sentence_comes_whole():
    text = "# Page 1\nBefore.\nFees are due on the\nfirst of May, and\nnot later.\nAfter."
    assert find(text, "May") == ["[Page 1] Fees are due on the\nfirst of May, and\nnot later."]


def test_unicode_forms_and_apostrophes():
    assert find("The cafe\u0301’s door", "caf\xe9's")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(["otter", "sea", "A" * 140, ".", "\n", "\n# Part\n"]), max_size=60))
def test_every_match_is_in_a_passage(words):
    text = " ".join(words)
    assert " ".join(find(text, "otter", 100)).count("otter") >= text.count("otter")
