import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from stepglass.models import catalog
from stepglass.models.choose import offered, open_model, problem
from stepglass.models.contract import ModelChoice, ModelError
from stepglass.models.hosted.providers import PROVIDERS, route
from tests.stepglass.models.conftest import KEY, Asking

pytestmark = pytest.mark.usefixtures("own_servers_only")


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        (ModelChoice("openai/gpt-4o"), "set OPENAI_API_KEY"),
        (ModelChoice("gpt-4o"), "set OPENAI_API_KEY"),
        (ModelChoice("anthropic/claude-sonnet-4-6"), "set ANTHROPIC_API_KEY"),
        (ModelChoice("openrouter/qwen/qwq-32b"), "set OPENROUTER_API_KEY"),
        (ModelChoice("deepinfra/some/model"), "DEEPINFRA_API_KEY"),
        (ModelChoice("azure/mine", api_key=KEY), "AZURE_API_BASE"),
        (ModelChoice("hosted_vllm/qwen"), "STEPGLASS_API_BASE"),
        (ModelChoice("opnai/gpt-4o"), "No provider is known"),
        (ModelChoice("Qwen/Qwen3-8B"), "openai/Qwen/Qwen3-8B"),
        (ModelChoice("litellm/groq/openai/gpt-oss-120b"), "set GROQ_API_KEY"),
        (ModelChoice("litellm/openai/x", api_key=KEY, visitor=True), "must start with"),
        (ModelChoice("nonsense"), "No provider is known"),
        (ModelChoice("openai/"), "names no model"),
        (ModelChoice("openai/x", "localhost:8000"), "full address"),
        (ModelChoice("openai/x", "http://localhost:port"), "full address"),
        (ModelChoice("openai/x", api_key="sk-…"), "copy it again"),
        (ModelChoice("openai/x", api_key=KEY, options={"timeout": "soon"}), "timeout"),
    ],
)
def test_a_choice_that_cannot_work_gets_one_sentence(choice, words):
    assert words in problem(choice) and "\n" not in problem(choice)
    with pytest.raises(ModelError) as raised:
        Asking(choice)()
    assert str(raised.value) == problem(choice)


@pytest.mark.parametrize("model", ["openai/x", "anthropic/x", "ollama_chat/x"])
def test_an_unreachable_endpoint_is_named(model, own_servers_only):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        own_servers_only.add(port := unanswered.getsockname()[1])
        choice = ModelChoice(model, f"http://127.0.0.1:{port}", KEY)
        assert problem(choice) == ""
        with pytest.raises(ModelError, match=f"^Could not reach {model} at 127.0.0.1:{port} .*refused"):
            Asking(choice)()


