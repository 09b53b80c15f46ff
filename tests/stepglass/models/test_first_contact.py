"""What real providers do beyond the chat format: their limits, refusals and bills, in their own words."""

import json
import re

import pytest

from stepglass.core.settings import Settings
from stepglass.loop.reply.reading import invented_observation, read_reply
from stepglass.models import catalog
from stepglass.models import complete as completing
from stepglass.models.choose import open_model
from stepglass.models.contract import ContextOverflow, ModelChoice, ModelError
from stepglass.models.hosted.providers import EXAMPLE_MODEL, PROVIDERS
from stepglass.runtime.model_policy import ModelPolicy
from stepglass_tools.base.stop import Stop
from tests.scripted import Say, code
from tests.serving import ROOT
from tests.stepglass.models.conftest import KEY, Asking
from tests.stepglass.models.test_complete import refusal

DRAFT, REAL = code("final_answer('draft')"), code("final_answer('real')")
both_clients = pytest.mark.parametrize("route", ["", "litellm/"], ids=["direct", "LiteLLM"])


def asking(server, id="openai/x", **options):
    return Asking(ModelChoice(id, server.url, KEY, options))


def limits(server):
    return [sent.get("max_tokens") or sent.get("max_completion_tokens") for sent in server.requests]


def counts(read, written):
    return {"prompt_tokens": read, "completion_tokens": written}


@both_clients
@pytest.mark.parametrize(("id", "most"), [("groq/openai/gpt-oss-120b", 65_536), ("together_ai/a/b", 65_536)])
def test_a_limit_is_sent_and_a_cut_reply_gets_more_room(scripted, route, id, most):
    scripted.say(Say("Hm", finish="length", usage=counts(50, 16_384)), "Done.")
    assert [asking(scripted, route + id)().cut_off for _ in range(2)] == [True, False]
    assert limits(scripted) == [16_384, most]


def test_the_limit_keeps_to_the_table_the_window_and_the_user(scripted):
    scripted.respond = lambda body: "Hi."
    asking(scripted, "deepseek/deepseek-chat")()
    Asking(ModelChoice("openai/x", scripted.url, window=4000))()
    asking(scripted, max_tokens=100)()
    assert limits(scripted) == [catalog.entry("deepseek/deepseek-chat")["max_output_tokens"], 3985, 100]


@pytest.mark.parametrize(
    ("status", "said", "most"),
    [
        (400, "max_tokens is too large: 16384. This model supports at most 4096 completion tokens.", 4096),
        (400, "`max_tokens` must be less than or equal to `8192`", 8192),
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        (400, "max_tokens is too much", 8192),
        (400, "This model's maximum context length is 8192 tokens. However, you requested 16400 tokens "
              "(16 in the messages, 16384 in the completion).", 8177),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 16 `inputs` tokens", 4081),
        (413, "Request too large for `x` on tokens per minute (TPM): Limit 8000, Requested 16400", 7985),
        (402, "This request requires more credits, or fewer max_tokens. You requested up to 16384 tokens, "
              "but can only afford 3000.", 3000),
    ],
)  # fmt: skip
def test_our_own_limit_is_never_why_a_request_fails(scripted, status, said, most):
    scripted.say(Say(said, status=status), "One.", "Two.")
    assert [asking(scripted)().text for _ in range(2)] == ["One.", "Two."]
    assert limits(scripted) == [16_384, most, most]


def test_the_users_limit_is_lowered_where_it_must_be_and_never_raised(scripted):
    scripted.say(Say("max_tokens is too large: 9000. It supports at most 4096.", status=400), "Hi.")
    scripted.say(Say("Hm", finish="length"), "Hi.")
    for chosen in (9000, 300, 300):
        asking(scripted, max_tokens=chosen)()
    assert limits(scripted) == [9000, 4096, 300, 300]


def test_a_prompt_that_is_too_large_by_itself_is_an_overflow(scripted):
    said = "Request too large for x on tokens per min (TPM): Limit 30000, Requested 342389."
    scripted.respond = lambda body: Say(said, status=429)
    with pytest.raises(ContextOverflow):
        asking(scripted)()


def test_the_limit_takes_the_name_that_is_asked_for(scripted):
    said = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    scripted.say(Say(said, status=400), "Hi.")
    asking(scripted, max_tokens=100)()
    assert scripted.requests[1]["max_completion_tokens"] == 100 and "max_tokens" not in scripted.requests[1]


