"""Run with the first release's code, this fills a data folder and an evaluation's folder."""

import json
import sys
from contextlib import closing
from pathlib import Path

from agent.app import App
from agent.cli import main
from agent.settings import load_settings

with closing(App(load_settings())) as app:
    chat = app.create("local")
    for task in sys.argv[1:]:
        list(chat.follow(chat.ask(task, [Path("sales.csv")] if "attached" in task else [])))
with closing(App(load_settings(sandbox="monty"))) as app:
    monty = app.create("local")
    list(monty.follow(monty.run_cell("kept = [6, 7]\ndef product(): return kept[0] * kept[1]")))
Path("ids.json").write_text(json.dumps({"chat": chat.id, "monty": monty.id}))
main(["eval", "questions", "--out", "run"])
