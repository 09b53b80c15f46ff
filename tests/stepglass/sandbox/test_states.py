"""Variables survive."""

import errno
import json
import re
import time
from pathlib import Path

import pytest

from stepglass.core.blobs import Blobs
from stepglass.sandbox.checkpoints import Checkpoint, Checkpoints

EVERYTHING = """
import functools, enum, xml.dom.minidom, numpy as np, pandas as pd
from dataclasses import dataclass
@dataclass
class Point:
    x: int
class Colour(enum.Enum):
    RED = 1
def scaled(v): return v * factor
@functools.cache
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def counter():
    n = 0
    def up():
        nonlocal n
        n += 1
    return up, lambda: n
up, count = counter()
factor, point, colour, alias = 2, Point(1), Colour.RED, echo
shared = []
holder = {'shared': shared}
zeros, twin = np.zeros(10**5), np.zeros(10**5)
frame = pd.DataFrame({'a': range(10**5), 'b': 'text'})
with open('once', 'a') as file: file.write('.')
"""
CHECK = """
factor = 3
up(); shared.append(1); zeros[0] = 1; frame.loc[0, 'a'] = 5
final_answer([scaled(1), fib(30), count(), holder, twin[0], frame.a[0], isinstance(point, Point),
    colour is Colour.RED, alias(4), xml.dom.minidom.__name__, open('once').read()])
"""


@pytest.mark.parametrize(
    ("code", "said"),
    [("import os\nos._exit(3)", "code 3"), ("import ctypes\nctypes.string_at(0)", "Segmentation")],
)
def test_everything_comes_back_after_a_crash(box, code, said):
    box.do(EVERYTHING)
    outcome = box.run(f"point = None\nprint('last words')\n{code}")
    assert said in outcome.failure.message
    assert box.printed == "last words\n"
    assert "point" in [variable.name for variable in outcome.variables]
    outcome = box.do(CHECK)
    assert outcome.answer == [3, 832040, 1, {"shared": [1]}, 0, 5, True, True, 4, "xml.dom.minidom", "."]
    assert outcome.notice == ""


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "import time\ntime.sleep(100)",
        "while True:\n  try:\n    while True: pass\n  except: pass",
    ],
)
def test_stop_keeps_the_variables(either, code):
    either.do("kept = 1")
    outcome = either.run(f"print('go')\n{code}", stop_on="go")
    assert (outcome.stopped, outcome.failure) == (True, None)
    assert time.monotonic() - either.stopped_at < 10
    assert either.answer("final_answer(kept)") == 1


def test_stop_inside_c_code(box):
    box.do("kept = 1")
    assert box.run("print('go')\nsum(range(10**13))", stop_on="go").stopped
    assert box.answer("final_answer(kept)") == 1


def test_what_is_lost_is_named_and_the_rest_is_whole(box):
    box.do(
        "class Odd:\n    def __reduce__(self): return int, ('x',)\n"
        "a = ['a']\nlazy = (i for i in a)\nodd = [['inner'], Odd()]\nhuge = bytes(40 * 10**6)\n"
        "b = ['b', a]\nc = [b, b]"
    )
    assert "lazy (generator)" in box.run("import os\nos._exit(1)").notice
    outcome = box.do("final_answer([c, c[0] is b, b[1] is a])")
    assert outcome.answer == [[["b", ["a"]]] * 2, True, True]
    assert all(name in outcome.notice for name in ("lazy", "odd", "huge (too large"))
    assert box.do("odd = 1").notice == ""
    box.sandbox.release()
    notice = box.do("pass").notice
    assert "lazy" in notice and "odd" not in notice


def test_imported_names_come_back_as_the_modules_own(box):
    outcome = box.do("from sympy import *\nfrom sys import stdout as out\nx = symbols('x')\npi = 3")
    assert {variable.name for variable in outcome.variables} & {"x", "pi", "sin", "out"} == {"x", "pi"}
    box.sandbox.release()
    outcome = box.do("out.write('a')\nfinal_answer([str(integrate(x)), pi, factorial(3) == 6])")
    assert (outcome.answer, outcome.notice, box.printed) == (["x**2/2", 3, True], "", "a")


def test_saving_disturbs_no_open_file(box):
    box.do("open('a', 'w').write('1\\n2\\n')\nfile = open('a')\nnext(file)")
    assert box.answer("final_answer(next(file))") == "2\n"


def test_unchanged_large_values_are_stored_once(box):
    box.do("import numpy as np\nsmall = []\narray = np.arange(10**6)\nwords = [str(i) for i in range(10**5)]")
    box.do("small.append([])")
    box.sandbox.preview("small")
    blobs = {path: path.stat().st_ino for path in box.states.glob("*.blob")}
    for _ in range(3):
        box.do("small.append([])")
    box.sandbox.release()
    assert {path: path.stat().st_ino for path in box.states.glob("*.blob")} == blobs


