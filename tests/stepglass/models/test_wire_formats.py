"""Each provider's real client against a server that speaks its format."""

import gc
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from stepglass.loop.reply.reading import invented_observation
from stepglass.models.contract import ChatTurn, ContextOverflow, ModelChoice, ModelError
from stepglass_tools.base.stop import Stopped
from tests.scripted import Say, code
from tests.stepglass.models.conftest import KEY, TURNS, Asking, eventually
from tests.stepglass.models.providers import CACHED, INPUT, OUTPUT

AWS = {"aws_region_name": "eu-west-1", "aws_access_key_id": "AKIDEXAMPLE", "aws_secret_access_key": KEY}
MODELS = {
    "openai": "openai/gpt-4o",
    "anthropic": "anthropic/claude-sonnet-4-6",
    "bedrock": "bedrock/us.amazon.nova-pro-v1:0",
    "azure": "azure/my-deployment",
    "ollama": "ollama_chat/my-model:8b",
    "gemini": "gemini/gemini-flash-latest",
    "mistral": "mistral/mistral-large-latest",
    "deepinfra": "deepinfra/some/model",
}
every_provider = pytest.mark.parametrize("provider", MODELS)


def choice(provider, server, **options):
    if provider == "bedrock":
        return ModelChoice(MODELS[provider], server.root, options=AWS | options)
    return ModelChoice(MODELS[provider], server.root, KEY, options)


@every_provider
def test_streams_text_reasoning_and_usage(provider, server):
    text = "合計は 5 です。" + "la, " * 150
    server.say(Say(text, reasoning="Add them up."))
    ask = Asking(choice(provider, server, temperature=1))
    reply = ask()
    assert (reply.text, reply.reasoning, reply.cut_off) == (text, "Add them up.", False)
    assert "".join(ask.shown) == text
    assert (reply.usage.input, reply.usage.output) == (INPUT, OUTPUT)
    [sent] = server.requests
    assert '"temperature": 1' in json.dumps(sent)
    assert '"stop' not in json.dumps(sent)


@every_provider
def test_reports_the_token_limit(provider, server):
    server.say(Say("x = [1,", finish="length"))
    assert Asking(choice(provider, server))().cut_off


@every_provider
def test_outlasts_faults_in_a_row(provider, server):
    server.say(Say("Slow down", status=429, headers={"Retry-After": "0.2"}), Say("Oops", status=503))
    server.say(Say("Half a rep", broken=True), Say("Half", finish="error"), "Whole.")
    ask = Asking(choice(provider, server))
    assert ask().text == "".join(ask.shown) == "Whole."
    assert len(server.requests) == 5
    assert server.requests[1]["at"] - server.requests[0]["at"] >= 0.2
    assert [bool(until) for _, until in ask.statuses] == [True, False] * 4
    assert "rate-limited" in ask.statuses[0][0]


@every_provider
@pytest.mark.parametrize(
    ("status", "said", "kind", "words"),
    [
        (401, f"Incorrect key {KEY}", ModelError, "API key"),
        (402, f"Pay up, {KEY}", ModelError, "out of credit"),
        (404, "No such model", ModelError, "was not found"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", ContextOverflow, "too long"),
    ],
)
def test_lasting_faults_are_named_and_not_retried(provider, server, status, said, kind, words):
    server.say(Say(said, status=status), "Fine now.")
    ask = Asking(choice(provider, server))
    with pytest.raises(kind, match=words) as raised:
        ask()
    assert KEY not in str(raised.value) and "\n" not in str(raised.value)
    assert len(server.requests) == 1
    assert ask().text == "Fine now."


@every_provider
@pytest.mark.parametrize("waiting", [{"delay": 60}, {"pace": 60}], ids=["first byte", "mid-stream"])
def test_stop_hangs_up_on_a_reused_connection(provider, server, waiting):
    server.say("Warm.", Say("Never.", **waiting))
    ask = Asking(choice(provider, server))
    ask()
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(ask)
        eventually(lambda: len(server.requests) == 2)
        ask.stop.set()
        assert isinstance(reply.exception(timeout=5), Stopped)
    eventually(lambda: server.hang_ups == 1)


@every_provider
def test_a_silent_server_times_out_and_is_asked_again(provider, server):
    server.say(Say("Late.", delay=60), "On time.")
    ask = Asking(choice(provider, server, timeout=0.5))
    assert ask().text == "On time."
    assert "did not answer in time" in ask.statuses[0][0]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_an_invented_observation_ends_the_stream_and_is_paid_for(provider, server):
    server.say(Say(code("print(1)") + "\nObservation: " + "2 " * 5000, pace=0.005))
    reply = Asking(choice(provider, server))(invented_observation)
    assert "Observation:" in reply.text and len(reply.text) < 5000
    assert reply.usage.input > 0 and reply.usage.output > 10 and reply.usage.cost > 0
    eventually(lambda: server.hang_ups == 1)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "bedrock", "azure", "ollama"])
