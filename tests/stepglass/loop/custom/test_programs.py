"""Programs as people write them for smolagents, with only the import changed."""

import json
import subprocess
import sys

import pytest

from stepglass.core.errors import Refused
from stepglass.loop.custom.loading import load_agent
from tests.scripted import Say
from tests.serving import environment
from tests.stepglass.loop.custom.conftest import PROGRAMS, calling, tagged
from tests.talk import ask, of, printed, whole


def test_the_first_agent_keeps_its_prompt_model_and_tools(app_of, model):
    model.say(
        "Thought: Look it up.\nCode:\n```py\nahead = hours_ahead('Asia/Tokyo')\nprint(ahead)\n```<end_code>",
        tagged("import plotly.express as px\nfinal_answer([ahead, px.bar(y=[ahead])])"),
    )
    events = ask(app_of("first_agent/app.py:agent").create("local"))
    assert whole(model.requests[0]).startswith("You are the harbour's clerk")
    assert (model.requests[0]["model"], model.requests[0]["temperature"]) == ("clerk-1", 0.5)
    assert "Execution logs:\n9.0" in model.last_text()
    assert of(events, "delta") and of(events, "reply")[0].thought == "Look it up."
    assert [getattr(part, "kind", "text") for part in events[-1].parts] == ["text", "plotly"]
    assert len(of(events, "usage")) == 2


def test_sql_over_a_global_engine_in_memory(app_of, model):
    model.say(
        tagged("sql_engine('UPDATE berths SET fee = fee + 1')"),
        tagged("final_answer(parallel(sql_engine, ['SELECT SUM(fee) FROM berths'] * 4)[-1])"),
    )
    assert ask(app_of("sql.py").create("local"))[-1].text == "(44.5,)"
    assert "Fees are in crowns." in whole(model.requests[0])


def test_a_manager_with_a_tool_calling_helper(app_of, model, tmp_path):
    (log := tmp_path / "log.txt").write_text("Left Hull.\nRain.")
    model.say(
        tagged("print(first_line('log.txt'))\nfinal_answer(pilot(task='When?'))"),
        calling("tide", port="Atlantis"),
        Say(
            tool_calls=[
                *calling("tide", port="Hull").tool_calls,
                *calling("first_line", file_path="log.txt").tool_calls,
            ]
        ),
        calling("final_answer", answer="At 09:45."),
    )
    events = ask(app_of("manager.py").create("local"), files=[log])
    assert "managed agent 'pilot'" in events[-1].text and events[-1].text.endswith("At 09:45.")
    manager, pilot = of(events, "agent_started")
    assert (pilot.agent, pilot.span, pilot.task) == ("pilot", manager.seq, "When?")
    assert "KeyError" in of(events, "step_ended")[0].failure.message
    assert of(events, "reply")[2].code == "tide(port='Hull')\nfirst_line(file_path='log.txt')"
    assert "09:45\nLeft Hull." in model.last_text()
    assert printed(events).count("Left Hull.") == 2


def test_a_changed_plan_and_a_refused_answer_outlive_a_restart(app_of, model):
    model.say("1. Count.", tagged("n = 7\nfinal_answer('seven')"), tagged("final_answer(n)"))
    app = app_of("planning.py")
    events = ask(chat := app.create("local"))
    assert events[-1].value == 7
    assert "is_a_number" in of(events, "notice")[0].text
    before = whole(model.requests[-1])
    assert "Use at most 3 steps." in before and "Check is_a_number failed" in before
    app.close()
    model.say("1. Double.", tagged("final_answer(2 * n)"))
    assert ask(app_of("planning.py").open(chat.id), "Double it.")[-1].value == 14
    assert whole(model.requests[-1]).startswith(before)


def test_pictures_and_sounds(app_of, model):
    model.say(tagged("final_answer([flag('red').rotate(90), horn()])"))
    assert [part.kind for part in ask(app_of("pictures.py").create("local"))[-1].parts] == [
        "picture",
        "audio",
    ]
    model.say(calling("flag", colour="red"), calling("final_answer", answer="image.png"))
    events = ask(chat := app_of("pictures.py:caller").create("local"))
    assert of(events, "shown")[0].item.kind == events[-1].parts[0].kind == "picture"
    model.say(calling("final_answer", answer="image.png"))
    chat.release_worker()
    assert ask(app_of("pictures.py:caller").open(chat.id))[-1].parts[0].kind == "picture"


