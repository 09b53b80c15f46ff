"""`python app.py`, where app.py ends in GradioUI(agent).launch()."""

import shutil
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from gradio_client import Client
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
import gradio as gr, smolagents, stepglass, time
class Mine(stepglass.GradioUI):
    def create_app(self):
        with super().create_app().queue() as app:
            gr.Markdown("House rules")
        return app
ui = Mine(lambda: smolagents.CodeAgent([], smolagents.Model()), "uploads")
_, url, shared = ui.launch(auth=("ada", "pass"), head="<meta name=mine>", prevent_thread_lock=True)
assert shared is None
time.sleep(60)
"""


@pytest.mark.slow
def test_launch_takes_gradio_s_arguments_and_shares_nothing(model, tmp_path):
    (tmp_path / "app.py").write_text(PROGRAM)
    with served(model, tmp_path) as server, httpx.Client(base_url=server.url) as client:
        assert client.get("stepglass/x/events").status_code == 401
        client.post("login", data={"username": "ada", "password": "pass"}).raise_for_status()
        config = client.get("config").text
        assert "name=mine" in config and "House rules" in config
        assert client.get("config", headers={"host": "elsewhere.example"}).is_client_error


MOUNTED = """
import fastapi, gradio as gr, os, PIL.Image, smolagents, stepglass, uvicorn
model = smolagents.OpenAIModel("m", os.environ["MODEL_URL"], "key")
with stepglass.GradioUI(smolagents.CodeAgent([], model)).create_app() as chat:
    gr.Button("Paint").click(lambda: PIL.Image.new("RGB", (9, 9)), None, gr.Image(elem_id="mine"))
app = gr.mount_gradio_app(fastapi.FastAPI(), chat, "/chat")
uvicorn.run(app, port=int(os.environ["GRADIO_SERVER_PORT"]), access_log=False, timeout_graceful_shutdown=1)
"""


@pytest.mark.slow
def test_the_app_is_added_to_and_mounted_with_its_guard(browser, model, tmp_path):
    (tmp_path / "app.py").write_text(MOUNTED)
    model.say(*[tagged("open('a.txt', 'w').write('kept')\nfinal_answer(['Done', 'a.txt'])")] * 2)
    with served(model, tmp_path) as server:
        url = f"{server.url}chat/"
        retrying = httpx.Client(transport=httpx.HTTPTransport(retries=8), base_url=url, timeout=30)
        with retrying as stranger:
            stranger.get("").raise_for_status()  # uvicorn starts after the app has said where it is
            page = visit(browser, url)
            send(page, "Write it.")
            expect(page.locator(".sg-answer")).to_contain_text("Done")
            export = f"stepglass/{page.url.partition('c=')[2]}/export.md"
            assert page.request.get(url + export).ok and stranger.get(export).is_client_error
        expect(page.locator("#views > .tab-wrapper [role=tab]")).to_have_text(["Chat", "Evaluate", "More"])
        page.get_by_role("tab", name="More").click()
        page.get_by_role("button", name="Paint").click()
        expect(page.locator("#mine img")).to_have_js_property("naturalWidth", 9)
        page.context.close()
        with closing(Client(url, download_files=tmp_path)) as client:
            _, (file,), _ = client.predict("Again.", api_name="/chat")
        assert Path(file).read_text() == "kept"


def test_a_page_that_would_lack_the_guard_is_refused():
    import gradio as gr

    class Mine(GradioUI):
        def create_app(self):
            return gr.Blocks()

    with pytest.raises(Refused, match="cannot go inside another page"):
        gr.TabbedInterface([GradioUI(None).create_app()])
    with pytest.raises(Refused, match="must return super"):
        Mine(None).launch()