@pytest.mark.parametrize(
    ("path", "page", "window"),
    [
        ("/v1/models", {"data": [{"id": "y", "max_model_len": 1}, {"id": "x", "max_model_len": 8192}]}, 8192),
        ("/v1/models", {"data": [{"id": "a.gguf", "meta": {"n_ctx": 4096, "n_ctx_train": 40960}}]}, 4096),
        ("/props", {"default_generation_settings": {"n_ctx": 16384}}, 16384),
        ("/api/v0/models", {"data": [{"id": "x", "loaded_context_length": 4096}]}, 4096),
        ("/props", {"default_generation_settings": {"n_ctx": 0}}, 128_000),
        ("/v1/models", ["something", "else"], 128_000),
    ],
)
def test_a_server_is_asked_for_its_window(scripted, path, page, window):
    scripted.pages[path] = page
    assert open_model(ModelChoice("openai/x", scripted.url)).window == window
    assert open_model(ModelChoice("openai/x", scripted.url, window=5000)).window == 5000


@pytest.mark.parametrize(("read", "written", "window"), [(7000, 1192, 8192), (7001, 2048, 128_000)])
def test_the_window_is_learned_from_a_cut_but_not_from_a_servers_own_limit(scripted, read, written, window):
    scripted.say(Say("Hm", finish="length", usage=counts(read, written)))
    asking(scripted)()
    assert asking(scripted).model.window == window


@both_clients
@pytest.mark.parametrize(
    ("option", "error"),
    [
        (
            "temperature",
            {"message": "Unsupported value: 'temperature' does not support 0.2 with this model."},
        ),
        ("presence_penalty", {"message": "Model grok-4 does not support parameter presencePenalty."}),
        ("seed", {"message": [{"loc": ["body", "seed"], "msg": "Extra inputs are not permitted"}]}),
        ("max_tokens", {"message": "Provider returned error", "metadata": {"raw": "Unknown: max_tokens"}}),
    ],
)
def test_a_refused_option_is_dropped_and_the_others_stay(scripted, route, option, error):
    scripted.respond = lambda body: Say(status=400, error=error) if body.get(option) == 1 else "Hi."
    for _ in range(2):
        assert asking(scripted, f"{route}openai/x", top_p=0.5, **{option: 1})().text == "Hi."
    assert [(sent.get(option) == 1, sent["top_p"]) for sent in scripted.requests] == [
        (True, 0.5), (False, 0.5), (False, 0.5),
    ]  # fmt: skip


def test_an_option_stays_if_it_is_only_a_word_in_the_refusal_or_guards_the_data(scripted):
    scripted.respond = lambda body: Say(
        "The last message must be from the user, says 'provider'.", status=400
    )
    with pytest.raises(ModelError, match="was refused"):
        asking(scripted, user="me", extra_body={"provider": {"zdr": True}})()
    assert len(scripted.requests) == 1


@pytest.mark.parametrize(
    ("body", "wait"),
    [
        ('{"error": {"message": "You exceeded your current quota. Please retry in 28.5s."}}', 28.5),
        ('[{"error": {"message": "Quota", "details": [{"retryDelay": "41s"}]}}]', 41),
        ("Limit 5000, Used 4747. Please try again in 1m2.5s. Visit", 62.5),
        ("Please try again in 250ms.", 0.25),
        ("Please retry after 6 seconds.", 6),
        ("Please try again in a while.", None),
    ],
)
def test_a_wait_is_read_from_the_body(body, wait):
    assert refusal(429, body).wait == wait


def test_a_limit_of_a_minute_is_outlasted(scripted, monkeypatch):
    waits = []
    monkeypatch.setattr(completing, "FIRST_WAIT", 0.5)
    monkeypatch.setattr(Stop, "sleep", lambda stop, seconds: waits.append(seconds))
    scripted.respond = lambda body: "Hi." if sum(waits) > 60 else Say("Slow down.", status=429)
    assert asking(scripted)().text == "Hi."