def test_missing_aws_credentials_are_named_at_once(server, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
    ask = Asking(ModelChoice("bedrock/us.amazon.nova-pro-v1:0", server.root))
    with pytest.raises(ModelError, match="credentials"):
        ask()
    assert not ask.statuses


def test_a_local_server_needs_no_key(server):
    server.say("Hi.")
    assert Asking(ModelChoice("openai/Qwen/Qwen3-8B", server.url + "/"))().usage.cost is None
    [sent] = server.requests
    assert (sent["model"], sent["path"]) == ("Qwen/Qwen3-8B", "/v1/chat/completions")
    assert "authorization" not in sent["headers"]


@pytest.mark.parametrize(
    ("model", "key", "base"),
    [
        ("openai/x", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        ("openai/x", "OPENAI_API_KEY", "OPENAI_API_BASE"),
        ("openrouter/a/b", "OPENROUTER_API_KEY", "OPENROUTER_API_BASE"),
        ("anthropic/x", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    ],
)
def test_the_usual_variables_work(server, monkeypatch, model, key, base):
    monkeypatch.setenv(key, KEY)
    monkeypatch.setenv(base, server.root)
    server.say("Hi.")
    assert Asking(ModelChoice(model))().text == "Hi."
    assert KEY in str(server.requests[0]["headers"])


def test_hugging_face_ids_reach_its_router():
    assert route(ModelChoice("huggingface/together/Qwen/Qwen3", api_key=KEY)).model == "Qwen/Qwen3:together"
    assert route(ModelChoice("huggingface/Qwen/Qwen3", api_key=KEY)).model == "Qwen/Qwen3"


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("key", [None, "visitors-key", "os.environ/OPENAI_API_KEY"])
def test_a_visitor_gets_nothing_of_the_servers(server, monkeypatch, provider, key):
    others = ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID")
    for name in (*PROVIDERS[provider].keys, *others):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}\nauthorization: {KEY}\nUser-Agent: {KEY}")
    options = {"extra_headers": {"X-Team": KEY}, "api_key": KEY, "temperature": 0}
    server.say("Hi.")
    Asking(ModelChoice(f"{provider}/x", server.url, key, options, visitor=True, allow_hosts="127.0.0.1"))()
    [sent] = server.requests
    assert KEY not in str(sent) and sent["temperature"] == 0
    assert sent["headers"].get("authorization") == (key and f"Bearer {key}")


def test_a_visitor_cannot_borrow_the_servers_key_endpoint_or_disk(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    visitor = ModelChoice("openai/gpt-4o", visitor=True)
    assert "needs an API key" in problem(visitor)
    assert route(replace(visitor, api_key="mine")).base == "https://api.openai.com/v1"
    for model in ("bedrock/amazon.nova-pro-v1:0", "ollama_chat/qwen3", "local/some/folder"):
        assert "must start with" in problem(replace(visitor, id=model, api_key="mine"))


def test_a_visitors_endpoint_must_be_public_even_if_the_owner_has_used_it(server):
    server.say("Hi.")
    owners = ModelChoice("openai/x", server.url)
    Asking(owners)()
    with pytest.raises(ModelError, match="not a public address"):
        Asking(replace(owners, visitor=True))()
    assert len(server.requests) == 1


def test_offers_follow_the_keys(monkeypatch):
    assert offered() == []
    for provider in PROVIDERS.values():
        monkeypatch.setenv(provider.keys[0], KEY)
    assert offered()[0].startswith("openai/")
    listed = [catalog.entry(model) for model in offered() if not model.startswith("huggingface/")]
    assert len(listed) > 5 and all(entry and "deprecation_date" not in entry for entry in listed)


def test_window_and_vision_come_from_the_table_unless_given():
    listed, unknown = open_model(ModelChoice("openai/gpt-4o")), open_model(ModelChoice("openai/mine"))
    assert (listed.window, listed.sees_pictures) == (128_000, True)
    assert (unknown.window, unknown.sees_pictures) == (128_000, False)
    assert open_model(ModelChoice("bedrock/converse/us.amazon.nova-pro-v1:0")).window == 300_000
    assert open_model(ModelChoice("openrouter/anthropic/claude-sonnet-4.6")).sees_pictures
    given = open_model(ModelChoice("openai/gpt-4o", options={"vision": False}, window=8000))
    assert (given.window, given.sees_pictures) == (8000, False)


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-6", "gemini/gemini-3.1-pro-preview", "gpt-4o"])
@pytest.mark.parametrize("read", [5000, 300_000])
def test_prices_agree_with_litellm(model, read):
    from stepglass.models.hosted.through_litellm import litellm

    theirs = litellm.cost_per_token(
        model, prompt_tokens=read, completion_tokens=70, cache_read_input_tokens=900
    )
    assert catalog.cost(model, read, 70, cached=900) == pytest.approx(sum(theirs))


def test_the_direct_path_never_imports_litellm(server):
    server.say("Hi.")
    program = f"""
import sys
from stepglass.models import choose, complete, contract
from stepglass_tools.base.stop import Stop
choice = contract.ModelChoice("openai/gpt-4o", {server.url!r})
choose.prepare(choice)
request = contract.Request([contract.ChatTurn("user", "Hello")], Stop())
assert complete.complete(choose.open_model(choice), request, print, print).usage.cost
assert "litellm" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[3])
