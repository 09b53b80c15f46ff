"""A task on an OpenAI-compatible server that we did not write: `transformers serve`."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from huggingface_hub import snapshot_download

from tests.serving import free_port
from tests.stepglass.models.embedded.conftest import TINY
from tests.talk import ask, eventually, of

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
NAME = TINY.removeprefix("local/")
TASK = "Repeat this exactly:\n```python\nfinal_answer(6 * 7)\n```"


@pytest.fixture(scope="module")
def served():
    folder = snapshot_download(NAME, allow_patterns=["*.json", "merges.txt", "model.safetensors"])
    root = f"http://127.0.0.1:{(port := free_port())}"
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--port", str(port)]
    command += ["--host", "127.0.0.1", "--device", "cpu", "--dtype", "float32"]

    def is_up():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{root}/health").is_success

    with subprocess.Popen(
        command, env=os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    ) as process:
        try:
            eventually(is_up, 300)
            yield {"model": f"openai/{folder}", "api_base": f"{root}/v1"}
        finally:
            process.terminate()


@pytest.mark.parametrize("route", ["", "litellm/"], ids=["direct", "LiteLLM"])
def test_a_task_runs_to_its_answer(served, make_app, route):
    settings = served | {"model": route + served["model"], "model_options": {"temperature": 0}}
    events = ask(make_app(**settings, max_steps=2).create("local"), TASK)
    assert (events[-1].type, events[-1].text) == ("answer", "42"), of(events, "reply")
    assert len(of(events, "delta")) > 1 and of(events, "usage")[0].input > 300


def test_an_option_that_it_refuses_is_dropped_and_its_cut_is_seen(served, make_app):
    app = make_app(**served, model_options={"top_k": 5, "max_tokens": 3}, max_steps=1)
    events = ask(app.create("local"), TASK)
    assert "refused the option top_k" in of(events, "notice")[0].text
    assert of(events, "step_ended")[0].problem == "cut_off"
