import io
import threading

import pytest
import smolagents
from PIL import Image

from stepglass.models.adapter import adapt
from stepglass.models.contract import ChatTurn, ModelError, ToolCall
from stepglass_tools.base.stop import Stopped
from tests.scripted import Say
from tests.stepglass.models.conftest import KEY, Asking


def stock(server):
    quiet = {"client_kwargs": {"max_retries": 0}, "retry": False}
    return adapt(smolagents.OpenAIModel("gpt-4o", api_base=server.url, api_key=KEY, **quiet))


def test_a_streaming_model_with_a_retry(scripted):
    scripted.say(
        Say("Down", status=503), Say("Four words are here.", tool_calls=[{"name": "f", "arguments": "{}"}])
    )
    reply = Asking(stock(scripted))()
    assert (reply.text, reply.tool_calls) == ("Four words are here.", (ToolCall("f", "{}"),))
    assert reply.usage.output == 5 and reply.usage.cost > 0


def test_its_errors_hide_its_key(scripted):
    scripted.say(Say(f"Not for {KEY}", status=403))
    with pytest.raises(ModelError, match=r"Not for \[hidden\]"):
        Asking(stock(scripted))()


def test_a_model_that_only_generates_gets_pictures():
    class Looker(smolagents.Model):
        def generate(self, messages, **_):
            return smolagents.ChatMessage("assistant", str(messages[0].content[1]["image"].size))

    Image.new("RGB", (3, 2)).save(file := io.BytesIO(), "PNG")
    assert Asking(adapt(Looker()), [ChatTurn("user", "Size?", (file.getvalue(),))])().text == "(3, 2)"


def test_stop_does_not_wait_for_it():
    released = threading.Event()

    class Slow(smolagents.Model):
        def generate(self, messages, **_):
            ask.stop.set()
            released.wait()

    ask = Asking(adapt(Slow()))
    with pytest.raises(Stopped):
        ask()
    released.set()
