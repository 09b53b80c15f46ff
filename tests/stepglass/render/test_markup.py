import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html

from stepglass.render.markup import code_block, markdown


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "**「重要」**です。これは**重要。**です",
            "<strong>「重要」</strong>です。これは<strong>重要。</strong>です",
        ),
        (
            r"So \(a_1 * b_2\) and $$\frac{a}{b}$$",
            r"So <code>\(a_1 * b_2\)</code> and <code>$$\frac{a}{b}$$</code>",
        ),
        (
            r"2*3*4, x**2 + y**2, *so*, __init__.py, C:\a\_b",
            r"2*3*4, x**2 + y**2, <em>so</em>, __init__.py, C:\a\_b",
        ),
        ("$5 and $10", "$5 and $10"),
        ("![plot](plot.png)", '<img src="here/plot.png" alt="plot">'),
        ("![x](//far.test/x.png)", "<a>x (image)</a>"),
    ],
)
def test_prose_is_read_as_it_was_meant(text, expected):
    assert f"<p>{expected}</p>" in markdown(text, {"plot.png": "here/plot.png"}.get)


WORDS = [
    "**",
    "あ",
    "「",
    "<b>",
    "\\(",
    "\\)",
    "$$",
    "[",
    "](",
    ")",
    "!",
    "`",
    '"',
    "'",
    "\n",
    "\t",
    " ",
    "#",
    "http://a.b/",
]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=12).map("".join))
def test_code_stays_exact_and_prose_stays_inert(text):
    assert html.fromstring(code_block(text)).find("code").text_content() == text
    for element in html.fromstring(markdown(text, lambda name: None)).iter():
        assert element.tag not in ("b", "img") and set(element.attrib) <= {
            "class",
            "dir",
            "href",
            "target",
            "rel",
            "data-do",
        }
