import re

from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass.loop.output import MODEL_LINES, PAGE_CHARS, StepOutput

pieces = st.lists(
    st.tuples(st.text("ab\n", min_size=1, max_size=5), st.sampled_from([1, 7, 300, 20_000])), max_size=6
)


def assert_faithful(kept, whole):
    if not (gap := re.search(r"\[… [\d,]+ lines, ([\d,]+) characters cut …\]\n?", kept)):
        assert kept.rstrip() == whole.rstrip()
        return
    head, tail = kept[: gap.start()], kept[gap.end() :]
    assert whole.startswith(head[:-1]) and whole.rstrip().endswith(tail.rstrip())
    assert 0 < int(gap[1].replace(",", "")) <= len(whole) - len(head) - len(tail) + 1


@settings(derandomize=True, max_examples=150, deadline=None)
@given(pieces)
def test_any_output_keeps_a_true_head_and_tail_within_bounds(pieces):
    events, whole = [], "".join(text * times for text, times in pieces)
    printed = StepOutput(events.append)
    for text, times in pieces:
        printed.write(text * times)
    page, told = "".join(e.text for e in events if e.type == "output") + printed.tail, printed.for_model(1000)
    assert_faithful(page, whole)
    assert_faithful(told, whole)
    assert len(page) < 2 * PAGE_CHARS + 100 and len(told) < 1100 and told.count("\n") <= MODEL_LINES + 2
