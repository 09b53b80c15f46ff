import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html

from stepglass.core.types import Text
from stepglass.render import markup
from stepglass.render.code import code_block, log
from stepglass.render.maths import ATTRIBUTES


def markdown(text, file_url=lambda target: None):
    return markup.text(Text(text, "markdown"), markup.Addresses(str, file_url))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "**「重要」**です。これは**重要。**です",
            "<strong>「重要」</strong>です。これは<strong>重要。</strong>です",
        ),
        (
            r"2*3*4, x**2 + y**2, *so*, __init__.py, C:\a\_b",
            r"2*3*4, x**2 + y**2, <em>so</em>, __init__.py, C:\a\_b",
        ),
        ("$5 and $10", "$5 and $10"),
        ("![plot](plot.png)", '<img src="here/plot.png" alt="plot">'),
        ("![x](//far.test/x.png)", '<a class="missing" data-target="//far.test/x.png">x (image)</a>'),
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
            "data-target",
            *ATTRIBUTES.split(),
        }


@pytest.mark.parametrize(
    "text",
    [
        "> 100\n< 5",
        "Change:\n+ 3\n- 2",
        "Fees:$5,tax:$.50",
        "007. Bond\n008. X",
        "# of rows: 5\n# of columns: 2",
        "5. 1. 2024\n6. 1. 2024",
        "[1]: the source\n\n[2]: other",
        "a &amp; b, \\\\server\\share",
        "$5 and $10, $5-$10, from $5 (in US$), $HOME/$USER",
        "| a | b |\n|---|---|\n| 1 | 2 | lost |",
    ],
)
def test_marks_that_belong_to_a_value_stay(text):
    assert html.fromstring(markdown(text)).text_content().split() == text.split()


@pytest.mark.parametrize("depth", [10, 200])
def test_a_deep_list_loses_nothing(depth):
    text = "".join(f"{'  ' * level}- item{level}\n" for level in range(depth)) + "\nThe end."
    shown = html.fromstring(markdown(text)).text_content()
    assert f"item{depth - 1}" in shown and "The end." in shown


def test_a_list_keeps_its_own_numbers():
    assert html.fromstring(markdown("3. a\n7. b")).xpath("//li/@value") == ["3", "7"]


@pytest.mark.parametrize(
    ("text", "display"),
    [
        (r"So \(a_1 * b_2\).", "inline"),
        ("So $a_1 * b_2$.", "inline"),
        (r"So \[a_1 * b_2\]", "block"),
        ("So:\n$$\na_1\n- b_2\n$$\nDone.", "block"),
        (r"$$\begin{aligned}a_1 &= 1\\ b_2 &= 2\end{aligned}$$", "block"),
    ],
)
def test_maths_is_typeset(text, display):
    [math] = html.fromstring(markdown(text)).iter("math")
    assert (
        math.get("display") == display
        and len(math.findall(".//msub")) == 2
        and "&" not in math.text_content()
    )


def test_a_percent_sign_begins_no_comment():
    assert html.fromstring(markdown(r"\(200 \times 15% = 30\)")).text_content().strip() == "200×15%=30"


def test_maths_stays_inert():
    page = html.fromstring(
        markdown(r"$\text{<img src=x onerror=a>} \href{javascript:a}{b} \text{<mi onclick=a>}$")
    )
    assert "<img src=x" in page.text_content().replace("\xa0", " ")
    assert not page.xpath("//img | //*[@href or @onclick]")


def test_a_log_honours_returns_and_colours():
    page = html.fromstring("<p>" + log("10%\r99%\r\n\x1b[31m<b>\x1b[0m ok"))
    assert page.text_content() == "99%\n<b> ok" and "color: #dc4646" in page.find("span").get("style")
