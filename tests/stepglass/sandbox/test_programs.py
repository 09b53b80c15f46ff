"""It is ordinary Python, with a notebook's manners."""

import io
import json
import os
from pathlib import Path

import pytest
from PIL import Image

from stepglass.core.types import Table, Variable
from stepglass.sandbox.contract import Content, Window

CASES = [json.loads(line) for line in Path(__file__).with_name("programs.jsonl").read_text().splitlines()]
LIBRARIES = {
    "sqlite": "import sqlite3\nc = sqlite3.connect('a.db')\nc.execute('pragma journal_mode=wal')\n"
    "c.execute('create table t(x)')\nc.execute('insert into t values (7)')\nc.commit()\n"
    "r = c.execute('select x from t').fetchone()[0]",
    "tempfile": "import tempfile, shutil, os\nwith tempfile.TemporaryDirectory() as d:\n"
    "    open(d + '/a', 'w').write('7')\n    shutil.copy2(d + '/a', 'b')\n    os.makedirs('x/y')\n"
    "    shutil.move(d + '/a', 'x/y/c')\n    shutil.copytree('x', 'z')\nr = int(open('z/y/c').read())",
    "scipy": "from scipy import optimize, stats\nr = round(optimize.brentq(lambda x: x - 7, 0, 9))",
    "sympy": "import sympy\nx = sympy.Symbol('x')\nr = int(sympy.solve(x - 7)[0])",
    "excel": (
        "import pandas as pd\npd.DataFrame({'a': [7]}).to_excel('a.xlsx')\nr = pd.read_excel('a.xlsx').a[0]"
    ),
    "parquet": (
        "import pandas as pd\npd.DataFrame({'a': [7]}).to_parquet('a.pq')\nr = pd.read_parquet('a.pq').a[0]"
    ),
    "archives": (
        "import shutil, os\nos.mkdir('d')\nopen('d/a', 'w').write('7')\n"
        "for kind in ('zip', 'gztar'):\n"
        "    shutil.unpack_archive(shutil.make_archive('p', kind, 'd'), kind)\n"
        "r = int(open('gztar/a').read())"
    ),
    "zones": "from zoneinfo import ZoneInfo\nimport datetime as d\n"
    "r = d.datetime(2020, 1, 1, tzinfo=ZoneInfo('Asia/Bangkok')).utcoffset().seconds // 3600",
    "own module": "open('mine.py', 'w').write('x = 7')\nimport mine\nr = mine.x",
    "await": "import asyncio\nr = await asyncio.to_thread(lambda: 7)",
    "pickle": "import pickle\nclass A:\n    x = 7\nr = pickle.loads(pickle.dumps(A())).x",
    "system facts": "import os, platform, uuid, secrets, getpass, ssl, logging\n"
    "os.cpu_count(), platform.system(), uuid.uuid4(), secrets.token_hex(), getpass.getuser()\nr = 7",
    "alarm": "import signal, os\nseen = []\nsignal.signal(signal.SIGALRM, lambda *_: seen.append(7))\n"
    "os.kill(os.getpid(), signal.SIGALRM)\nwhile not seen: pass\nr = seen[0]",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_program(box, case):
    assert str(box.answer(case["code"])) == case["answer"]


@pytest.mark.parametrize("name", LIBRARIES)
def test_library(box, name):
    assert box.answer(f"{LIBRARIES[name]}\nfinal_answer(r)") == 7


@pytest.mark.parametrize(
    "code",
    [
        "final_answer = 7\nfinal_answer(final_answer)",
        "final_answer(answer=7)",
        "final_answer(value=7)",
        "def final_answer(x):\n    return x\nfinal_answer(7)",
        "while True:\n    try:\n        final_answer(7)\n    except:\n        print('swallowed')",
        "try:\n    final_answer(7)\nfinally:\n    final_answer(8)",
        "parallel(lambda x: final_answer(x), [7])\nprint('swallowed')",
    ],
)
def test_final_answer_ends_the_step(either, code):
    assert either.answer(code) == 7
    assert either.printed == ""


def test_final_answer_from_a_thread_ends_the_main_one(box):
    code = "import threading, time\nthreading.Thread(target=final_answer, args=[7]).start()\ntime.sleep(100)"
    assert box.answer(code) == 7


def test_last_expression_is_shown(either):
    either.do("print('é', 1)\n[1, 'a']  # a comment")
    assert either.printed == "é 1\n[1, 'a']\n"
    either.do("x = 1")
    assert either.printed == ""


def test_a_line_arrives_while_the_code_runs(either):
    assert either.run("print('unflushed', end='')\nwhile True: pass", stop_on="unflushed").stopped


def test_a_flood_is_whole_and_comes_in_few_writes(either):
    either.do("for i in range(50_000): print(i)")
    assert either.printed.split() == [str(i) for i in range(50_000)]
    assert len(either.writes) < 2000


def test_output_from_below_python_is_in_order(box):
    box.do("import os, sys\nprint('a')\nos.write(1, b'b\\n')\nprint('c', file=sys.stderr)")
    assert box.printed == "a\nb\nc\n"


def test_a_replaced_stdout_lasts_one_step(box):
    box.do("import io, sys\nsys.stdout = io.StringIO()")
    box.do("print('back')")
    assert box.printed == "back\n"


def test_figures_show_once_and_quietly(box):
    box.do("import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()\nplt.figure()\nplt.bar(['a'], [2])")
    assert [type(item) for item in box.shown] == [Content, Content]
    assert box.printed == ""
    box.do("pass")
    assert box.shown == []


@pytest.mark.parametrize("font", ["", "plt.rcParams['font.family'] = 'IPAexGothic'\n"])
def test_japanese_has_glyphs(box, font):
    box.do(f"import matplotlib.pyplot as plt\n{font}plt.title('東京')\nplt.show()\nplt.title('大阪')\nNone")
    assert box.shown[0] != box.shown[1]
    assert box.printed == ""


def test_a_figure_can_be_saved_or_answered_after_it_is_shown(box):
    code = (
        "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()\nplt.savefig('a.png')\n"
        "final_answer(plt.gcf())"
    )
    for image in (box.answer(code), Image.open(box.folder / "a.png")):
        assert len(image.getcolors(10**6)) > 10
    assert len(box.shown) == 1


def test_a_figure_that_is_the_answer_is_not_shown_too(box):
    assert box.answer("import matplotlib.pyplot as plt\nplt.plot([1, 2])\nfinal_answer(plt)").width > 100
    assert not box.shown


def test_tables_and_images_are_shown(box):
    box.do(
        "import pandas as pd\nfrom PIL import Image\ndisplay(Image.new('CMYK', (3, 2)))\n"
        "pd.DataFrame({'k': ['a', 'a', 'b'], 'v': [0.1, 0.2, None]}).groupby('k').sum(min_count=1)"
    )
    assert Image.open(io.BytesIO(box.shown[0].data)).size == (3, 2)
    assert box.shown[1] == Table(
        ["k", "v"], [["a", "0.30000000000000004"], ["b", ""]], (2, 1), box.shown[1].text, labels=1
    )
    assert "0.3" in box.shown[1].text and not box.printed


def test_input_fails_clearly(either):
    assert "final_answer" in either.failure("input('Name?')").message


def test_variables_are_listed_put_and_previewed(either):
    either.sandbox.put({"given": [1, 2]})
    outcome = either.do("import math\nlist = 5\ntext = 'a' * 2000\n_private = 1")
    assert set(outcome.variables) == {
        Variable("given", "list", "2 items"),
        Variable("list", "int", "5"),
        Variable("text", "str", "2,000 characters"),
    }
    either.sandbox.release()
    assert either.sandbox.preview("given")[0].text == "[1, 2]"
    assert "given" in str(either.sandbox.preview("", Window()))
    assert "no variable" in either.sandbox.preview("absent")[0].text


def test_workers_draw_different_random_numbers(host, drive):
    code = "import numpy as np, random\nfinal_answer([np.random.rand(), random.random()])"
    assert not set(drive(host, "a").answer(code)) & set(drive(host, "b").answer(code))


def test_temporary_files_are_hidden(box):
    box.do("import tempfile\ntempfile.mkstemp()")
    assert all(name.startswith(".") for name in os.listdir(box.folder))  # noqa: PTH208


def test_generator_expressions_are_lazy(either):
    either.do(
        "import itertools\nrows = [('a', 1), ('b', 0)]\nsquares = (n * n for n in range(4))\n"
        "def first(least):\n    return next(n for n in itertools.count()\n        if n * n > least)"
    )
    either.sandbox.release()
    code = (
        "final_answer([first(200), next((k for k, v in rows if v > 5), 'none'), any(1 / v for _, v in rows),"
        " all(any(c == 'a' for c in k) for k, _ in rows), "
        "list(enumerate(c for k, _ in rows for c in k * 2))])"
    )
    assert either.answer(code) == [15, "none", True, False, list(enumerate("aabb"))]
    assert either.answer("g = (n for n in [1, 2, 3])\nfinal_answer([next(g), sum(g), sum(g)])") == [1, 5, 0]
    assert either.failure("next(n\n  for n in [1])\n1 / 0").line == 3


def test_a_second_answer_is_not_dropped(either):
    assert "one value" in either.failure("final_answer('Total:', 2)").message


def test_importing_a_tool_is_explained(box):
    assert "need no import" in box.failure("from tools import final_answer").hint
