"""The Hub, and apps that misbehave, played by a plain web site."""

import contextvars
import json
import sys
import threading
from types import SimpleNamespace

import httpx
import pytest

from stepglass_tools.base.errors import ToolError
from stepglass_tools.remote import hub, loading
from stepglass_tools.remote.space import Space, name_for
from tests.stepglass_tools.remote.test_space import load
from tests.stepglass_tools.website import Reply, Site

FACTS = "/api/spaces/ann/paint"


def play_app(site, output=None, index=0, app_id=1):
    done = {"msg": "process_completed", "event_id": "e", "success": True, "output": {"data": [output]}}
    site.pages |= {
        "/config": {
            "protocol": "sse_v3",
            "app_id": app_id,
            "components": [{"id": 1, "type": "file"}],
            "dependencies": [{"id": index, "api_name": "go", "inputs": [], "outputs": [1]}],
        },
        "/info": {"named_endpoints": {"/go": {"parameters": [], "returns": [{"label": "out"}]}}},
        "/app_id": {"app_id": app_id},
        "/queue/join": {"event_id": "e"},
        "/queue/data": f"data: {json.dumps(done)}\n\n",
    }


@pytest.fixture
def the_hub(monkeypatch):
    with Site() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", "hf_environment")
        yield server


@pytest.mark.parametrize(
    ("address", "token"),
    [("ann/paint", "hf_given"), ("https://huggingface.co/spaces/ann/paint/tree/main", None)],
)
def test_only_the_given_token_is_sent_and_only_to_the_hub(the_hub, site, address, token):
    the_hub.pages[FACTS] = {"host": site.url, "sdk": "gradio", "runtime": {"stage": "RUNNING"}}
    play_app(site)
    assert list(load(address, token=token).functions) == ["app"]
    assert the_hub.requests[0].headers["authorization"] == (token and f"Bearer {token}")
    assert "hf_" not in "".join(str(request.headers) for request in site.requests)


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://ann-paint.hf.space/config", True),
        ("http://ann-paint.hf.space/", False),
        ("https://ann-paint.hf.space.example.org/", False),
        ("https://ann.hf.space@example.org/", False),
        ("https://myhf.space/", False),
        ("https://ann-other.hf.space/", False),
    ],
)
def test_who_sees_the_tokens(url, sent, monkeypatch):
    visit = contextvars.ContextVar("request")
    visit.set(SimpleNamespace(headers={"x-ip-token": "quota"}))
    monkeypatch.setitem(
        sys.modules, "gradio.context", SimpleNamespace(LocalContext=SimpleNamespace(request=visit))
    )
    request = httpx.Request("GET", url, headers={"x-hf-authorization": "from before a redirect"})
    hub.signing("hf_x", "ann-paint.hf.space" if "other" in url else request.url.host)(request)
    got = request.headers.get("x-hf-authorization"), request.headers.get("x-ip-token")
    assert got == (("Bearer hf_x", "quota") if sent else (None, None))


@pytest.mark.parametrize(
    ("stage", "cause"),
    [("SLEEPING", "asleep"), ("PAUSED", "paused"), ("RUNTIME_ERROR", "crashed"), ("BUILDING", "being built")],
)
def test_a_space_that_is_not_running(the_hub, site, stage, cause):
    the_hub.pages[FACTS] = {"host": site.url, "runtime": {"stage": stage}}
    site.pages["/config"] = Reply(status=503)
    assert cause in load("ann/paint").error


def test_other_causes(the_hub, site):
    the_hub.pages[FACTS] = Reply(status=401)
    assert "does not exist or is private" in load("ann/paint").error
    assert "not a Gradio app" in load(site.url).error
    site.pages["/config"] = "<p>Hello</p>"
    assert "does not answer as a Gradio app" in load(site.url).error
    site.pages["/config"] = {"version": "3.50.2"}
    assert "3.50.2, which is too old" in load(site.url).error
    assert "address" in load("http://[oops").error
    play_app(site)
    site.pages["/config"]["dependencies"] *= 6000
    assert "over 10,000 inputs and outputs" in load(site.url).error


def test_loading_blocks_nobody_and_is_tried_again_after_a_pause(site, monkeypatch):
    monkeypatch.setattr(loading, "FIRST_PAUSE", 1000)
    release = threading.Event()
    site.pages["/config"] = lambda request: release.wait(60) and Reply(status=503)
    space = Space("app", site.url, trusted=True, token=None, allow_hosts="")
    assert not space.wait(0.05)
    release.set()
    assert space.wait(60)
    play_app(site)
    assert space.wait(60)
    assert "asleep" in space.error
    monkeypatch.setattr(loading, "time", SimpleNamespace(monotonic=lambda: float("inf")))
    assert space.wait(60)
    assert (space.error, list(space.functions)) == ("", ["app"])


def test_file_addresses_in_a_result_are_checked(tool_context, site):
    with Site() as other:
        play_app(site, {"path": other.url + "/a.txt", "meta": {"_type": "gradio.FileData"}})
        space = Space("app", site.url, trusted=False, token=None, allow_hosts=f"127.0.0.1:{site.server_port}")
        assert space.wait(60)
        with pytest.raises(ToolError, match="not a public address"):
            space.functions["app"]()
        assert other.connections == 0


def test_a_returned_name_stays_in_the_working_folder(tool_context, site):
    play_app(site, {"path": "a", "orig_name": "../../a.txt", "meta": {"_type": "gradio.FileData"}})
    site.pages["/file=a"] = b"content"
    assert str(load(site.url).functions["app"]()) == "a.txt"


def test_an_app_that_has_moved(tool_context, site):
    play_app(site, "here")
    site.pages["/old/config"] = Reply(status=301, headers={"location": "/config"})
    assert load(site.url + "/old").functions["app"]() == "here"


def test_an_updated_app_is_called_by_its_new_number(tool_context, site):
    play_app(site)
    call = load(site.url).functions["app"]
    play_app(site, index=7, app_id=2)
    call()
    assert [json.loads(r.body)["fn_index"] for r in site.requests if r.path == "/queue/join"] == [7]


@pytest.mark.parametrize(
    ("path", "reply", "cause"),
    [
        ("/queue/join", Reply(status=503), "full queue"),
        ("/queue/join", "<p>Preparing</p>", "as a Gradio app does"),
        ("/queue/data", "", "hung up"),
        ("/queue/data", 'data: {"msg": "process_completed", "output": {"error": null}}\n\n', "not say why"),
        ("/queue/data", "data: [1]\n\n", "as a Gradio app does"),
        ("/app_id", Reply(status=503), "asleep"),
    ],
)
def test_a_call_that_goes_wrong(tool_context, site, path, reply, cause):
    play_app(site)
    call = load(site.url).functions["app"]
    site.pages[path] = reply
    with pytest.raises(ToolError, match=cause):
        call()


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("black-forest-labs/FLUX.1-schnell", "flux_1_schnell"),
        ("huggingface.co/spaces/ann/3D-paint?logs=1", "n3d_paint"),
        ("https://ann-paint.hf.space/?__theme=dark", "ann_paint"),
        ("https://example.org/apps/import/", "import_"),
        ("http://127.0.0.1:7860", "space"),
        ("http://[oops", "space"),
    ],
)
def test_suggested_names(address, name):
    assert name_for(address) == name
