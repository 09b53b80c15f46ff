import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest
from huggingface_hub import constants

from stepglass.cli.main import parser
from stepglass.core.errors import Refused
from tests.stepglass.deploy.hub import WRITE, Hub

TOOL = 'def shout(text: str) -> str:\n    """Shouts."""\n    return text.upper()\n'


@dataclass
class Outcome:
    out: str
    warnings: str
    refusal: str


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


def only_loopback(host, *rest, look_up=socket.getaddrinfo):
    if host != "127.0.0.1":
        pytest.fail(f"A request was about to go to {host}.")
    return look_up(host, *rest)


@pytest.fixture
def hub():
    with Hub() as server:
        yield server


@pytest.fixture
def deploy(hub, tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, with none of the developer's variables or tokens."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    # HF_ENDPOINT was read into both of these at import.
    downloads = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", downloads)
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    for name in ("HF_TOKEN_PATH", "AGENT_HARNESSES_PATH"):
        monkeypatch.setattr(constants, name, str(tmp_path / ".hub" / name))

    def run(*flags, space="ada/agent", **environment):
        usual = {"HF_TOKEN": WRITE, "HOME": str(tmp_path / ".home")}
        arguments, refusal = parser().parse_args(["deploy", space, *flags]), ""
        with patch.dict(os.environ, usual | environment, clear=True):
            try:
                assert arguments.command(arguments) == 0
            except Refused as error:
                refusal = str(error)
        return Outcome(*capsys.readouterr(), refusal)

    return run
