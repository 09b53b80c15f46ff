import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from pydantic import ValidationError

from stepglass_tools.base.context import using
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.stop import Stop, Stopped
from stepglass_tools.remote.mcp import Mcp
from stepglass_tools.remote.mcp_server import McpServer
from tests.stepglass_tools.remote.apps import running
from tests.stepglass_tools.website import Reply

SCRIPT = Path(__file__).with_name("mcp_server.py")
STDIO = {"command": sys.executable, "args": [str(SCRIPT)]}
pytestmark = pytest.mark.usefixtures("tool_context")


def load(**fields):
    server = Mcp("m", McpServer(**fields))
    assert server.wait(60)
    return closing(server)


@pytest.fixture(scope="module")
def url():
    with running(sys.executable, SCRIPT, "http") as address:
        yield address


@pytest.fixture(scope="module", params=["stdio", "/mcp", "/old/sse"])
def tools(request, url):
    with load(**STDIO if request.param == "stdio" else {"url": url + request.param}) as server:
        assert not server.error
        yield server.functions


def test_signatures_and_values(tools):
    assert tools["m_add"].signature == "(a: int, b: Annotated[int, '0..9'] = 1) -> int"
    assert tools["m_add"].description == "Adds. b: A digit."
    assert tools["m_add"](np.int64(2)) == 3
    assert (
        tools["m_find_place"].signature == "(name: Literal['Tokyo', 'Osaka']) -> {'name': str, 'km': float}"
    )
    assert tools["m_find_place"]("Osaka") == {"name": "Osaka", "km": 500}
    text, picture = tools["m_draw"]()
    assert (text, picture.size) == ("A picture", (2, 3))
    with pytest.raises(ToolError, match="less than or equal to 9"):
        tools["m_add"](1, b=10)


def test_progress_shows_and_stop_reaches_the_server(tools, tool_context, shown):
    stop = Stop()
    context = replace(tool_context, stop=stop, progress=lambda line: (shown.append(line), stop.set()))
    with using(context), pytest.raises(Stopped):
        tools["m_slow"]()
    assert shown == ["Working 1/4"]
    assert tools["m_was_cancelled"]() is True


def test_a_program_gets_only_its_own_keys_restarts_after_a_crash_and_ends_on_close(monkeypatch):
    monkeypatch.setenv("FOR_IT", "given")
    monkeypatch.setenv("OPENAI_API_KEY", "not given")
    with load(**STDIO, env={"KEY": "is ${FOR_IT}"}) as server:
        with pytest.raises(ToolError, match="went away"):
            server.functions["m_crash"]()
        seen = server.functions["m_surroundings"]()
    assert seen["KEY"] == "is given"
    assert not {"FOR_IT", "OPENAI_API_KEY"} & seen.keys()
    assert not psutil.pid_exists(int(seen["pid"]))


def test_a_session_that_the_server_has_ended_is_opened_again(url):
    with load(url=url + "/mcp") as server:
        session = server.functions["m_surroundings"]()["mcp-session-id"]
        httpx.delete(url + "/mcp", headers={"mcp-session-id": session}, trust_env=False).raise_for_status()
        assert server.functions["m_surroundings"]()["mcp-session-id"] != session


def test_an_http_server_that_dies_during_a_call(tool_context, monkeypatch):
    monkeypatch.setattr("stepglass_tools.remote.mcp_connection.PING_SECONDS", 0.1)
    with ExitStack() as process:
        address = process.enter_context(running(sys.executable, SCRIPT, "http"))
        context = replace(tool_context, progress=lambda line: process.close())
        with (
            load(url=address + "/mcp") as server,
            using(context),
            pytest.raises(ToolError, match="went away"),
        ):
            server.functions["m_slow"]()


def test_headers_and_the_filter(url, monkeypatch):
    monkeypatch.setenv("KEY", "secret")
    with load(
        url=url + "/mcp", headers={"Authorization": "Bearer ${KEY}"}, tool_filter=["surroundings"]
    ) as server:
        (function,) = server.functions.values()
        assert function()["authorization"] == "Bearer secret"
    with load(url=url + "/mcp", tool_filter=["ad"]) as server:
        assert "has no tool ad. It has: add" in server.error


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"command": "no-such-program"}, "no-such-program"),
        ({"command": sys.executable, "args": ["-c", "pass"]}, "starts it"),
        (STDIO | {"env": {"KEY": "${NOT_SET_HERE}"}}, "NOT_SET_HERE, which is not set"),
    ],
)
def test_a_server_that_does_not_start(fields, cause):
    with load(**fields) as server:
        assert cause in server.error


def test_a_refusal_does_not_quote_the_url(site):
    site.pages["/mcp"] = Reply(status=401)
    with load(url=site.url + "/mcp?key=secret") as server:
        assert "401" in server.error
        assert "secret" not in server.error


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"url": "http://a", "command": "b"},
        {"url": "a"},
        {"command": "b", "headers": {"a": "b"}},
        {"comand": "b"},
    ],
)
def test_entries_that_are_refused(fields):
    with pytest.raises(ValidationError):
        McpServer(**fields)
