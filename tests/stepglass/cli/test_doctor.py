import importlib.util

import pytest

from stepglass.cli.doctor import examine
from stepglass.runtime.app import LOCAL
from stepglass_tools.base import optional
from tests.scripted import Say, code, text_of
from tests.stepglass_tools.website import Reply, Site
from tests.talk import ask, of

TWO_STEPS = code("print(6 * 7)"), code("final_answer(42)")


@pytest.fixture
def doctor(make_app, shared_sandboxes, capsys, monkeypatch):
    monkeypatch.setattr(shared_sandboxes, "close", lambda: None)

    def report(web=False, **settings):
        return examine(make_app(**settings), web), capsys.readouterr().out

    return report


def test_a_real_task_is_run_and_not_kept(doctor, model, make_app):
    model.say(Say("'temperature' is not supported", status=400), *TWO_STEPS)
    status, report = doctor(model_options={"temperature": 0})
    assert status == 0 and "did a task in 2 steps" in report and "refused the option temperature" in report
    assert "42" in text_of(model.requests[-1]["messages"][-1])
    assert not make_app().store.records([LOCAL])


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([TWO_STEPS[0], Say("Roles must alternate.", status=400)], "Roles must alternate"),
        ([TWO_STEPS[1], Say("Roles must alternate.", status=400)], "Roles must alternate"),
        (["It is 42.", "It is 42."], "wrote no code that ran"),
        ([Say("Hm", finish="length")] * 9, "hit the token limit"),
    ],
)
def test_what_fails_in_the_task_is_named(doctor, model, replies, words):
    model.say(*replies)
    status, report = doctor()
    assert status == 1 and words in next(line for line in report.splitlines() if "FAIL model" in line)


def test_each_web_tool_is_called_once(doctor, model):
    model.say(*TWO_STEPS)
    with Site() as site:
        site.pages = {
            "/search": {"web": {"results": [{"title": "Moon", "url": f"{site.url}/wiki/Moon"}]}},
            "/wiki/Moon": "<p>The Moon goes round the Earth.</p>",
            "/w/api.php": Reply("", 429, {"retry-after": "900"}),
        }
        services = {"brave_url": f"{site.url}/search", "wikipedia_url": site.url, "youtube_url": site.url}
        status, report = doctor(web=True, brave_api_key="brave-key", allow_hosts=site.url, **services)
    verdicts = [line.split()[::2][:2] for line in report.splitlines() if " web  " in line]
    assert status == 1 and "STEPGLASS_CONTACT" in report
    assert verdicts[:4] == [
        ["ok", "web_search:"], ["ok", "visit_webpage:"],
        ["FAIL", "wikipedia:"], ["FAIL", "youtube_transcript:"],
    ]  # fmt: skip
    assert [request.path for request in site.requests] == ["/search", "/wiki/Moon", "/w/api.php", "/watch"]


def test_without_torch_a_hosted_model_works_and_the_rest_says_why_not(doctor, model, make_app, monkeypatch):
    monkeypatch.setattr(
        optional, "find_spec", lambda name: name != "torch" and importlib.util.find_spec(name)
    )
    model.say(*TWO_STEPS)
    status, report = doctor()
    assert status == 0 and "need torch, which is not installed" in report
    model.say(code("transcribe('talk.wav')"), code("final_answer(1)"))
    assert "needs torch" in of(ask(make_app().create(LOCAL)), "tool_returned")[0].error
    last = ask(make_app(model="local/none-135m").create(LOCAL))[-1]
    assert "needs torch" in last.text and "Set STEPGLASS_MODEL to a hosted model" in last.text
