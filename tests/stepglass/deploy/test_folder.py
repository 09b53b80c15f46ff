from pathlib import Path

import pytest

from stepglass.deploy import folder
from tests.serving import ROOT
from tests.stepglass.deploy.conftest import TOOL, write

TEAM = "root: crier\nagents:\n  crier:\n    tools: [shout]\n"


def own_files(hub):
    return {name for name in hub.spaces["ada/agent"].files if name.startswith("my_")}


def test_a_checkout_sends_the_app_and_no_more(deploy, hub):
    assert "Created" in deploy("--team", "Research").out
    space = hub.spaces["ada/agent"]
    top = {"app.py", "README.md", "requirements.txt", "LICENSE"}
    assert {name.partition("/")[0] for name in space.files} == top | {
        "agent",
        "tools",
        "deployed.txt",
        ".gitattributes",
    }
    for name in (
        *top,
        "agent/stepglass/web/page/static/page.js",
        "agent/stepglass/loop/prompts/small.yaml",
        "tools/stepglass_tools/builtin/wikipedia.py",
    ):
        assert space.files[name] == (ROOT / name).read_bytes()
    assert space.environment == {"STEPGLASS_TEAM": "research"}
    assert not space.private


def test_a_team_file_and_the_users_tools_go_along(deploy, hub):
    write(
        {"町の人.yml": TEAM, "mine/shout.py": TOOL, "mine/lib/words.py": "", ".env": "STEPGLASS_TOOLS=mine"}
    )
    assert not deploy("--team", "町の人.yml").refusal
    assert own_files(hub) == {"my_team/町の人.yaml", "my_tools/shout.py", "my_tools/lib/words.py"}
    assert hub.spaces["ada/agent"].environment == {
        "STEPGLASS_TEAM": "my_team/町の人.yaml",
        "STEPGLASS_TOOLS": "my_tools",
    }


def test_a_tool_dropped_among_the_bundled_ones_goes_along(deploy, hub, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "CHECKOUT", tmp_path)
    write(
        {"tools/shout.py": TOOL, "tools/requirements.txt": "emoji", "tools/notes.txt": "", "tools/.env": ""}
    )
    deploy()
    files = hub.spaces["ada/agent"].files
    assert [name for name in files if name.startswith("tools/")] == ["tools/shout.py"]
    assert files["requirements.txt"].endswith(b"\nemoji\n")


@pytest.mark.parametrize("data", [".", "chats", "elsewhere"])
@pytest.mark.parametrize("flags", [[], ["--include", "."]])
def test_env_data_links_and_hidden_files_never_go(deploy, hub, data, flags):
    write({"shout.py": TOOL})
    private = [
        ".env",
        "prod.env",
        ".hidden.py",
        ".git/hook.py",
        "venv/pyvenv.cfg",
        "venv/lib/a.py",
        "old/stepglass.db",
    ]
    private += ["old/conversations/1/work/b.py", f"{data}/conversations/2/work/c.py", f"{data}/private-link"]
    write(dict.fromkeys(private, "# private"))
    Path("link.py").symlink_to(".hidden.py")
    Path("linked").symlink_to("venv/lib")
    done = deploy("--data", data, *flags, STEPGLASS_TOOLS=".")
    assert own_files(hub) == {"my_tools/shout.py"}
    assert "link.py (a link)" in done.out


def test_other_files_go_only_when_named(deploy, hub):
    reads = 'from pathlib import Path\nPath(__file__).with_name("rates.csv").read_text()\n'
    write({"mine/shout.py": reads + TOOL, "mine/rates.csv": "1", "mine/customers.csv": "2", "mine/.env": ""})
    failed = deploy(STEPGLASS_TOOLS="mine")
    assert "mine/shout.py, line 2: FileNotFoundError" in failed.refusal
    assert "rates.csv (not Python; --include sends it)" in failed.out
    assert "cannot be included" in deploy("--include", "mine/.env", STEPGLASS_TOOLS="mine").refusal
    assert not hub.requests
    deploy("--include", "mine/rates.csv", STEPGLASS_TOOLS="mine")
    assert own_files(hub) == {"my_tools/shout.py", "my_tools/rates.csv"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_tools_requirements_are_added(deploy, hub, encoding):
    write({"mine/shout.py": TOOL})
    Path("mine/requirements.txt").write_text("# units\r\npint>=0.24  # new\r\n\r\nPandas>=2\r\n", encoding)
    deploy("--requirement", "emoji", STEPGLASS_TOOLS="mine")
    sent = hub.spaces["ada/agent"].files["requirements.txt"].decode()
    assert (
        sent == (ROOT / "requirements.txt").read_text() + "# For your tools\nemoji\npint>=0.24\nPandas>=2\n"
    )


def test_an_import_that_the_space_would_lack_is_named(deploy):
    write(
        {
            "mine/shout.py": "import json, pytest, PIL.Image, fastapi\nfrom _words import *\n" + TOOL,
            "mine/_words.py": "",
        }
    )
    warnings = deploy("--dry-run", STEPGLASS_TOOLS="mine").warnings
    assert [line for line in warnings.splitlines() if "my_tools" in line] == [
        "Warning: my_tools/shout.py imports pytest, which the Space will lack: add --requirement pytest."
    ]
    assert not deploy("--dry-run", "--requirement", "PyTest", STEPGLASS_TOOLS="mine").warnings


@pytest.mark.parametrize(
    ("flags", "environment", "cause"),
    [
        (["--team", "team.yaml"], {}, "unknown tool or agent shout"),
        (["--team", "reserch"], {}, "Did you mean research?"),
        ([], {"STEPGLASS_TOOLS": "missing"}, "missing does not exist"),
        (["--spaces", "wikipedia=ada/wiki"], {}, "taken by a tool"),
        (["--requirement", "Pandas<2"], {}, "another Pandas than Stepglass's"),
        (["--requirement", "./mine"], {}, "name==version"),
        (["--requirement", "mine @ file:///mine"], {}, "a file of this machine"),
        (["--hardware", "zero-gpu"], {}, "Did you mean zerogpu?"),
        (["--variable", "REGION"], {}, "NAME=VALUE"),
    ],
)
def test_what_would_fail_there_is_refused_here(deploy, hub, flags, environment, cause):
    write({"team.yaml": TEAM})
    assert cause in deploy(*flags, **environment).refusal
    assert not hub.requests


def test_a_huge_tools_folder_is_refused(deploy, monkeypatch):
    monkeypatch.setattr(folder, "MOST_BYTES", 5 * 2**20)
    write({"mine/_table.py": "#" * 5 * 2**20})
    assert "_table.py there are over" in deploy(STEPGLASS_TOOLS="mine").refusal
