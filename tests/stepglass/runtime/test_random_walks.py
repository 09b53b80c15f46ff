"""Random steps, restarts, kills and branches, beside a plain interpreter that is never interrupted."""

import json
import random
import re
import subprocess
import sys

import pytest

from stepglass.core.projections import saved_steps
from tests.serving import SOURCES, environment
from tests.talk import cell, of, printed

START = "n, log = 0, []\nheld = {'log': log}\n"
START += "def write(name, text):\n    with open(name, 'w') as file: file.write(text)\n"
STEPS = [
    "n += {k}",
    "log.append(n)",
    "log = log + [{k}]",
    "held['k{k}'] = list(range({k} * 4000))",
    "write('f{k}.txt', str(n))",
    "n += 1\n1 / 0",
    "def scale(v): return v * {k} + n\nheld['scale'] = scale",
]
LOOK = "print(n, log, held['log'], [(k, v(2) if k == 'scale' else sum(v)) for k, v in held.items()])\n"
FULL_START = """import decimal, os, random, numpy as np, pandas as pd
top = os.getcwd(); random.seed(1); np.random.seed(1)
grid = np.zeros((100, 100)); row = grid[1]
frame = pd.DataFrame({'a': pd.array(range(9000))}); old = frame.copy(deep=False)
write('own.py', 'RATE = 1\\ndef tax(v): return v * RATE'); import own
"""
FULL_STEPS = [
    "row += np.random.rand() + random.random()",
    "old = frame.copy(deep=False)",
    "frame.iloc[0, 0] = n + {k}",
    "own.RATE += {k}",
    "os.makedirs('d{k}', exist_ok=True); os.chdir('d{k}')",
    "os.chdir(top)",
    "[os.remove(name) for name in sorted(os.listdir())[:3] if name.endswith('.txt')]; pass",
    "decimal.getcontext().prec = {k} + 2; os.environ['K'] = '{k}'",
]
FULL_LOOK = """print(grid.sum(), frame.a[0], old.a[0], own.tax(2), decimal.Decimal(1) / 3)
paths = [f'{at}/{name}' for at, _, names in os.walk(top) for name in names]
print(os.getenv('K'), os.path.relpath('.', top))
print(sorted((os.path.relpath(path, top), open(path).read()) for path in paths))
"""
PLAIN = """
import json, sys
scope = {}
for source in json.load(sys.stdin):
    try: exec(source, scope)
    except ZeroDivisionError: pass
"""
VICTIM = """
import json, os, sys, threading
from stepglass import App, load_settings
chat = App(load_settings()).open(sys.argv[1])
list(chat.follow(chat.run_cell("pass")))
threading.Timer(float(sys.argv[2]), os.kill, [os.getpid(), 9]).start()
for source in json.loads(sys.argv[3]):
    list(chat.follow(chat.run_cell(source)))
"""


def ran(events):
    """The code of each cell that has ended, by its number."""
    codes = {reply.step: reply.code for reply in of(events, "reply")}
    return dict(enumerate((codes[step.key] for step in saved_steps(events)), 1))


def walk(seed, app, model, tmp_path, moves, kills):
    dice, sandbox = random.Random(seed), app.settings.sandbox
    full = sandbox != "monty"
    start, look = (START + FULL_START, LOOK + FULL_LOOK) if full else (START, LOOK)
    steps = STEPS + FULL_STEPS if full else STEPS

    def some_step(among=steps):
        return dice.choice(among).format(k=dice.randrange(1, 5))

    chat = app.create("local")
    cell(chat, start)
    for move in range(moves):
        action = dice.choices(
            ["step", "restart", "crash", "branch", "kill"], [10, 3, 1 if full else 0, 2, kills]
        )[0]
        if action == "step":
            cell(chat, some_step())
            continue
        if action == "restart":
            app.evict(chat.id)
        elif action == "crash":
            cell(chat, "n = row = None; os._exit(1)")
        elif action == "branch":
            cell(chat, some_step())
            chat = app.branch(chat, dice.choice(saved_steps(chat.feed.events)[1:]).key, "local")
            list(chat.follow(chat.resume(some_step())))
        else:
            app.evict(chat.id)
            # A cut-off step's files stay, as its notice says, so these write none.
            sources = [
                some_step([one for one in steps if not re.search("write|os.[mr]", one)]) for _ in range(40)
            ]
            command = [sys.executable, "-c", VICTIM, chat.id, str(dice.uniform(0, 0.3)), json.dumps(sources)]
            assert subprocess.run(
                command, env=environment(model, tmp_path, PYTHONPATH=SOURCES, sandbox=sandbox)
            ).returncode
        chat = app.open(chat.id)
        assert not chat.busy
        events = cell(chat, look)
        assert not of(events, "step_ended")[0].failure
        said = of(events, "step_ended")[0].notice
        assert action == "kill" or not said
        script = expected_cells(chat.feed.events, look)
        (plain := tmp_path / f"plain-{move}").mkdir()
        command = [sys.executable, "-B", "-c", PLAIN]
        assert printed(events) == subprocess.check_output(
            command, input=json.dumps(script), cwd=plain, text=True
        ), action


def expected_cells(events, look):
    """All that ran, less what a notice said was lost."""
    cells, lost = ran(events), set()
    for ended in of(events, "step_ended"):
        if found := re.search(
            r"checkpoint of the user's cell (\d+).*those after the user's cell (\d+)", ended.notice
        ):
            lost.update(range(int(found[2]) + 1, int(found[1]) + 1))
    kept = (source for number, source in cells.items() if number not in lost)
    return [*(source for source in kept if source != look and "os._exit" not in source), look]


def test_a_short_walk(make_app, model, tmp_path):
    walk(1, make_app(), model, tmp_path, moves=14, kills=0)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("seed", "sandbox"), [(2, "auto"), (4, "monty")])
def test_a_long_walk_with_kills(make_app, model, tmp_path, seed, sandbox):
    walk(seed, make_app(sandbox=sandbox), model, tmp_path, moves=60, kills=1.5)
