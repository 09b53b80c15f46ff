import os
from contextlib import closing

import pytest

from stepglass.models.hosted.learned import forget_all
from tests.scripted import Scripted
from tests.serving import SOURCES

# A developer's own settings and keys must not reach the tests.
for _name in [name for name in os.environ if name.startswith("STEPGLASS_") or name.endswith("_API_KEY")]:
    del os.environ[_name]
os.environ["PYTHONPATH"] = SOURCES  # for the programs that tests start


@pytest.fixture(autouse=True)
def fresh_endpoints():
    """A later test's server may get the same port."""
    forget_all()


@pytest.fixture
def model():
    with Scripted() as server:
        yield server


@pytest.fixture(scope="session")
def shared_sandboxes():
    from stepglass.core.limits import Limits
    from stepglass.sandbox.manager import SandboxManager

    with closing(SandboxManager(Limits(), public=False)) as sandboxes:
        yield sandboxes


@pytest.fixture
def make_app(model, shared_sandboxes, tmp_path, monkeypatch):
    """Real apps on the scripted model. They share one fork server, which takes a second to start."""
    from stepglass.core.settings import Settings
    from stepglass.runtime.app import App

    apps = []

    def make(**settings):
        usual = {
            "model": "openai/scripted",
            "api_base": model.url,
            "api_key": "owner-key-0123",
            "data": tmp_path / "data",
        }
        apps.append(App(Settings(**usual | settings), None if "sandbox" in settings else shared_sandboxes))
        return apps[-1]

    yield make
    monkeypatch.setattr(shared_sandboxes, "close", lambda: None)
    for app in apps:
        app.close()


@pytest.fixture
def chat(make_app):
    return make_app().create("local")