@pytest.mark.parametrize(
    "ending",
    [
        "from smolagents import GradioUI\nGradioUI(agent).launch()",
        "from smolagents import GradioUI\nGradioUI(agent).create_app().launch()",
        "import gradio as gr\ngr.Blocks().launch(share=False)",
        "import stepglass\nstepglass.GradioUI(agent).create_app().launch()",
    ],
)
def test_a_file_ends_at_its_launch(app_of, tmp_path, ending):
    start = "from smolagents import *\nagent = CodeAgent([], Model(model_id='mine'), name='solo')"
    (tmp_path / "mine.py").write_text(f"{start}\n{ending}\nraise SystemExit")
    assert app_of(settings={"agent": f"{tmp_path}/mine.py:agent"}).registry.team("").root == "solo"


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [
        ("", "other.py:agent", "There is no file"),
        ("\n1 / 0", "mine.py:agent", "line 2, failed: ZeroDivisionError"),
        ("if __name__ == '__main__': agent = 1", "mine.py", "outside the __main__ guard"),
        ("agent = 'text'", "mine.py:agent", "must be a smolagents agent"),
        ("def make(): raise KeyError('KEY')", "mine.py:make", "makes your agent failed: KeyError"),
    ],
)
def test_a_file_without_an_agent_is_explained(app_of, tmp_path, source, name, cause):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(Refused, match=cause):
        app_of(settings={"agent": f"{tmp_path}/{name}"})


HELD_OPEN = '''
import os, tempfile
from smolagents import CodeAgent, GradioUI, OpenAIModel, tool

with tempfile.TemporaryFile() as connection:
    @tool
    def is_closed() -> bool:
        """Says."""
        return connection.closed

    agent = CodeAgent([is_closed], OpenAIModel("m", os.environ["MODEL_URL"], "key"))
    GradioUI(agent).launch()
'''


def test_a_block_around_the_launch_stays_open(app_of, model, tmp_path):
    (tmp_path / "held.py").write_text(HELD_OPEN)
    model.say(tagged("final_answer(is_closed())"))
    assert ask(app_of(load_agent(f"{tmp_path}/held.py")).create("local"))[-1].value is False


@pytest.mark.parametrize("name", ["BasicAgent", "ready"])
def test_a_class_around_the_agent_words_the_question_and_the_answer(app_of, model, name):
    model.say(tagged("n = 6"), Say("No such key", status=401))
    app = app_of(f"final_assignment.py:{name}")
    assert ask(chat := app.create("local"), "How many?")[-1].reason == "failed"
    model.say(tagged("final_answer(f'FINAL ANSWER: {n * 7}')"), tagged("final_answer(1)"))
    assert list(chat.follow(chat.resume()))[-1].text == "42"
    assert whole(model.requests[-1]).count("Be brief. How many?") == 1 and "n = 6" in whole(
        model.requests[-1]
    )
    assert ask(app.create("local"))[-1].text == "1" and "n = 6" not in whole(model.requests[-1])


TWO_AGENTS = """
from smolagents import CodeAgent, Model
class Pair:
    def __init__(self): self.a, self.b = CodeAgent([], Model()), CodeAgent([], Model())
    def __call__(self, question): return self.b.run(self.a.run(question))
"""


def test_a_second_agent_in_such_a_class_is_refused(app_of, tmp_path):
    (tmp_path / "two.py").write_text(TWO_AGENTS)
    with pytest.raises(Refused, match="Pair holds 2 agents"):
        app_of(settings={"agent": f"{tmp_path}/two.py:Pair"})


def test_eval_scores_the_agent_under_its_own_model(model, tmp_path):
    (tmp_path / "questions").mkdir()
    question = {"task_id": "a", "Question": "Tokyo is how many hours ahead?", "Final answer": "9"}
    (tmp_path / "questions" / "metadata.jsonl").write_text(json.dumps(question))
    model.say(tagged("final_answer(int(hours_ahead('Asia/Tokyo')))"))
    command = [sys.executable, "-m", "agent", "eval", "questions", "--out", "out"]
    said = subprocess.check_output(
        [*command, "--agent", f"{PROGRAMS}/first_agent/app.py:agent"],
        env=environment(model, tmp_path, MODEL_URL=model.url, STEPGLASS_MODEL=""),
        cwd=tmp_path,
        text=True,
    )
    assert "right" in said
    assert json.loads((tmp_path / "out" / "run.json").read_text())["model"] == "clerk-1"