def test_openrouters_passing_402_is_waited_out_and_its_causes_are_given(scripted):
    busy = {"code": 402, "message": "Wait", "metadata": {"limit_source": "openrouter_in_flight_budget"}}
    raw = json.dumps({"error": {"message": "Roles must alternate"}})
    failed = {"code": 400, "message": "Provider returned error", "metadata": {"raw": raw}}
    scripted.say(Say(status=402, error=busy, headers={"Retry-After": 0}), Say(status=400, error=failed))
    with pytest.raises(ModelError, match=r"refused \(400: Roles must alternate\)"):
        asking(scripted, "openrouter/a/b")()


@both_clients
@pytest.mark.parametrize("status", [200, 400], ids=["in the stream", "at once"])
@pytest.mark.parametrize(
    ("generation", "read"),
    [
        ('{"name": "python", "arguments": {"code": "print(1)"}}', ("print(1)", None)),
        ('{"name": "python", "arguments": print(1)}', ("print(1)", None)),
        ('{"name": "browser.open", "arguments": {"id": 1}}', (None, "unknown_tool")),
        ("<function=", (None, "unknown_tool")),
    ],
)
def test_a_call_that_groq_rejects_is_read_as_the_reply(scripted, route, status, generation, read):
    error = {"message": "Tool choice is none", "code": "tool_use_failed", "failed_generation": generation}
    scripted.say(Say(status=status, error=error))
    reading = read_reply(asking(scripted, f"{route}groq/openai/gpt-oss-120b")(), ())
    assert (reading.code, reading.problem) == read and len(scripted.requests) == 1


@both_clients
@pytest.mark.parametrize("finish", ["abort", "insufficient_system_resource", "never_heard_of"])
def test_a_reply_that_the_server_broke_off_is_asked_for_again(scripted, route, finish):
    scripted.say(Say(DRAFT, finish=finish), REAL)
    assert asking(scripted, f"{route}deepseek/deepseek-flash")().text == REAL


@pytest.mark.parametrize("id", ["ollama_chat/qwen3", "openai/qwen3"])
@pytest.mark.parametrize("opener", ["<think>", ""])
def test_a_draft_in_inline_thinking_never_runs(server, id, opener):
    server.say(Say(f"{opener}Zuerst: {DRAFT}\nObservation: nein\n</think>{REAL}", chunk=7, pace=0.001))
    reply = Asking(ModelChoice(id, server.root))(invented_observation)
    assert read_reply(reply, ()).code == "final_answer('real')"


def test_reasoning_and_cache_writes_are_paid_for(scripted):
    scripted.say(Say("Hi.", usage=counts(1000, 100) | {"total_tokens": 4100}))
    usage = asking(scripted, "xai/grok-4.7")().usage
    assert (usage.output, usage.cost) == (3100, catalog.cost("xai/grok-4.7", 1000, 3100))
    id = "openrouter/anthropic/claude-sonnet-5-5"
    scripted.say(Say("Hi.", usage=counts(1000, 100) | {"prompt_tokens_details": {"cache_write_tokens": 900}}))
    cost = asking(scripted, id)().usage.cost
    assert cost == catalog.cost(id, 1000, 100, cache_written=900) > catalog.cost(id, 1000, 100)


def test_the_way_through_litellm_keeps_the_table_and_each_providers_key(scripted):
    scripted.say("Hi.")
    ask = asking(scripted, "litellm/openai/gpt-5.4-mini")
    assert ask().usage.cost and ask.model.window == 272_000
    [sent] = scripted.requests
    assert sent["model"] == "gpt-5.4-mini" and "Stepglass" not in sent["headers"].values()
    policy = ModelPolicy(Settings(model="litellm/openai/x", api_key=KEY))
    assert [policy.owners(id).api_key for id in ("openai/y", "litellm/groq/y")] == [KEY, None]


def test_every_suggested_model_is_one_that_litellm_lists_as_current():
    offers = {f"{name}/{known.offer}" for name, known in PROVIDERS.items() if known.offer}
    assert EXAMPLE_MODEL in offers
    # The table has no models of the Hub's router.
    for id in offers - {f"huggingface/{PROVIDERS['huggingface'].offer}"}:
        assert catalog.entry(id) and "deprecation_date" not in catalog.entry(id), id
    names = "|".join(set(PROVIDERS) - {"huggingface"})
    suggestion = re.compile(
        rf"(?:--model |MODELS?=|\w=|such as |model: )(?:litellm/)?((?:{names})/[\w./:-]*\w)"
    )
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("agent/**/*.py")]
    found = {id for file in files for id in suggestion.findall(file.read_text())}
    assert found and not found - offers
