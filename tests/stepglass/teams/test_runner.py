import threading

import psutil
from PIL import Image

from stepglass.core.options import Options
from tests.scripted import Say, code, text_of
from tests.talk import ask, eventually, of, until, whole


def team(make_app, tmp_path, helper="{}", **settings):
    (path := tmp_path / "team.yaml").write_text(
        f"root: boss\nagents:\n  boss: {{tools: [aide]}}\n  aide: {helper}"
    )
    return make_app(team=str(path), **settings).create("local")


def is_helper(request):
    return "Another agent gave you" in text_of(request["messages"][0])


def test_a_helper_takes_and_returns_real_values_and_keeps_its_steps_to_itself(make_app, model, tmp_path):
    model.say(
        code("import pandas as pd\nmine = 1\nout = aide('Double it.', table=pd.DataFrame({'n': [1, 2]}))"),
        code("print('private', 'mine' in globals())\nopen('shared.txt', 'w').write('4')"),
        code("final_answer(table * 2)"),
        code("final_answer(out.n.sum() + int(open('shared.txt').read()))"),
    )
    events = ask(team(make_app, tmp_path), "The user's words.")
    assert events[-1].text == "10"
    assert "private False" in whole(model.requests[2]) and "user's words" not in whole(model.requests[2])
    assert "private" not in whole(model.requests[-1])
    boss, aide = of(events, "agent_started")
    assert (aide.span, aide.step) == (boss.seq, of(events, "step_started")[0].seq)
    assert [spent.agent for spent in of(events, "usage")] == ["boss", "aide", "aide", "boss"]


def test_a_helpers_failure_and_step_limit_raise_in_the_caller(make_app, model, tmp_path):
    attempt = code("try:\n    aide('Try.')\nexcept Exception as error:\n    print(error)")
    model.say(
        attempt, Say("No.", status=401), attempt, code("pass"), "Maybe 4.", code("final_answer('done')")
    )
    assert ask(team(make_app, tmp_path, "{max_steps: 1}"))[-1].text == "done"
    assert "aide failed" in text_of(model.requests[2]["messages"][-1])
    assert "step limit" in model.last_text() and "Maybe 4." in model.last_text()


def test_parallel_helpers_run_at_once(make_app, model, tmp_path):
    together = threading.Barrier(4, timeout=30)

    def respond(request):
        together.wait()
        return code(f"final_answer({text_of(request['messages'][-1])} ** 2)")

    model.say(code("final_answer(parallel(aide, ['1', '2', '3', '4']))"))
    model.respond = respond
    assert ask(team(make_app, tmp_path))[-1].text == "[1, 4, 9, 16]"


def test_stop_reaches_every_helper(make_app, model, tmp_path):
    chat = team(make_app, tmp_path)
    model.say(code("parallel(aide, ['a', 'b'])"))
    model.respond = lambda _: code("import os\nprint(os.getpid())\nwhile True: pass")
    first = until(chat, "output", chat.ask("Go."))
    second = until(chat, "output", first.seq, lambda event: event.span != first.span)
    chat.stop()
    assert list(chat.follow())[-1].reason == "stopped"
    eventually(lambda: not any(psutil.pid_exists(int(event.text)) for event in (first, second)))
    assert chat.feed.events[-1].type == "ended" and len(model.requests) == 3


def test_the_budget_reaches_every_helper(make_app, model, tmp_path):
    model.respond = lambda request: code("print(1)" if is_helper(request) else "parallel(aide, ['a', 'b'])")
    assert ask(team(make_app, tmp_path, run_steps=6))[-1].reason == "limit"
    assert len(model.requests) <= 6


def test_an_agent_has_only_the_tools_that_it_lists(make_app, model, tmp_path):
    model.say(code("read_file('a')"), code("final_answer(1)"))
    assert of(ask(team(make_app, tmp_path)), "step_ended")[0].failure.kind == "NameError"


def test_research_plans_delegates_and_looks(make_app, model, tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "flag.png")
    app = make_app(agent_models="researcher=openai/reader", vision_model="openai/eyes")
    model.say(
        "1. Ask both.",
        code("facts = researcher('Whose flag is red?'), viewer('What colour is flag.png?')"),
        code("final_answer('Morocco')"),
        code("final_answer(ask_about_image('flag.png', 'Colour?'))"),
        "red",
        *[code("pass")] * 3,
        "1. Answer.",
        code("final_answer(' '.join(facts))"),
    )
    events = ask(app.create("local", Options(team="research")), "Go.", [tmp_path / "flag.png"])
    assert events[-1].text == "Morocco red"
    assert [request["model"] for request in model.requests[1:5]] == ["scripted", "reader", "scripted", "eyes"]
    plans = {step.seq for step in of(events, "step_started") if step.kind == "plan"}
    assert [reply.thought for reply in of(events, "reply") if reply.step in plans] == [
        "1. Ask both.",
        "1. Answer.",
    ]
    assert "Revise the plan" in text_of(model.requests[-2]["messages"][-1])


def test_shorts_links_its_agents_by_output_key(make_app, model):
    model.say(
        code("visualiser('Too early.')"),
        code("scriptwriter('Sky.')\nvisualiser('Go.')\nfinal_answer(formatter('Go.'))"),
        code("final_answer('Blue light scatters.')"),
        "A prism.",
        "| Voice | Picture |",
    )
    assert ask(make_app(team="shorts").create("local"))[-1].text == "| Voice | Picture |"
    assert "scriptwriter must answer first" in text_of(model.requests[1]["messages"][-1])
    assert "Blue light scatters." in whole(model.requests[-1]) and "A prism." in whole(model.requests[-1])


def test_desk_hands_over_and_the_floor_comes_from_the_log(make_app, model):
    def speaker():
        return whole(model.requests[-1]).split("You are ")[1].split(";")[0]

    chat = make_app(team="desk").create("local")
    model.say(code("transfer_to_agent('translater')"), code("transfer_to_agent('translator')"), "こんにちは")
    assert ask(chat, "Translate: hello")[-1].text == "こんにちは"
    assert "translator, reviewer" in text_of(model.requests[1]["messages"][-1])
    assert speaker() == "translator" and "Translate: hello" in whole(model.requests[-1])
    chat.release_worker()
    chat = make_app(team="desk").open(chat.id)
    model.say("さようなら", "Welcome back.")
    ask(chat, "And goodbye?")
    assert speaker() == "translator"
    chat.transfer_to_root()
    ask(chat, "Hello?")
    assert speaker() == "desk"


def test_hand_offs_in_one_turn_are_capped(make_app, model):
    def respond(request):
        if "at most 5 hand-offs" in text_of(request["messages"][-1]):
            return "Fine."
        return code(f"transfer_to_agent({'translator' if 'You are desk' in whole(request) else 'desk'!r})")

    model.respond = respond
    events = ask(make_app(team="desk").create("local"))
    assert len(of(events, "transfer")) == 5 and events[-1].text == "Fine."
