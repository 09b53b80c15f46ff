import json
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from stepglass.core.errors import Refused
from stepglass.core.settings import load_settings
from tests.scripted import Say, code
from tests.serving import environment
from tests.talk import eventually


@pytest.fixture
def command(model, tmp_path):
    def start(*arguments, **settings):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        line = [sys.executable, "-m", "agent", *arguments]
        return subprocess.Popen(line, env=environment(model, tmp_path, **settings), cwd=tmp_path, **pipes)

    return start


def test_json_lines_end_with_the_answer(command, model, tmp_path):
    (tmp_path / "n.txt").write_text("21")
    model.say(code("final_answer(int(open('n.txt').read()) * 2)"))
    process = command("run", "Double it.", "--file", "n.txt", "--json")
    events = [json.loads(line) for line in process.communicate()[0].splitlines()]
    assert (events[-1]["type"], events[-1]["text"], process.returncode) == ("answer", "42", 0)


@pytest.mark.slow
def test_slow_libraries_are_loaded_while_the_model_writes(command, model):
    def has_loaded_them(child):
        with suppress(psutil.Error):
            return any("statsmodels" in one.path for one in child.memory_maps())

    def respond(_):
        # Only a worker forked since then has them too.
        eventually(lambda: sum(map(bool, map(has_loaded_them, family.children(recursive=True)))) > 1, 90)
        return code("import sys\nfinal_answer('sklearn' in sys.modules)")

    model.respond = respond
    process = command("run", "Go.")
    family = psutil.Process(process.pid)
    assert process.communicate()[0] == "True\n"


def test_steps_show_nested_and_cannot_steer_the_terminal(command, model):
    model.say("1. Ask.", code("final_answer(researcher('Dig.'))"))
    model.say(code("print('\\x1b[2J[red]dug')\n1 / 0"), code("final_answer('found')"))
    answer, steps = command("run", "Go.", "--team", "research").communicate()
    assert answer == "found\n"
    assert (
        "researcher 1 │ \\x1b[2J[red]dug" in steps and "│ ZeroDivisionError" in steps and "\x1b" not in steps
    )


def test_logs_are_live_and_ctrl_c_stops(command, model):
    model.say(code("print('ali' + 've')\nwhile True: pass"))
    process = command("run", "Go.")
    assert any("alive" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].endswith("Stopped.\n") and process.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["--file", "absent.csv"], {}, "no file absent.csv"),
        ([], {"api_key": "", "api_base": ""}, "OPENAI_API_KEY"),
        ([], {}, "scripted"),
        (["--sandbox", "off"], {"public": "true"}, "unconfined"),
    ],
)
def test_a_mistake_gets_a_sentence(command, model, arguments, settings, cause):
    model.say(Say("The model `scripted` does not exist.", status=404))
    process = command("run", "Go.", "--json", *arguments, **settings)
    [sentence] = process.communicate()[1].splitlines()
    assert cause in sentence and process.returncode == 1


def test_doctor_tries_the_model_and_the_sandbox(command, model):
    model.say(Say("No.", status=401))
    process = command("doctor")
    report = process.communicate()[0]
    assert "ok   sandbox" in report and "FAIL model" in report and process.returncode == 1


def test_flags_come_before_the_environment_and_that_before_dotenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {"STEPGLASS_TEAM": "desk", "STEPGLASS_MODEL": "openai/environment"})
    (tmp_path / ".env").write_text("\ufeffSTEPGLASS_MAX_STEPS=3\r\nSTEPGLASS_TEAM=shorts\r\nOTHER=1\r\n")
    settings = load_settings(model="openai/flag")
    assert (settings.model, settings.team, settings.max_steps) == ("openai/flag", "desk", 3)
    with pytest.raises(Refused, match="STEPGLASS_MAX_STEPS is not valid"):
        load_settings(max_steps="many")


@pytest.mark.parametrize(
    "variable", ["SPACE_ID", "GRADIO_SERVER_NAME", "STEPGLASS_PROXY_HOST", "GRADIO_SHARE"]
)
def test_the_app_knows_when_it_is_public(variable, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not load_settings().public
    monkeypatch.setenv(variable, "True")
    assert load_settings().public