def test_oldest_checkpoints_give_way(tmp_path):
    store = Checkpoints(tmp_path, 10**6)
    for key in range(10):
        store.write(key, Checkpoint("any", blobs=[store.blobs.add(bytes([key]) * 300_000)]), 300_000, 0)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 10**6
    assert (tmp_path / "8.state").exists() and not (tmp_path / "2.state").exists()


def test_a_full_disk_loses_nothing_live_and_is_told(box, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    box.do("x = 1")
    box.sandbox.preview("x")
    monkeypatch.setattr(Blobs, "write", full)
    box.do("x = bytes(10**6)")
    assert box.answer("final_answer(len(x))") == 10**6
    box.sandbox.release()
    monkeypatch.undo()
    outcome = box.do("final_answer(x)")
    assert outcome.answer == 1
    assert "No space left" in outcome.notice


def test_another_kind_of_sandbox_names_what_it_cannot_load(box, host_with, drive):
    box.do("x = 1")
    box.sandbox.release()
    assert "x (saved by another kind" in drive(host_with(sandbox="monty")).do("pass").notice


def test_a_workbook_can_be_worked_on_after_each_rest(box):
    box.do("import openpyxl\nbook = openpyxl.Workbook()\nsheet = book.active")
    for column in "AB":
        box.sandbox.release()
        box.do(f"sheet['{column}1'] = 1\nsheet.column_dimensions['{column}'].width = 30\nbook.save('a.xlsx')")
    assert (
        box.answer("final_answer(openpyxl.load_workbook('a.xlsx').active.column_dimensions['A'].width)") == 30
    )


RESTARTS = [json.loads(line) for line in Path(__file__).with_name("restarts.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", RESTARTS, ids=[case["id"] for case in RESTARTS])
def test_a_new_process_gives_the_same_results(host, drive, case):
    steady, restarted = drive(host, "steady"), drive(host, "restarted")
    for box in (steady, restarted):
        box.do(case["before"])
    for _ in range(2):  # what was restored is saved again
        restarted.sandbox.release()
        outcome = restarted.do("pass")
    for box in (steady, restarted):
        box.do(case["after"])
    assert restarted.printed == steady.printed != "" and outcome.new_process
    assert re.findall(r"(\S+) \(", outcome.notice) in ([], ["writer"], ["odd"])


def test_whatever_holds_a_value_that_does_not_load_is_named_and_never_half_there(box):
    box.do(
        "import numpy as np\nclass Odd:\n    def __setstate__(self, state): raise ValueError\n"
        "odd = Odd(); odd.child = child = [odd]\nin_array = np.array([odd, 1])\n"
        "closure = (lambda held: lambda: held)(odd)\nfine = Odd"
    )
    box.sandbox.release()
    outcome = box.do("pass")
    assert {variable.name for variable in outcome.variables} == {"Odd", "fine"}
    assert all(f"{name} (ValueError" in outcome.notice for name in ("odd", "child", "in_array", "closure"))


@pytest.mark.parametrize("large", ["np.arange(10**5)", "list(range(10**5))"])
def test_a_damaged_value_is_named_costs_only_itself_and_can_be_saved_again(box, large):
    box.do(f"import numpy as np\nlarge = {large}\nsmall = [1]\nboth = [small, small]")
    box.sandbox.release()
    blob = max(box.states.glob("*.blob"), key=lambda path: path.stat().st_size)
    with blob.open("r+b") as file:
        file.seek(8192)
        file.write(bytes(4096))
    outcome = box.do("final_answer([both, both[0] is small, 'large' in globals()])")
    assert outcome.answer == [[[1], [1]], True, False] and outcome.notice.endswith(
        ": large (its saved data is damaged)."
    )
    box.do(f"large = {large}")
    box.sandbox.release()
    assert box.answer("final_answer(int(sum(large)))") == 4999950000


@pytest.mark.slow
@pytest.mark.parametrize(
    "frame", ["np.ones((rows, 10))", "np.ones((rows, 20))[:, ::2]", "{'t': ['x' * 72] * rows}"]
)
def test_large_frames_come_back_after_a_step_passes_the_memory_limit(host_with, drive, frame):
    box = drive(host_with(memory_mb=2048, saved_value_mb=512))
    for name, megabytes in (("small", 196), ("large", 430)):
        box.do(
            f"import numpy as np, pandas as pd\nrows = {megabytes * 12_500}\n{name} = pd.DataFrame({frame})"
        )
    assert box.failure("held = []\nwhile True: held.append(np.ones(10**7))").kind == "MemoryLimit"
    outcome = box.do("final_answer([len(small), len(large)])")
    assert (outcome.answer, outcome.notice) == ([2_450_000, 5_375_000], "")