def test_pictures_are_sent(provider, server):
    Image.new("RGB", (2, 2)).save(file := io.BytesIO(), "PNG")
    server.say("Black.")
    Asking(choice(provider, server), [ChatTurn("user", "Colour?", (file.getvalue(),))])()
    assert json.dumps(server.requests).count("iVBORw0KGgo") == 1


@pytest.mark.parametrize(
    ("provider", "marks"), [("anthropic", 2), ("bedrock", 2), ("openai", 0), ("azure", 0)]
)
def test_the_cache_is_marked_where_that_is_needed(provider, marks, server):
    server.say("Hi.")
    turns = [*TURNS, ChatTurn("assistant", ""), ChatTurn("user", "Go on")]
    assert Asking(choice(provider, server), turns)().usage.cached == CACHED
    sent = server.requests[0]
    assert json.dumps(sent).count("cachePoint" if provider == "bedrock" else "cache_control") == marks
    assert ("cache" in json.dumps(sent["messages"][-1])) == bool(marks)


def test_bedrock_signs_for_the_chosen_region(server):
    server.say("Hi.")
    Asking(choice("bedrock", server))()
    assert "/eu-west-1/bedrock/aws4_request" in server.requests[0]["headers"]["authorization"]


def test_azure_reads_its_usual_variables(server, monkeypatch):
    for name, value in {"KEY": KEY, "BASE": server.root, "VERSION": "2024-10-21"}.items():
        monkeypatch.setenv(f"AZURE_API_{name}", value)
    server.say("Hi.")
    Asking(ModelChoice("azure/mine"))()
    assert server.requests[0]["path"] == "/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    assert server.requests[0]["headers"]["api-key"] == KEY


@pytest.mark.parametrize(("window", "expected"), [(None, 32_768), (50_000, 50_000)])
def test_ollama_is_given_the_window_that_we_fill(server, window, expected):
    server.say("Hi.")
    ask = Asking(ModelChoice("ollama_chat/qwen3", server.root, window=window))
    ask()
    assert server.requests[0]["options"]["num_ctx"] == ask.model.window == expected


def test_reasoning_effort_is_translated(server):
    server.say("Hi.", "Hi.")
    Asking(choice("openai", server, reasoning_effort="low"))()
    Asking(choice("anthropic", server, reasoning_effort="low"))()
    assert server.requests[0]["reasoning_effort"] == "low"
    assert "thinking" in server.requests[1]


def test_a_failed_stream_leaves_nothing_for_the_collector_to_end_in_another_request(server):
    from stepglass.models.hosted.litellm_patches import litellm, our_settings

    server.say(Say("Half", finish="error"))
    ask, kept = Asking(choice("ollama", server)), []
    try:
        list(ask.model.stream(ask.request))
    except ModelError as error:
        kept.append(error)
    with our_settings():
        kept.clear()
        gc.collect()
        assert litellm.suppress_debug_info
