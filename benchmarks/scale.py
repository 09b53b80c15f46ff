"""Each heavy job at its usual size and at ten times that; and four helpers side by side."""

import json
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from gradio_client import Client, handle_file

from benchmarks.rig import grows, heading, median_of, met, respond, serving, task, timed
from stepglass.core.settings import Settings
from stepglass.runtime.app import App
from stepglass.runtime.conversation import Conversation
from tests.scripted import Say, Scripted, code
from tests.serving import environment
from tests.talk import ask

TEAM = "root: boss\nagents:\n  boss: {tools: [aide]}\n  aide: {}"


def main(folder: Path, model: Scripted, app: App) -> None:
    def run(*replies: str | Say, chat: Conversation | None = None) -> float:
        model.say(*replies)
        talking = chat or app.create("local")
        seconds = timed(lambda: ask(talking))
        assert talking.feed.events[-1].type == "answer" and not model.replies
        app.suspend(talking)
        return seconds

    def crossing(rows: int) -> float:
        make = f"import numpy as np, pandas as pd\ndf = pd.DataFrame(np.random.rand({rows}, 10))"
        return run(code(f"{make}\nfinal_answer(len(aide('Echo.', df=df)))"), code("final_answer(df)"))

    long: dict[int, Conversation] = {}

    def steps(count: int) -> float:
        long[count] = app.create("local")
        return run(
            *[code("x = 1\nprint('row\\n' * 5)")] * (count - 1), code("final_answer(1)"), chat=long[count]
        )

    def evaluation(count: int) -> float:
        rows = [{"task_id": str(n), "Question": task(answer=n), "Final answer": str(n)} for n in range(count)]
        (folder / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
        command = [sys.executable, "-m", "agent", "eval", folder, "--out", tempfile.mkdtemp(dir=folder)]
        return timed(
            lambda: subprocess.run(command, env=environment(model, folder), capture_output=True, check=True)
        )

    heading("Job at its usual size", "Usual", "Ten times", "Growth")
    grows(
        "A log of {:,} lines", 100_000, lambda n: run(code(f"for n in range({n}): print(n)\nfinal_answer(1)"))
    )
    grows("A DataFrame of {:,} × 10 to a helper and back", 200_000, crossing)
    grows("A run of {:,} steps", 200, steps)
    grows("Loading {:,} steps from the store", 200, lambda n: timed(lambda: app.store.load(long[n].id)))
    grows("`stepglass eval` of {:,} questions", 20, evaluation)
    with serving(model) as served:
        client = Client(served.url, verbose=False)

        def upload(megabytes: int) -> float:
            (file := folder / "upload.bin").write_bytes(bytes(megabytes * 10**6))
            return timed(lambda: client.predict(task(), handle_file(file), api_name="/ask"))

        grows("An upload of {:,} MB through `/ask`", 19, upload)
    waits = [code("import time\ntime.sleep(2)\nfinal_answer(1)")] * 4
    seconds = median_of(3, lambda: run(code("final_answer(parallel(aide, list('abcd')))"), *waits))
    print(f"\nFour helpers that each wait 2 s: {seconds:.2f} s. Under 3 s: {met(seconds < 3)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, Scripted(respond=respond) as scripted:
        Path(name, "team.yaml").write_text(TEAM)
        limits = {"max_steps": 2000, "run_steps": 2000, "run_tokens": 10**10, "window": 8192}
        where = {"data": Path(name, "data"), "team": f"{name}/team.yaml", "api_base": scripted.url}
        with closing(App(Settings(model="openai/scripted", **where, **limits))) as opened:
            main(Path(name), scripted, opened)
