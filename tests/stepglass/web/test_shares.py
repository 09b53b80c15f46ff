"""One visitor's floods against a real server on loopback."""

import select
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from stepglass.web.access.passwords import MOST_TRIES
from stepglass.web.upload_cache import upload_cache
from tests.talk import cell, eventually

SETTINGS = {"password": "open sesame", "visitor_disk_mb": 2, "proxy_host": "127.0.0.1"}


@pytest.fixture
def client(server):
    with ExitStack() as stack:

        def at(address, password="open sesame"):
            headers = {"x-forwarded-for": address, "cookie": f"stepglass={address:_<32}"}
            one = stack.enter_context(httpx.Client(base_url=server.url, headers=headers, timeout=60))
            if password:
                login = one.post("login", data={"username": "a", "password": password})
                one.headers["cookie"] += "".join(f"; {k}={v}" for k, v in login.cookies.items())
            return one

        yield at


@pytest.mark.parametrize("by_form", [True, False])
def test_wrong_passwords_are_slowed_and_logged(server, client, by_form):
    address = f"203.0.113.{10 + by_form}"
    guesser = client(address, password="")

    def guess(password):
        if by_form:
            return guesser.post("login", data={"username": "a", "password": password}).status_code
        return guesser.get("stepglass/loading", headers={"authorization": f"Bearer {password}"}).status_code

    assert {guess("open sesame") for _ in range(MOST_TRIES + 1)} == {200}
    with ThreadPoolExecutor(15) as pool:
        statuses = list(pool.map(guess, map(str, range(30))))
    assert statuses.count(429) == 30 - MOST_TRIES and guess("open sesame") == 429
    assert server.errors.read_text().count(f"wrong password came from '{address}'") == MOST_TRIES
    assert client("203.0.113.1").get("stepglass/loading").status_code == 200


def begin_upload(server, visitor, size):
    """The server says "100 Continue" when it starts to read."""
    unfinished = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    who = "".join(f"{name}: {visitor.headers[name]}\r\n" for name in ("x-forwarded-for", "cookie"))
    unfinished.sendall(
        f"POST /gradio_api/upload HTTP/1.1\r\nhost: 127.0.0.1\r\n{who}content-length: {size}\r\n"
        "expect: 100-continue\r\ncontent-type: multipart/form-data; boundary=b\r\n\r\n".encode()
    )
    return unfinished


def test_a_visitors_uploads_are_read_two_at_a_time(server, client):
    ann, far = client("203.0.113.4"), client("203.0.113.5")
    with ExitStack() as stack:

        def begin(visitor):
            return stack.enter_context(begin_upload(server, visitor, 1000))

        first = begin(ann)
        assert first.recv(100) and begin(ann).recv(100)
        third = begin(ann)
        assert begin(far).recv(100) and not select.select([third], [], [], 0.2)[0]
        first.close()
        assert b"100 Continue" in third.recv(100)


def test_uploads_at_once_draw_on_the_same_room(server, client):
    ann, far = client("203.0.113.2"), client("203.0.113.3")

    def upload(visitor):
        return visitor.post("gradio_api/upload", files={"files": ("a.bin", bytes(600_000))}).status_code

    with begin_upload(server, ann, 1_800_000) as unfinished:
        assert b"100 Continue" in unfinished.recv(100)
        assert (upload(ann), upload(far)) == (413, 200)
    eventually(lambda: upload(ann) == 200)


def test_slow_previews_hold_up_only_their_visitor(make_app, monkeypatch):
    from fastapi import FastAPI
    from fastapi.testclient import TestClient

    from stepglass.web.access.policy import AccessPolicy
    from stepglass.web.access.visitor import Visitor
    from stepglass.web.http.routes import routes

    app, web = make_app(public=True), FastAPI()
    web.include_router(routes(AccessPolicy(app)))
    slow, other = app.create("ann"), app.create("bob")
    cell(other, "x = 41 + 1")
    asked, begun, go_on = [], [], threading.Event()
    monkeypatch.setattr(slow, "preview", lambda *_: begun.append(1) or (go_on.wait(20) and []))

    async def identified(scope, receive, send):
        name = "ann" if slow.id in scope.get("path", "") else "bob"
        asked.append(name)
        await web(scope | {"visitor": Visitor(f"{name}'s address", name)}, receive, send)

    with TestClient(identified) as client, ThreadPoolExecutor(60) as pool:
        looks = [pool.submit(client.get, f"/stepglass/{slow.id}/preview/variable?name=x") for _ in range(60)]
        eventually(lambda: asked.count("ann") == 60 and len(begun) >= 2)
        assert "42" in client.get(f"/stepglass/{other.id}/preview/variable?name=x").text
        for chat in (other, slow):
            assert client.post(f"/stepglass/{chat.id}/act", json={"do": "stop"}).status_code == 200
        assert len(begun) == 2 and not any(look.done() for look in looks)
        go_on.set()


def test_a_new_server_clears_a_killed_ones_uploads_and_not_a_live_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with upload_cache(tmp_path) as live:
        killed = shutil.copytree(live, f"{live}-killed")
        with upload_cache(tmp_path):
            assert Path(live).exists() and not Path(killed).exists()
