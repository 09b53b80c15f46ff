import asyncio
import base64
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from tests.scripted import Say, Scripted, code, text_of
from tests.serving import ROOT, Server
from tests.stepglass_tools.website import Site

READ = code("import glob\nfinal_answer([open(name).read() for name in glob.glob('*')])")
OLD_CLIENT = """
import sys
from smolagents import Tool
tool = Tool.from_space(sys.argv[1], name="stepglass", description="Asks.")
print("got", tool("Go."), tool("Go.", file=sys.argv[2]))
"""


def over_mcp(server, arguments, **headers):
    async def call():
        async with (
            httpx.AsyncClient(headers=headers, timeout=60) as http,
            streamable_http_client(f"{server.url}gradio_api/mcp/", http_client=http) as (read, write, _),
            ClientSession(read, write) as session,
        ):
            await session.initialize()
            [tool] = [tool for tool in (await session.list_tools()).tools if tool.name.endswith("ask")]
            return (await session.call_tool(tool.name, arguments)).content[0].text

    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, call()).result()


@pytest.fixture
def note(tmp_path):
    (path := tmp_path / "メモ.txt").write_text("kept")
    return path


def test_ask_is_the_first_endpoint_and_takes_a_file(server, script, note):
    script.respond = lambda _: READ
    client = Client(server.url, verbose=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/ask", "/chat"]
    assert client.predict("Go.", handle_file(note), api_name="/ask") == "['kept']"
    assert "メモ.txt" in script.last_text()
    assert client.predict("Go.", api_name="/ask") == "[]"


def test_failures_are_one_sentence(server, script):
    script.say(Say("Nope.", status=401))
    client = Client(server.url, verbose=False)
    for task, cause in (("Go.", "key"), ("", "empty")):
        with pytest.raises(AppError, match=cause):
            client.predict(task, api_name="/ask")


def test_many_callers_get_their_own_answers(server, script):
    script.respond = lambda request: Say(
        code(f"final_answer({text_of(request['messages'][-1])} * 2)"), delay=0.2
    )
    client = Client(server.url, verbose=False)
    jobs = [client.submit(str(n), api_name="/ask") for n in range(20)]
    assert [job.result() for job in jobs] == [str(n * 2) for n in range(20)]


def test_stock_smolagents_loads_it_as_a_tool(server, script, note):
    script.respond = lambda _: READ
    old = [ROOT / ".venv/gradio5/bin/python", "-c", OLD_CLIENT, server.url, note]
    done = subprocess.run(old, capture_output=True, text=True)
    assert "got [] ['kept']" in done.stdout, done.stderr


def test_mcp_serves_it_and_reads_no_file_of_the_server(server, script, note):
    script.respond = lambda _: READ
    assert over_mcp(server, {"task": "Go."}) == "[]"
    inline = "data:text/plain;base64," + base64.b64encode(b"inline").decode()
    assert over_mcp(server, {"task": "Go.", "file": inline}) == "['inline']"
    (beside := server.folder / "beside.txt").write_text("kept")
    for path in (note, beside):
        assert "kept" not in over_mcp(server, {"task": "Go.", "file": str(path)})


def test_a_file_given_by_url_is_held_to_public_addresses(server, script):
    with Site() as site:
        site.pages["/inside.txt"] = "private"
        assert "STEPGLASS_ALLOW_HOSTS" in over_mcp(server, {"task": "Go.", "file": f"{site.url}/inside.txt"})
        assert not site.requests


def test_foreign_pages_and_hosts_are_turned_away(server, script):
    call = {"url": f"{server.url}gradio_api/call/ask", "json": {"data": ["Go.", None]}}
    for headers in ({"origin": "https://foreign.test"}, {"origin": "http://127.0.0.1:1"}, {"origin": "null"}):
        assert httpx.post(**call, headers=headers).status_code == 403
    rebound = {"host": "foreign.test", "origin": "http://foreign.test", "x-forwarded-host": "localhost"}
    assert httpx.post(**call, headers=rebound).status_code == 403
    assert not script.requests


def test_an_upload_opens_only_for_its_uploader_and_leaves_the_cache(server, script, note):
    with httpx.Client(base_url=server.url) as mine, httpx.Client(base_url=server.url) as other:
        mine.get("/"), other.get("/")
        [path] = mine.post("gradio_api/upload", files={"files": ("own.txt", b"own")}).json()
        assert mine.get(f"gradio_api/file={path}").text == "own"
        assert other.get(f"gradio_api/file={path}").status_code == 404
        data = {"data": ["Go.", {"path": path, "meta": {"_type": "gradio.FileData"}}]}
        assert "no longer here" in other.post("gradio_api/api/ask", json=data).text
        script.say(READ)
        assert mine.post("gradio_api/api/ask", json=data).json()["data"] == ["['own']"]
    assert not Path(path).exists()


def test_an_oversized_request_is_refused_at_the_door(server):
    assert (
        httpx.post(f"{server.url}gradio_api/api/ask", json={"data": ["x" * 4_000_000, None]}).status_code
        == 413
    )


def test_a_public_app_keeps_its_password_and_quotas_on_every_route(tmp_path):
    settings = {"proxy_host": "agent.test", "password": "sesame", "visitor_runs": 2}
    with (
        Scripted(respond=lambda _: code("final_answer('ok')")) as model,
        Server(model, tmp_path, **settings) as server,
    ):
        for path in ("gradio_api/api/ask", "gradio_api/mcp/", "stepglass/a/act"):
            proxied = {"host": "agent.test", "origin": "https://agent.test"}
            assert (
                httpx.post(server.url + path, json={"data": ["Go.", None]}, headers=proxied).status_code
                == 401
            )
        client = Client(server.url, auth=("anyone", "sesame"), verbose=False)
        assert client.predict("Go.", api_name="/ask") == "ok"
        assert over_mcp(server, {"task": "Go."}, authorization="Bearer sesame") == "ok"
        with pytest.raises(AppError, match="2 runs an hour"):
            client.predict("Go.", api_name="/ask")
        assert "2 runs an hour" in over_mcp(server, {"task": "Go."}, authorization="Bearer sesame")
    assert len(model.requests) == 2
