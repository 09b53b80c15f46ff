import pytest

from tests.stepglass.deploy.conftest import TOOL, write
from tests.stepglass.deploy.hub import READ, Space


def test_a_dry_run_needs_no_token_and_lists_what_then_goes(deploy, hub):
    flags = ["--model", "openai/gpt-5-mini", "--secret", "OPENAI_API_KEY"]
    dry = deploy("--dry-run", *flags, HF_TOKEN="", OPENAI_API_KEY="owner-key-0123")
    assert not hub.requests
    assert "owner-key-0123" not in repr(dry)
    deploy(*flags, OPENAI_API_KEY="owner-key-0123")
    space = hub.spaces["ada/agent"]
    variables = [f"{name}={entry['value']}" for name, entry in space.variables.items()]
    listed = {line.strip() for line in dry.out.splitlines() if line.startswith("  ")}
    assert listed == {*space.files, *variables, *space.secrets} - {".gitattributes"}


def test_an_update_removes_what_we_no_longer_send_and_nothing_else(deploy, hub):
    write({"mine/shout.py": TOOL, "team.yaml": "root: a\nagents:\n  a: {}"})
    deploy("--team", "team.yaml", "--max-steps", "5", STEPGLASS_TOOLS="mine")
    space = hub.spaces["ada/agent"]
    theirs = {
        "notes.md": b"1",
        "tools/added_on_the_hub.py": b"2",
        "my_tools/also.py": b"3",
        "packages.txt": b"4",
    }
    space.files |= theirs
    del space.files["my_team/team.yaml"]
    space.variables["STEPGLASS_DATA"], space.secrets["GROQ_API_KEY"] = {"value": "/data"}, {"value": "kept"}
    done = deploy("--model", "groq/some-model")
    assert "my_tools/shout.py" not in space.files
    assert theirs.items() <= space.files.items()
    assert space.environment == {
        "STEPGLASS_TEAM": "assistant",
        "STEPGLASS_MODEL": "groq/some-model",
        "STEPGLASS_DATA": "/data",
        "GROQ_API_KEY": "kept",
    }
    assert "Removed:\n  my_tools/shout.py\n  STEPGLASS_MAX_STEPS\n  STEPGLASS_TOOLS\n" in done.out
    assert "Updated" in done.out
    assert not done.warnings


def test_deploying_the_same_again_restarts_nothing(deploy, hub):
    deploy()
    hub.requests.clear()
    assert not deploy(space="https://huggingface.co/spaces/ada/agent/tree/main").refusal
    assert {path.split("/")[-2] for method, path, _ in hub.requests if method == "POST"} == {
        "api",
        "preupload",
    }
    assert hub.spaces["ada/agent"].commits == 1


def test_privacy_and_hardware_are_set_at_creation_and_then_stay(deploy, hub):
    hub.paid = False
    deploy("--private", "--hardware", "ZeroGPU")
    assert not deploy().refusal
    space = hub.spaces["ada/agent"]
    assert (space.private, space.hardware) == (True, "zero-a10g")


def test_a_public_space_turns_private_before_anything_is_sent(deploy, hub):
    space = hub.spaces["ada/agent"] = Space()
    deploy("--private", "--hardware", "t4-small")
    assert (space.private, space.hardware) == (True, "t4-small")
    assert next(path for method, path, _ in hub.requests if method != "GET").endswith("/settings")


def test_no_name_is_both_a_secret_and_a_variable(deploy, hub):
    flags = ["--api-base", "https://llm.example/v1"]
    deploy(*flags)
    space = hub.spaces["ada/agent"]
    assert "STEPGLASS_API_BASE" in space.variables
    for more in (["--secret", "STEPGLASS_API_BASE"], []):
        deploy(*flags, *more)
        assert "STEPGLASS_API_BASE" in space.secrets.keys() - space.variables.keys()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"HF_TOKEN": ""}, "needs a Hugging Face token"),
        ({"HF_TOKEN": "revoked"}, "(401): it is mistyped, expired or revoked"),
        ({"HF_TOKEN": READ}, "must not be read-only"),
        ({"space": "grace/agent"}, "(403). grace must be your user name"),
        ({}, "two Spaces with --hardware zerogpu. The Hub said: Subscribe to host this Space"),
        ({"space": "agent"}, "Write OWNER/NAME"),
        ({"space": "ada/my agent"}, "Write OWNER/NAME"),
        ({"space": "ada/my--agent"}, "Write OWNER/NAME"),
    ],
)
def test_refusals_are_explained(deploy, hub, given, cause):
    hub.paid = False
    assert cause in deploy(**given).refusal
    assert not hub.spaces


def test_a_402_for_zerogpu_does_not_suggest_zerogpu(deploy, hub):
    hub.refuse["/create"] = 402, "Limit reached"
    refusal = deploy("--hardware", "zerogpu").refusal
    assert "another ZeroGPU Space (402)" in refusal
    assert "--hardware" not in refusal


def test_a_deploy_that_broke_off_is_mended_by_the_next(deploy, hub):
    hub.refuse["/commit/main"] = 500, "Internal error"
    assert "answered 500" in deploy().refusal
    hub.refuse.clear()
    assert not deploy().refusal
    assert "app.py" in hub.spaces["ada/agent"].files


def test_an_update_that_cannot_read_what_was_sent_before_changes_no_file(deploy, hub):
    deploy()
    hub.refuse["/deployed.txt"] = 403, "Forbidden"
    assert "(403)" in deploy("--requirement", "emoji").refusal
    assert hub.spaces["ada/agent"].commits == 1


def test_a_secret_that_the_hub_quotes_is_not_printed(deploy, hub):
    hub.refuse["/secrets"] = 400, "Bad value owner-key-0123"
    done = deploy("--secret", "MY_KEY", MY_KEY="owner-key-0123")
    assert "400" in done.refusal
    assert "owner-key-0123" not in repr(done)


def test_an_unreachable_hub_gets_a_sentence(deploy, hub):
    hub.__exit__()
    assert "cannot be reached (ConnectError)" in deploy().refusal
