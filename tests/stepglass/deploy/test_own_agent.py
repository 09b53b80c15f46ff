import shutil
from pathlib import Path

from stepglass.loop.custom.loading import load_agent
from tests.stepglass.deploy.conftest import write
from tests.stepglass.loop.custom.conftest import PROGRAMS


def test_an_agent_goes_with_its_tools_package_and_prompts(deploy, hub, monkeypatch):
    shutil.copytree(PROGRAMS / "first_agent", "mine")
    write({"mine/.env": "A=b", "mine/notes.txt": "", "mine/requirements.txt": "smolagents\npytz"})
    write(
        {"mine/tools/guests.py": "def guests(): return open('data/guests.csv')", "mine/data/guests.csv": ""}
    )
    outcome = deploy("--agent", "mine/app.py:agent", MODEL_URL=hub.url)
    assert "names guests.csv" in outcome.warnings and "notes.txt" not in outcome.warnings
    assert "add --secret MODEL_URL" in outcome.warnings
    space = hub.spaces["ada/agent"]
    sent = {name: content.decode() for name, content in space.files.items() if name.startswith("my_")}
    assert sent.keys() == {
        f"my_agent/{name}" for name in ("app.py", "prompts.yaml", "tools/final_answer.py", "tools/guests.py")
    }
    assert space.environment == {"STEPGLASS_AGENT": "my_agent/app.py:agent"}
    assert b"pytz" in space.files["requirements.txt"]
    write(sent)
    monkeypatch.setenv("MODEL_URL", hub.url)
    assert "hours_ahead" in load_agent(space.environment["STEPGLASS_AGENT"]).example.tools


def test_a_file_that_the_agent_needs_is_missed_here(deploy):
    write({"mine/app.py": "open('rates.csv')", "mine/rates.csv": ""})
    refusal = deploy("--agent", "mine/app.py").refusal
    assert "rates.csv" in refusal and "--include" in refusal


def test_tools_that_import_their_folder_keep_its_name(deploy, hub):
    write({"kit/rate.py": "R = 2", "kit/f.py": 'from kit.rate import R\ndef f():\n "Gives."\n return R'})
    assert not deploy(STEPGLASS_TOOLS=str(Path("kit"))).refusal
    assert hub.spaces["ada/agent"].environment["STEPGLASS_TOOLS"] == "my_tools/kit"
