"""The app in a Space's environment, with a loopback stand-in for Hugging Face's OpenID provider."""

import base64
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from playwright.sync_api import expect

from tests.scripted import Scripted, code
from tests.serving import Server, send, visit
from tests.stepglass_tools.website import Site

pytestmark = pytest.mark.slow
CLIENT, CLIENT_SECRET = "the-space", "client-secret-0123"
# A visitor's token goes only to Hugging Face's router, which no setting can move. And on a Space,
# Gradio would open a port for hot reloading on every interface. Only Gradio is told of ZeroGPU.
APP = """
import dataclasses, sys
import gradio.http_server, gradio.utils
from agent.__main__ import main
from stepglass.models.hosted.providers import PROVIDERS
PROVIDERS["huggingface"] = dataclasses.replace(PROVIDERS["huggingface"], base=sys.argv[1])
gradio.http_server.watchfn_spaces = lambda reloader: None
gradio.utils.is_zero_gpu_space = lambda: True
main(["serve"])
"""


class Provider(ThreadingHTTPServer):
    """Signs in whoever `user` names."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.key = f"http://127.0.0.1:{self.server_port}", RSAKey.generate_key(auto_kid=True)
        self.user = ""
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def tokens(self, user, nonce):
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT, "iat": now, "exp": now + 3600, "nonce": nonce}
        claims |= {"sub": f"id-of-{user}", "preferred_username": user}
        return {
            "access_token": f"token-of-{user}",
            "token_type": "bearer",
            "expires_in": 3600,
            "id_token": jwt.encode({"alg": "RS256", "kid": self.key.kid}, claims, self.key),
        }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, payload, status=200, **headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(payload).encode())

    def do_GET(self):
        url, base = urlsplit(self.path), self.server.url
        if url.path == "/.well-known/openid-configuration":
            routes = {
                name: f"{base}/{name}" for name in ("authorization_endpoint", "token_endpoint", "jwks_uri")
            }
            self.reply({"issuer": base} | routes)
        elif url.path == "/jwks_uri":
            self.reply(KeySet([self.server.key]).as_dict(private=False))
        elif url.path == "/authorization_endpoint":
            asked = dict(parse_qsl(url.query))
            back = urlsplit(asked["redirect_uri"])
            answer = urlencode({"code": f"{self.server.user} {asked['nonce']}", "state": asked["state"]})
            self.reply({}, 302, Location=f"http://{self.server.app}{back.path}?{back.query}&{answer}")
        else:
            self.reply({}, 404)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if base64.b64decode(self.headers["Authorization"].split()[1]).decode() != f"{CLIENT}:{CLIENT_SECRET}":
            return self.reply({"error": "invalid_client"}, 401)
        self.reply(self.server.tokens(*form["code"].split()))


@pytest.fixture(scope="module")
def provider():
    with Provider() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def router():
    with Scripted(respond=lambda body: code("final_answer('From the router')")) as server:
        yield server


@pytest.fixture(scope="module")
def server(provider, router, tmp_path_factory):
    space = {
        "SYSTEM": "spaces",
        "SPACE_ID": "owner/agent",
        "SPACE_AUTHOR_NAME": "owner",
        "SPACE_HOST": "owner-agent.localhost",
        "OAUTH_CLIENT_ID": CLIENT,
        "OAUTH_CLIENT_SECRET": CLIENT_SECRET,
        "OAUTH_SCOPES": "openid profile inference-api gated-repos",
        "OPENID_PROVIDER_URL": provider.url,
        "HF_ENDPOINT": provider.url,
        "HF_TOKEN": "token-of-the-owner",
        "allow_hosts": f"127.0.0.1:{router.server_port}",
        "visitor_runs": 2,
    }
    with (
        Scripted(respond=lambda body: code("final_answer('From the owner')")) as model,
        Server(
            model, tmp_path_factory.mktemp("space"), (sys.executable, "-c", APP, router.url), **space
        ) as app,
    ):
        provider.app = f"127.0.0.1:{app.port}"
        yield app


@pytest.fixture
def signed_in(browser, server, provider, page):
    def sign_in(user, page=None):
        provider.user, page = user, page or visit(browser, server.url)
        page.get_by_role("button", name="Sign in with Hugging Face").click()
        expect(page.get_by_role("button", name=f"Logout ({user})")).to_be_visible()
        expect(page.locator("#header .model")).to_contain_text("huggingface/")
        return page

    return sign_in


def ask(page, text, answers=1):
    send(page, text)
    expect(page.locator(".sg-answer")).to_have_count(answers)
    return page.url.partition("c=")[2]


def status(page, conversation):
    return page.evaluate(
        "(id) => fetch(`stepglass/${id}/export.md`).then((reply) => reply.status)", conversation
    )


@pytest.mark.timeout(300)
def test_the_visitors_own_token_pays(server, router, page, signed_in):
    ask(page, "Before signing in")
    assert [httpx.Headers(request["headers"])["authorization"] for request in server.model.requests] == [
        "Bearer owner-key-0123"
    ]
    ada, grace = signed_in("ada"), signed_in("grace")
    ask(ada, "One")
    ask(grace, "Two")
    ask(ada, "Three, on her own credit", answers=2)
    assert [httpx.Headers(request["headers"])["authorization"] for request in router.requests] == [
        f"Bearer token-of-{user}" for user in ("ada", "grace", "ada")
    ]
    assert len(server.model.requests) == 1
    stored = b"".join(path.read_bytes() for path in server.folder.rglob("*") if path.is_file())
    assert b"on her own credit" in stored
    assert b"token-of-" not in stored


@pytest.mark.timeout(300)
def test_conversations_follow_the_account(page, signed_in):
    first = signed_in("alan", page)
    conversation = ask(first, "A thought of Alan's")
    elsewhere, stranger = signed_in("alan"), signed_in("edsger")
    expect(elsewhere.locator("#conversations")).to_contain_text("A thought of Alan's")
    assert (status(elsewhere, conversation), status(stranger, conversation)) == (200, 404)
    first.get_by_role("button", name="Logout (alan)").click()
    expect(first.get_by_role("button", name="Sign in with Hugging Face")).to_be_visible()
    assert status(first, conversation) == 404


def test_sign_in_adds_nothing_to_the_api(server):
    assert list(httpx.get(f"{server.url}gradio_api/info", timeout=60).json()["named_endpoints"]) == [
        "/ask",
        "/chat",
    ]
    assert len(httpx.get(f"{server.url}gradio_api/mcp/schema", timeout=60).json()) == 2


def test_visitors_who_come_at_once_are_all_served_on_zerogpu(server):
    with httpx.Client(base_url=server.url, timeout=60) as client, ThreadPoolExecutor(20) as pool:
        events = client.get("config").json()["dependencies"]
        index = next(event["id"] for event in events if event["api_name"] == "_check_login_status")

        def join(visitor):
            event = {"data": [], "fn_index": index, "session_hash": f"visitor-{visitor}"}
            return client.post("gradio_api/queue/join", json=event).status_code

        assert set(pool.map(join, range(20))) == {200}


# As Chromium does in a frame whose cookies are blocked.
NO_STORAGE = """if (window !== top) for (const name of ["sessionStorage", "localStorage"])
    Object.defineProperty(window, name, {configurable: true, get() { throw new Error("Access is denied"); }});
"""


def test_a_frame_that_keeps_no_cookie_offers_a_tab_of_its_own(server, page):
    def without_cookie(route):
        route.fulfill(body=httpx.get(server.url).text, content_type="text/html")

    page.context.clear_cookies()
    page.add_init_script(NO_STORAGE)
    page.route(server.url, without_cookie)
    with Site() as hub:
        hub.pages["/"] = f'<iframe src="{server.url}" width="1300" height="850"></iframe>'
        page.goto(hub.url)
        with page.context.expect_page() as opened:
            page.frame_locator("iframe").get_by_role("link", name="its own tab").click()
    opened.value.locator("#header .sg-chip").first.wait_for()
    expect(opened.value.get_by_text("its own tab")).to_have_count(0)
    assert opened.value.url == server.url and page.context.cookies()
