import json
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass.core.errors import Refused
from stepglass.deploy.leaks import check_variables
from tests.stepglass.deploy.conftest import TOOL, write

KEY = "made-up-0123456789"
SHAPED = "sk-" + "a1" * 20


def team_with(**sections):
    write({"team.yaml": json.dumps({"root": "a", "agents": {"a": {}}} | sections)})
    return "--team", "team.yaml"


def test_keys_go_only_as_secrets_and_only_those_asked_for(deploy, hub):
    unasked = ["ANTHROPIC_API_KEY", "STEPGLASS_API_KEY", "STEPGLASS_PASSWORD", "STEPGLASS_DATABASE_URL"]
    write({".env": f"OPENAI_API_KEY={KEY}\n" + "".join(f"{name}=unasked-0123\n" for name in unasked)})
    done = deploy("--secret", "OPENAI_API_KEY")
    space = hub.spaces["ada/agent"]
    assert space.environment == {"OPENAI_API_KEY": KEY, "STEPGLASS_TEAM": "assistant"}
    assert [path for _, path, body in hub.requests if KEY.encode() in body] == [
        "/api/spaces/ada/agent/secrets"
    ]
    for text in (repr(space.files), repr(done)):
        assert KEY not in text
        assert "unasked-0123" not in text
    assert "add --secret STEPGLASS_PASSWORD" in done.warnings


def test_settings_go_as_variables_except_those_of_this_machine(deploy, hub):
    going = {
        "STEPGLASS_MODEL": "openai/gpt-5-mini",
        "STEPGLASS_MODEL_OPTIONS": '{"max_tokens": 900, "extra_headers": {"X-Title": "Mine"}}',
        "STEPGLASS_SPACES": "draw=black-forest-labs/FLUX.1-schnell,say=https://ada-say.hf.space",
        "STEPGLASS_DAILY_TOKENS": "50000000",
        "STEPGLASS_TEAM": "desk",
        "OPENAI_BASE_URL": "https://llm.example/v1",
    }
    staying = {
        "STEPGLASS_PUBLIC": "false",
        "STEPGLASS_ALLOW_HOSTS": "nas",
        "GROQ_API_BASE": "https://a.example",
    }
    deploy("--sandbox", "off", "--data", "chats", "--variable", "UNITS=a=b", **going, **staying)
    assert hub.spaces["ada/agent"].environment == going | {"UNITS": "a=b"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("STEPGLASS_MODEL_OPTIONS", json.dumps({"api_key": KEY})),
        ("STEPGLASS_MODEL_OPTIONS", json.dumps({"aws_secret_access_key": KEY})),
        ("STEPGLASS_MODEL_OPTIONS", json.dumps({"extra_headers": {"X-Gate": KEY}})),
        ("STEPGLASS_MODEL_OPTIONS", json.dumps({"extra_body": {"routes": [{"Token": KEY}]}})),
        ("STEPGLASS_MODEL_OPTIONS", json.dumps({"user": SHAPED})),
        ("STEPGLASS_API_BASE", f"https://ada:{KEY}@llm.example/v1"),
        ("STEPGLASS_API_BASE", f"https://llm.example/v1?a=1&apiKey={KEY}"),
        ("STEPGLASS_API_BASE", f"https://llm.example/{'x9' * 16}/v1"),
        ("STEPGLASS_SPACES", f"draw=https://{KEY}@draw.example"),
        ("STEPGLASS_CONTACT", "me and held-elsewhere-0123"),
    ],
)
def test_a_setting_with_a_key_inside_goes_only_as_a_secret(deploy, hub, name, value):
    environment = {name: value, "OTHER_TOKEN": "held-elsewhere-0123"}
    done = deploy(**environment)
    assert f"--secret {name}" in done.refusal
    assert not hub.requests
    dry = deploy("--dry-run", "--secret", name, **environment)
    assert f"Secrets:\n  {name}\n" in dry.out
    assert value not in repr((done, dry))


@pytest.mark.parametrize(
    "sections",
    [
        {"mcp_servers": {"m": {"url": "https://m.example", "headers": {"Authorization": "Basic YTpi"}}}},
        {"mcp_servers": {"m": {"url": "https://m.example", "headers": {"X-Gate": KEY}}}},
        {"mcp_servers": {"m": {"url": f"https://m.example/mcp?token={KEY}"}}},
        {"mcp_servers": {"m": {"command": "m", "env": {"GITHUB_PAT": KEY}}}},
        {"mcp_servers": {"m": {"command": "m", "args": ["--api-key", KEY]}}},
        {"mcp_servers": {"m": {"command": "m", "args": [f"--token={KEY}"]}}},
        {"mcp_servers": {"m": {"command": "m", "args": [f"postgres://ada:{KEY}@db.example/x"]}}},
        {"spaces": {"s": f"https://s.example/?__sign=1&key={KEY}"}},
        {"agents": {"a": {"generate_content_config": {"api_key": KEY}}}},
        {"agents": {"a": {"instruction": f"Use {SHAPED} for the API."}}},
    ],
)
def test_a_team_with_a_key_inside_is_refused(deploy, hub, sections):
    done = deploy(*team_with(**sections))
    assert "seems to hold a key" in done.refusal
    assert KEY not in repr(done)
    assert not hub.requests


