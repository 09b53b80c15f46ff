import os
import re
import socket
import time

import pytest

from stepglass.models import complete as completing
from stepglass.models.choose import open_model
from stepglass.models.contract import ChatTurn, ModelChoice, Request
from stepglass_tools.base.stop import Stop
from tests.scripted import Scripted
from tests.stepglass.models.providers import Providers

KEY = "secret-0123456789"
TURNS = (ChatTurn("system", "Be brief."), ChatTurn("user", "Hello"))


@pytest.fixture
def own_servers_only(monkeypatch):
    """No key of the developer's is used, and a connection to any port not in this set fails the test."""
    for name in list(os.environ):
        if re.search("_API_|_TOKEN|_BASE_URL|^AWS_|^OPENAI_|_PROXY$", name, re.I):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(completing, "FIRST_WAIT", 0.01)
    ports, strays, look_up = set(), [], socket.getaddrinfo

    def guarded(host, port, *args, **kwargs):
        if host != "127.0.0.1" or port not in ports:
            strays.append((host, port))
            raise socket.gaierror("not a server of this test")
        return look_up(host, port, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield ports
    assert not strays


@pytest.fixture
def server(own_servers_only):
    with Providers() as running:
        own_servers_only.add(running.server_port)
        yield running


@pytest.fixture
def scripted(own_servers_only):
    with Scripted() as running:
        own_servers_only.add(running.server_port)
        yield running


class Asking:
    """Asks a model once, and keeps what a user would have seen."""

    def __init__(self, model, turns=TURNS):
        self.model = open_model(model) if isinstance(model, ModelChoice) else model
        self.shown, self.statuses, self.stop = [], [], Stop()
        self.request = Request(turns, self.stop, lambda text, until: self.statuses.append((text, until)))

    def __call__(self, end_at=None):
        show = self.shown.append
        return completing.complete(
            self.model, self.request, lambda text, _: show(text), self.shown.clear, end_at
        )


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
