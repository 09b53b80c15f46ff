"""What a checkpoint adds to a small step, through a real conversation with an instant model."""

import statistics
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from stepglass import App
from stepglass.core.settings import Settings
from tests.scripted import Scripted, code
from tests.talk import ask, cell, of

STEPS = 30
FOLDERS = {
    "An empty folder": "pass",
    "5,000 files": "for n in range(5000): open(f'{n}.txt', 'w').write(str(n))",
    "A file of 1 GB": "import os\nwith open('a', 'wb') as file: file.writelines([os.urandom(10**6)] * 1000)",
}


def main() -> None:
    with Scripted() as model, tempfile.TemporaryDirectory() as data:
        settings = Settings(model="openai/scripted", api_base=model.url, data=Path(data), max_steps=STEPS + 1)
        with closing(App(settings)) as app:
            for name, setup in FOLDERS.items():
                chat = app.create("local")
                cell(chat, setup)
                cell(chat, "pass")
                model.requests.clear()
                model.say(*[code("x = 1")] * STEPS, code("final_answer(x)"))
                last = of(ask(chat), "step_started")[-1]
                step = statistics.median(b["at"] - a["at"] for a, b in pairwise(model.requests))
                began = time.perf_counter()
                app.branch(chat, last.seq, "local")
                print(
                    f"{name:<18} a step {step * 1000:5.1f} ms   a branch {time.perf_counter() - began:5.2f} s"
                )


if __name__ == "__main__":
    main()
