import pytest

FRAME = "import pandas as pd\ndf = pd.DataFrame({'Unit Price': ['1'], 'qty': [2]})\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("total = 1\nprint(totl)", "Did you mean 'total'?"),
        ("ehco(1)", "Did you mean 'echo'?"),
        ("search_the_net(1)", "The tools are: echo"),
        ("math.pi", "import math"),
        ("row = {'name': 1}\nrow['Name']", "Did you mean 'name'?"),
        ("items, i = [1, 2], 5\nitems[i]", "items = [1, 2]\ni = 5"),
        ("sum = 1\nsum([1])", "hides the function"),
        ("open('Data.csv', 'w').close()\nopen('data.cvs')", "Did you mean 'Data.csv'?"),
        ("open('/etc/passwd')", "working folder"),
    ],
)
def test_hint(either, code, expected):
    assert expected in either.failure(code).hint


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (FRAME + "df['unit price']", "columns ['Unit Price', 'qty']\nDid you mean 'Unit Price'?"),
        (FRAME + "df.Qty", "Did you mean 'qty'?"),
        (FRAME + "df['Unit Price'] / df.qty", "('Unit Price', 'str')"),
        (FRAME + "df.assign(name='a').corr()", "numeric_only=True"),
        (FRAME + "df.groupby('qty').mean()", "numeric_only=True"),
        (FRAME + "df[~(df.qty / 2) > 3]", "in brackets"),
        (FRAME + "df[df.qty > 1 & df.qty < 3]", "in brackets"),
        ("pd.DataFrame()", "import pandas as pd"),
        ("def f(n):\n    return 1 / n\nf(0)", "n = 0"),
        ("big = list(range(10**5))\nbig[10**6]", "(list, 100,000 items)"),
        ("import seaborn_absent", "adds a package"),
        ("import plotly.io\nplotly.io.to_image({})", "Use matplotlib"),
        ("!ls", "no shell commands"),
    ],
)
def test_hint_in_real_python(box, code, expected):
    hint = box.failure(code).hint
    assert expected in hint
    assert len(hint) < 400


def test_traceback_has_only_the_agents_code(either):
    either.do("import json\ndef load(text):\n    return json.loads(text)")
    either.sandbox.release()
    failure = either.failure("kept = 3\nload('{')")
    assert failure.line == 2
    assert [line.strip() for line in failure.traceback.splitlines()[2::2]] == [
        "load('{')",
        "return json.loads(text)",
    ]
    assert either.answer("final_answer(kept)") == 3


def test_a_syntax_error_names_its_line(either):
    failure = either.failure("x = 1\nif x\n    pass")
    assert (failure.kind, failure.line) == ("SyntaxError", 2)
    assert "if x" in failure.traceback


def test_endless_recursion_has_a_short_traceback(either):
    failure = either.failure("def f():\n    f()\nf()")
    assert failure.kind == "RecursionError"
    assert len(failure.traceback) < 1000


def test_broken_objects_do_not_hide_the_error(box):
    code = (
        "class A:\n    def __repr__(self): raise KeyError\n"
        "    def __getattr__(self, n): raise KeyError\na = A()\na + 1"
    )
    assert box.failure(code).kind == "TypeError"
