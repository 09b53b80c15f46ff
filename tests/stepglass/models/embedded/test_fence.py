import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass.models.embedded.fence import fence_end

FENCE = "```python\n"


@pytest.mark.parametrize(
    "code",
    [
        "x = 1\n",
        "x = 1",
        "",
        "# it's ```\nx\n",
        's = """\n```\n"""\n',
        "s = '```'\n",
        "s = 'open\n",
        "s = ''\n",
    ],
)
def test_the_closer_is_the_first_fence_outside_strings_and_comments(code):
    assert fence_end(FENCE, code) is None
    assert fence_end(FENCE, f"{code}```\nmore ```") == len(code) + 3


@pytest.mark.parametrize("prefill", ["", "Thought:", "```python\nx\n```\n"])
def test_without_an_open_fence_nothing_ends_the_reply(prefill):
    assert fence_end(prefill, "```python\nx\n```") is None


@settings(derandomize=True, deadline=None)
@given(st.text("`'\"\\\n#a", max_size=12))
def test_no_string_literal_ends_the_reply_while_it_streams(value):
    reply = f"s = {value!r}\n```"
    ends = [fence_end(FENCE, reply[:length]) for length in range(len(reply) + 1)]
    assert ends == [None] * len(reply) + [len(reply)]
