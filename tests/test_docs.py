"""The manual's examples run, and it agrees with the code."""

import re
import subprocess
import sys

import smolagents

from stepglass.core.settings import Settings
from stepglass.runtime.app import App
from stepglass.teams.file import load_team
from stepglass_tools.catalog import catalog
from tests.scripted import code
from tests.serving import ROOT, SOURCES, environment
from tests.talk import ask

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_python_example_runs(model, tmp_path):
    model.say(code("final_answer(6 * 7)"))
    command = [sys.executable, "-c", blocks("api.md", "python")[-1]]
    assert (
        subprocess.check_output(command, env=environment(model, tmp_path, PYTHONPATH=SOURCES), cwd=tmp_path)
        == b"42\n"
    )


def test_a_smolagents_model_is_usable_as_it_is(model, tmp_path):
    model.say(code("final_answer(6 * 7)"))
    app = App(
        Settings(data=tmp_path), model=smolagents.OpenAIModel("theirs", api_base=model.url, api_key="key")
    )
    try:
        assert ask(app.create("local"))[-1].text == "42"
    finally:
        app.close()


def test_the_team_example_loads(tmp_path):
    (tmp_path / "team.yaml").write_text(blocks("teams.md", "yaml")[0])
    assert load_team(str(tmp_path / "team.yaml"), catalog(None)).transfer_targets("manager") == ["translator"]


def test_every_setting_is_described():
    manual = "".join(page.read_text() for page in PAGES)
    assert [
        name for name in Settings.model_fields if not re.search(rf"(`|STEPGLASS_){name.upper()}\b", manual)
    ] == []


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w ]", "", t.lower()).replace(" ", "-") for t in titles
            ], anchor
