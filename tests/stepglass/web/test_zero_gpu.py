"""The real `spaces` package and embedded model, with a loopback stand-in for ZeroGPU's scheduler."""

import sys

import pytest
from playwright.sync_api import expect

from tests.scripted import Scripted
from tests.serving import Server, send, visit
from tests.stepglass.models.embedded.conftest import TINY
from tests.stepglass_tools.website import Reply, Site
from tests.talk import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
# `spaces` expects a CUDA build of torch. There is no GPU, so the process that is granted one uses the CPU.
APP = """
import torch
torch.version.cuda = torch.version.cuda or "13.0"
torch._C._cuda_init = getattr(torch._C, "_cuda_init", None)
torch.cuda._is_in_bad_fork = bool
import gradio.http_server, spaces.zero.torch
from agent.__main__ import main
from stepglass.models.embedded import zero_gpu
gradio.http_server.watchfn_spaces = lambda reloader: None
spaces.zero.torch.init = spaces.zero.torch.move = lambda *given, **named: None
zero_gpu.DEVICE = "cpu"
main(["serve"])
"""
# What the Hub's page does for the frame in it.
HUB_PAGE = """
window.supports_zerogpu_headers = true;
window.parent = { postMessage: (asked, origin, [port]) => port.postMessage({ "x-ip-token": window.token }) };
"""
GRANT = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "allowed"}


@pytest.fixture(scope="module")
def scheduler():
    answers = {"spent": Reply({"left": 0, "wait": 600}, 429), "expired": Reply({}, 401)}
    with Site() as site:
        site.pages = {path: {} for path in ("/startup-report", "/allow", "/release")}
        site.pages["/schedule"] = lambda request: answers.get(request.query.get("token"), GRANT)
        yield site


@pytest.fixture(scope="module")
def server(scheduler, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zero")
    space = {
        "SPACE_ID": "owner/agent",
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": scheduler.url,
        "ZEROGPU_OFFLOAD_DIR": folder / "offload",
        "OMP_NUM_THREADS": 1,  # a pool of threads may not survive the fork
        "STEPGLASS_MODEL": TINY,
        "model_options": '{"max_tokens": 4}',
        "max_steps": 1,
    }
    with Scripted() as unused, Server(unused, folder, (sys.executable, "-c", APP), **space) as app:
        yield app


def tokens(scheduler):
    return {request.query.get("token") for request in scheduler.requests if request.path == "/schedule"}


def ran(browser, server, scheduler, token):
    scheduler.requests.clear()
    page = visit(browser, server.url, extra_http_headers={"x-ip-token": token})
    send(page, "What is 6 times 7?")
    expect(page.get_by_text("no answer within the limit")).to_be_visible(timeout=240_000)
    assert tokens(scheduler) == {token}
    return page


def test_a_message_and_continue_each_spend_the_visitors_own_allowance(browser, server, scheduler, page):
    ada = ran(browser, server, scheduler, "ada")
    assert "on the CPU" not in ada.content()
    ada.context.set_extra_http_headers({})
    ada.evaluate(f"() => {{ window.token = 'ada-again'; {HUB_PAGE} }}")
    ada.get_by_role("button", name="Continue").click()
    eventually(lambda: "ada-again" in tokens(scheduler))
    expect(ada.get_by_text("no answer within the limit")).to_have_count(2, timeout=240_000)
    assert None not in tokens(scheduler)


@pytest.mark.parametrize(("token", "words"), [("spent", "allowance is used up"), ("expired", "has expired")])
def test_without_a_gpu_it_says_why_and_goes_on(browser, server, scheduler, page, token, words):
    expect(ran(browser, server, scheduler, token).get_by_text(words)).to_have_count(1)
