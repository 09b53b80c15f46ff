"""`python app.py`, where app.py ends in GradioUI(agent).launch()."""

import shutil
import sys

import httpx
import pytest
from playwright.sync_api import expect

from stepglass import GradioUI
from stepglass.core.errors import Refused
from tests.serving import SOURCES, Server, send, visit
from tests.stepglass.loop.custom.conftest import PROGRAMS, tagged
from tests.talk import whole


def served(model, folder):
    return Server(model, folder, (sys.executable, "-u", "app.py"), MODEL_URL=model.url, PYTHONPATH=SOURCES)


@pytest.mark.slow
def test_the_first_agent_through_stop_and_a_restart(browser, model, tmp_path):
    shutil.copytree(PROGRAMS / "first_agent", tmp_path, dirs_exist_ok=True)
    model.say(tagged("ahead = hours_ahead('Asia/Tokyo')"), tagged("print('spinning')\nwhile True: pass"))
    with served(model, tmp_path) as server:
        page = visit(browser, server.url)
        expect(page.locator("#header")).to_contain_text("clerk-1")
        send(page, "How far ahead is Tokyo?")
        expect(page.locator(".sg-step.running .sg-log")).to_have_text("spinning")
        page.get_by_role("button", name="Stop").click()
        expect(page.locator(".sg-ended")).to_contain_text("Stopped")
        server.process.terminate()
        server.process.communicate()
        server.start()
        page.reload()
        expect(page.locator(".sg-step")).to_have_count(2)
        model.say(tagged("final_answer(f'{ahead:g} hours')"))
        page.get_by_role("button", name="Continue").click()
        expect(page.locator(".sg-answer")).to_contain_text("9 hours")
        page.context.close()
    assert whole(model.requests[-1]).count("How far ahead is Tokyo?") == 1
    assert "The user stopped this step" in model.last_text()


PROGRAM = """
import smolagents, stepglass, time
ui = stepglass.GradioUI(lambda: smolagents.CodeAgent([], smolagents.Model()), "uploads")
app = ui.create_app().queue()
_, url, shared = app.launch(auth=("ada", "pass"), head="<meta name=mine>", prevent_thread_lock=True)
assert shared is None
time.sleep(60)
"""


@pytest.mark.slow
def test_launch_takes_gradio_s_arguments_and_shares_nothing(model, tmp_path):
    (tmp_path / "app.py").write_text(PROGRAM)
    with served(model, tmp_path) as server, httpx.Client(base_url=server.url) as client:
        assert client.get("stepglass/x/events").status_code == 401
        client.post("login", data={"username": "ada", "password": "pass"}).raise_for_status()
        assert "name=mine" in client.get("config").text
        assert client.get("config", headers={"host": "elsewhere.example"}).is_client_error


def test_what_would_give_an_empty_page_is_refused():
    import fastapi
    import gradio as gr

    class Mine(GradioUI):
        def create_app(self): ...

    def add_to(app):
        with app:
            gr.Markdown("Mine")

    for use in (
        lambda app: gr.mount_gradio_app(fastapi.FastAPI(), app, "/chat"),
        lambda app: gr.TabbedInterface([app]),
        add_to,
    ):
        with pytest.raises(Refused, match="Call launch"):
            use(GradioUI(None).create_app())
    with pytest.raises(Refused, match="would not be used"):
        Mine(None).launch()
