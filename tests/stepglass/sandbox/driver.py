"""Plays the agent loop's part."""

import json
import time

from stepglass.core.types import SavedStep
from stepglass.sandbox.contract import Step
from stepglass_tools.base.stop import Stop


class FileJournal:
    """Outlasts its process, as a conversation's log does."""

    def __init__(self, path):
        self.path = path

    def steps(self):
        rows = map(json.loads, self.path.read_text().splitlines() if self.path.exists() else [])
        return [SavedStep(key, f"step {key}", (), *rest) for key, *rest in rows]

    def record(self, key, checkpoint, replaced, problem):
        with self.path.open("a") as file:
            file.write(json.dumps([key, checkpoint, problem]) + "\n")


class Driver:
    def __init__(self, host, root):
        self.folder, self.states = root / "folder", root / "states"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.journal = FileJournal(root / "journal")
        self.sandbox = host.open(self.folder, self.states, self.journal)
        self.tools = {"echo": lambda value: value}
        self.key = len(self.journal.steps())

    def run(self, code, stop_on=None):
        """Presses Stop when `stop_on` is printed."""
        self.key += 1
        self.writes, self.shown, self.stop = [], [], Stop()

        def write(text):
            self.writes.append(text)
            if stop_on and stop_on in self.printed and not self.stop.is_set():
                self.stopped_at = time.monotonic()
                self.stop.set()

        def call(name, args, kwargs, cwd):
            return self.tools[name](*args, **kwargs)

        signatures = {name: "(value)" for name in self.tools if not name.startswith("_")}
        return self.sandbox.run(Step(self.key, code, signatures, call, write, self.shown.append, self.stop))

    @property
    def printed(self):
        return "".join(self.writes)

    def do(self, code):
        outcome = self.run(code)
        assert outcome.failure is None, outcome.failure
        return outcome

    def answer(self, code):
        outcome = self.do(code)
        assert outcome.rendering
        return outcome.answer

    def failure(self, code):
        failure = self.run(code).failure
        assert failure
        return failure


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
