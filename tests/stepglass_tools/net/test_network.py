import gzip
import socket
import ssl
import subprocess
import threading
import time

import httpx
import pytest

from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.stop import Stopped
from stepglass_tools.net.fetch import fetch
from stepglass_tools.net.network import is_allowed, is_public, public_client
from tests.stepglass_tools.website import Reply, Site

PRIVATE = """
    127.0.0.1 127.8.8.8 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 168.63.129.16
    224.0.0.1 255.255.255.255 198.18.0.1 :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1
"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8"]
)
def test_public_addresses(address):
    assert is_public(address)


@pytest.mark.parametrize(
    ("setting", "allowed"),
    [
        *[
            (s, True)
            for s in [
                "*",
                "Wiki.LAN",
                "a, wiki.lan",
                "wiki.lan:80",
                "10.0.0.5",
                "10.0.0.0/8",
                "http://wiki.lan/",
            ]
        ],
        *[(s, False) for s in ["", ",", "lan", "wiki.lan:81", "10.0.0.50", "10.1.0.0/16", "my-wiki.lan"]],
    ],
)
def test_the_allow_list(setting, allowed):
    assert is_allowed("wiki.lan", 80, "10.0.0.5", setting) is allowed


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_refusal_makes_no_connection(site, host, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", site.url)
    with public_client("") as client, pytest.raises(ToolError, match="STEPGLASS_ALLOW_HOSTS"):
        client.get(f"http://{host}:{site.server_port}/")
    assert site.connections == 0


def test_each_redirect_is_checked(site):
    with Site() as other, public_client(f"127.0.0.1:{site.server_port}") as client:
        site.pages["/"] = Reply(status=302, headers={"location": other.url})
        with pytest.raises(ToolError, match="not a public address"):
            client.get(site.url)
        assert (site.connections, other.connections) == (1, 0)


def test_the_address_that_was_checked_is_the_one_connected_to(site, monkeypatch):
    asked, real = [], socket.getaddrinfo

    def look_up(host, *args, **kwargs):
        asked.append(host)
        return real("127.0.0.1", *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    site.pages["/"] = "here"
    with public_client("127.0.0.1") as client:
        assert client.get(f"http://site.test:{site.server_port}/").text == "here"
    assert asked == ["site.test", "127.0.0.1"]
    assert site.requests[0].headers["host"].startswith("site.test")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(b"x" * 200_000), "over 0.1 MB"),
        (Reply(b"", headers={"content-length": "200000"}), "over 0.1 MB"),
        (Reply(gzip.compress(b"x" * 200_000), headers={"content-encoding": "gzip"}), "over 0.1 MB"),
        (Reply(b"x", headers={"content-encoding": "gzip, gzip"}), "not asked for"),
        (Reply(b"x", headers={"content-length": "9"}), "Could not reach"),
        (Reply(status=302, headers={"location": "/"}), "without end"),
        (Reply(status=302, headers={"location": "file:///notes.txt"}), "http"),
        (Reply(status=404), "404 Not Found. Check the address"),
        (Reply(status=429, headers={"retry-after": "3600"}), "limits requests"),
    ],
)
def test_bad_replies_name_their_cause(tool_context, site, reply, cause):
    tool_context.options.fetch_mb = 0.1
    site.pages["/"] = reply
    with pytest.raises(ToolError, match=cause):
        fetch(site.url)


def test_a_trickle_ends_at_the_deadline(tool_context, site):
    tool_context.options.fetch_seconds = 0.2
    site.pages["/"] = Reply(b"x" * 1000, pace=0.05)
    with pytest.raises(ToolError, match="too long"):
        fetch(site.url)


def test_stop_ends_a_wait_for_the_reply(tool_context, site):
    release = threading.Event()
    site.pages["/"] = lambda request: (tool_context.stop.set(), release.wait(60), "late")[-1]
    with pytest.raises(Stopped):
        fetch(site.url)
    release.set()


def test_retry_after_is_respected(tool_context, site, shown):
    replies = [Reply(status=429, headers={"retry-after": "1"}), "ready"]
    site.pages["/"] = lambda request: replies.pop(0)
    began = time.monotonic()
    assert fetch(site.url).content == b"ready"
    assert time.monotonic() - began >= 1
    assert "busy" in shown[0]


def test_https_checks_the_name_and_survives_slow_replies(tmp_path, monkeypatch):
    pem = tmp_path / "site.pem"
    make = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    served = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    served.load_cert_chain(pem)
    monkeypatch.setattr("stepglass_tools.net.network._tls", lambda: ssl.create_default_context(cafile=pem))

    class Secure(Site):
        def server_activate(self):
            self.socket = served.wrap_socket(self.socket, server_side=True)
            super().server_activate()

    with Secure() as site, public_client("127.0.0.1") as client:
        site.pages["/"] = Reply("ok", headers={"content-length": "2"}, pace=0.25)
        assert client.get(f"https://localhost:{site.server_port}/").text == "ok"
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            client.get(f"https://127.0.0.1:{site.server_port}/")


def test_the_hubs_own_hosts_may_be_private_on_a_space_alone(monkeypatch):
    hubs = ["huggingface.co", "router.huggingface.co", "cas-bridge.xethub.hf.co", "HF.co."]
    others = ["evilhuggingface.co", "huggingface.co.example", "someone.hf.space", "10.0.0.7"]
    assert not any(is_allowed(host, 443, "10.0.0.7", "") for host in hubs)
    monkeypatch.setenv("SPACE_ID", "owner/agent")
    assert [host for host in hubs + others if is_allowed(host, 443, "10.0.0.7", "")] == hubs
    assert not is_allowed("huggingface.co", 80, "10.0.0.7", "")