def test_a_team_that_names_its_keys_goes(deploy):
    headers = {"Authorization": "Bearer ${DOCS_TOKEN}", "Accept": "application/json"}
    flags = team_with(
        mcp_servers={"docs": {"url": "https://m.example/mcp", "headers": headers}},
        spaces={"monkey": "ada/monkey"},
        agents={"a": {"output_key": "plan", "generate_content_config": {"prompt_cache_key": "a"}}},
    )
    assert "docs needs DOCS_TOKEN" in deploy("--dry-run", *flags).warnings
    done = deploy("--dry-run", *flags, "--secret", "DOCS_TOKEN", DOCS_TOKEN=KEY)
    assert (done.refusal, done.warnings) == ("", "")


@pytest.mark.parametrize("line", [f'API_KEY = "{KEY}"', f"# {SHAPED}", "GATE = 'held-elsewhere-0123'"])
def test_a_tool_with_a_key_inside_is_refused(deploy, line):
    write({"mine/shout.py": TOOL + line})
    done = deploy(STEPGLASS_TOOLS="mine", OTHER_TOKEN="held-elsewhere-0123")
    assert "my_tools/shout.py, line 4, seems to hold a key" in done.refusal


@pytest.mark.parametrize(
    "line",
    [
        "# such as postgresql://user:password@host/db",
        'URL = f"https://ada:{__name__}@db.example"',
        'import os; API_KEY = os.getenv("WEATHER_API_KEY", "")',
        'sort_key = "population_in_thousands"',
        "# of all conversations",
    ],
)
def test_a_tool_that_only_speaks_of_keys_goes(deploy, line):
    write({"mine/shout.py": TOOL + line})
    assert not deploy("--dry-run", STEPGLASS_TOOLS="mine", DB_PASSWORD="conversations").refusal


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--secret", "OPENAI_API_KEY"], "OPENAI_API_KEY is set neither"),
        (["--secret", f"OPENAI_API_KEY={KEY}"], "takes the name"),
        (["--secret", KEY], "takes the name"),
        (["--variable", f"OPENAI_API_KEY={KEY}"], "--secret OPENAI_API_KEY"),
        (["--requirement", f"mine @ git+https://{KEY}@git.example/mine"], "seems to hold a key"),
    ],
)
def test_a_key_in_the_wrong_flag_is_refused_and_not_repeated(deploy, flags, cause):
    done = deploy(*flags)
    assert cause in done.refusal
    assert KEY not in repr(done)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.text(string.ascii_letters + string.digits + "-_", min_size=1),
    st.lists(st.sampled_from(["extra_body", "route", None]), max_size=5),
    st.sampled_from(["api_key", "apiKey", "X-Api-Key", "client_secret", "PASSWORD", "azure_ad_token"]),
)
def test_a_key_is_found_at_any_depth(key, layers, name):
    value = {name: key}
    for layer in layers:
        value = {layer: value} if layer else [value]
    with pytest.raises(Refused):
        check_variables({"STEPGLASS_MODEL_OPTIONS": json.dumps({"outer": value})}, [])


@pytest.mark.parametrize(
    ("flags", "environment", "warning"),
    [
        ("--model openai/x", {}, "add --secret OPENAI_API_KEY"),
        ("--model openai/x", {"STEPGLASS_API_KEY": KEY}, "add --secret STEPGLASS_API_KEY"),
        ("--model gemini/x --secret GOOGLE_API_KEY", {"GOOGLE_API_KEY": KEY}, ""),
        ("--model bedrock/x", {}, "add --secret AWS_SECRET_ACCESS_KEY"),
        ("--model azure/x --secret AZURE_API_KEY", {"AZURE_API_KEY": KEY}, ""),
        (
            "--secret STEPGLASS_API_KEY",
            {"STEPGLASS_API_KEY": KEY, "STEPGLASS_MODELS": "groq/x"},
            "GROQ_API_KEY",
        ),
        ("--model huggingface/a/b --secret HF_TOKEN", {}, "The token that deploys"),
        ("--model ollama_chat/x", {}, "ollama_chat/x is on localhost"),
        ("--model ollama_chat/x", {"OLLAMA_API_BASE": "https://ollama.example"}, ""),
        ("--model hosted_vllm/x --api-base http://localhost:8000/v1", {}, "is on localhost"),
        ("--model openai/x", {"OPENAI_BASE_URL": "http://[::1]:8000/v1"}, "is on localhost"),
        ("--model openai/x --api-base http://192.168.1.5/v1", {}, "a private network"),
        ("--spaces draw=127.0.0.1:7861", {}, "draw is on localhost"),
        ("--model local/.", {}, "a folder of this machine"),
        ("--model local/HuggingFaceTB/SmolLM2-135M-Instruct", {}, ""),
    ],
)
def test_what_will_not_work_there_is_warned_of(deploy, flags, environment, warning):
    done = deploy("--dry-run", *flags.split(), **environment)
    assert not done.refusal
    assert warning in done.warnings if warning else not done.warnings
