import sys
from pathlib import Path

import pytest
import smolagents

from stepglass.core.settings import Settings
from stepglass.runtime.app import App
from tests.scripted import Say

PROGRAMS = Path(__file__).parent / "programs"


def tagged(source, thought="Next."):
    return f"Thought: {thought}\n<code>\n{source}\n</code>"


def calling(name, **arguments):
    return Say(tool_calls=[{"name": name, "arguments": arguments}])


@pytest.fixture
def theirs(model):
    return smolagents.OpenAIModel("theirs", api_base=model.url, api_key="their-key-0123")


@pytest.fixture
def app_of(model, shared_sandboxes, tmp_path, monkeypatch):
    """Takes a program's FILE:NAME, an agent, or a function that makes one. All share one data folder."""
    monkeypatch.setenv("MODEL_URL", model.url)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(shared_sandboxes, "close", lambda: None)
    apps = []

    def make(agent=None, settings=None, **given):
        named = {"agent": f"{PROGRAMS}/{agent}"} if isinstance(agent, str) else {}
        settings = Settings(data=tmp_path / "data", **named, **settings or {})
        apps.append(App(settings, shared_sandboxes, agent=None if named else agent, **given))
        return apps[-1]

    yield make
    for app in apps:
        app.close()
