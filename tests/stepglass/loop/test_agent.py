import json
from itertools import pairwise
from pathlib import Path

import pytest
from PIL import Image

from tests.scripted import Say, code, text_of
from tests.talk import ask, of, printed, whole

CASES = [json.loads(line) for line in (Path(__file__).parent / "replies.jsonl").read_text().splitlines()]


def test_every_shape_of_reply_runs_as_it_was_meant(make_app, model):
    app = make_app()
    for case in CASES:
        model.replies = [Say(case["reply"], case.get("reasoning", ""), case.get("tool_calls", []))]
        model.say(code("final_answer('asked again')"))
        events = ask(app.create("local"))
        assert events[-1].text == case["expect"].get("answer", "asked again"), case["name"]
    assert not any("stop" in request for request in model.requests)


def test_a_reply_cut_off_by_the_token_limit_is_never_run(chat, model):
    model.say(Say("```python\nprint('ran')\n", finish="length"), code("final_answer(1)"))
    assert not printed(ask(chat))
    assert "token limit" in model.last_text()


def test_an_example_after_the_answer_is_not_run_and_the_model_is_asked_for_one_block(chat, model):
    answer = code("final_answer(6 * 7)")
    model.say(answer + "\nYou could also try:\n" + code("print(len('example'))"), answer)
    events = ask(chat)
    assert not printed(events) and events[-1].text == "42"
    assert "unclear which code" in model.last_text()


def test_prose_that_announces_work_gets_one_reminder_and_is_then_the_answer(chat, model):
    model.say("I will add them up.", "It really is four.")
    assert ask(chat)[-1].text == "It really is four."
    assert "had no code" in model.last_text()


def test_reasoning_is_shown_and_not_sent_back(chat, model):
    model.say(
        Say("<think>inner draft</think>" + code("x = 1"), reasoning="outer draft"), code("final_answer(x)")
    )
    reasoning = of(ask(chat), "reply")[0].reasoning
    assert "inner draft" in reasoning and "outer draft" in reasoning
    assert "draft" not in whole(model.requests[-1])


@pytest.mark.parametrize("last", ["Probably 3.", code("final_answer(f'Probably {x}.')")])
def test_at_the_step_limit_the_best_answer_is_asked_for_once(make_app, model, last):
    model.say(code("x = 3"), code("print(x)"), last)
    answer = ask(make_app(max_steps=2).create("local"))[-1]
    assert (answer.text, answer.best_effort, len(model.requests)) == ("Probably 3.", True, 3)


def test_no_answer_is_made_up_at_the_step_limit(make_app, model):
    model.respond = lambda _: code("print(1)")
    last = ask(make_app(max_steps=2).create("local"))[-1]
    assert last.reason == "limit" and "2 steps" in last.text


def test_the_runs_token_budget_ends_it(make_app, model):
    model.respond = lambda _: Say(code("print(1)"), usage={"prompt_tokens": 9000, "completion_tokens": 5})
    assert ask(make_app(run_tokens=10_000).create("local"))[-1].reason == "limit"
    assert len(model.requests) == 1


def test_the_same_failure_twice_is_pointed_out(chat, model):
    model.say(code("{}['a']"), code("dict()['a']"), code("final_answer(1)"))
    ask(chat)
    assert ["same failure" in text_of(r["messages"][-1]) for r in model.requests] == [False, False, True]


def test_each_request_extends_the_last_and_holds_code_and_pictures_once(make_app, model, tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "red.png")
    chat = make_app(model_options={"vision": True}).create("local")
    model.say(code("unique_name = 1"), "Hm.", code("1 / 0"), code("final_answer(1)"), code("final_answer(2)"))
    ask(chat, "Look.", [tmp_path / "red.png"]), ask(chat, "More.")
    for earlier, later in pairwise(request["messages"] for request in model.requests):
        assert later[: len(earlier)] == earlier
    last = json.dumps(model.requests[-1]["messages"])
    assert last.count("unique_name = 1") == 1 and last.count("data:image/png") == 1


def test_a_long_log_keeps_its_head_and_tail_and_the_page_gets_more(chat, model):
    model.say(code("for n in range(200_000): print('line', n)"), code("final_answer(1)"))
    events = ask(chat)
    told, shown = model.last_text(), printed(events) + of(events, "step_ended")[0].tail
    for text in (told, shown):
        assert "line 0\n" in text and "line 199999" in text and "characters cut" in text
    assert len(told) < 2_000 < len(shown) < 70_000


def test_a_table_is_shown_once_and_told_in_its_place(chat, model):
    model.say(
        code("import pandas as pd\nprint('a')\ndisplay(pd.Series([77]))\nprint('z')"), code("final_answer(1)")
    )
    events = ask(chat)
    assert printed(events) == "a\nz\n" and of(events, "shown")[0].item.rows == [["77"]]
    assert model.last_text() == "Observation:\na\n0    77\ndtype: int64\nz"


def test_two_hundred_steps_fit_a_small_window(make_app, model):
    def respond(body):
        if len(whole(body)) > 8192 * 3:
            return Say("This model's maximum context length is 8192 tokens.", status=400)
        n = len(model.requests)
        return code(
            f"value_{n} = {n}\nprint('row ' * 60)" if n < 200 else "final_answer(value_1 + value_199)"
        )

    model.respond = respond
    events = ask(make_app(window=8192, max_steps=200).create("local"), "Count the herons.")
    assert events[-1].text == "200" and len(model.requests) == 200
    assert 1 < len(of(events, "compacted")) < 30
    assert (
        "Count the herons." in whole(model.requests[-1]) and "value_1" in of(events, "compacted")[-1].summary
    )


def test_an_overflow_compacts_and_retries(chat, model):
    overflow = Say("This model's maximum context length is 4096 tokens.", status=400)
    model.say(*[code(f"v{n} = {n}\nprint('x' * 3000)") for n in range(4)], overflow, code("final_answer(v0)"))
    assert ask(chat)[-1].text == "0"
    assert len(whole(model.requests[-1])) < len(whole(model.requests[-2])) * 0.7


def test_a_task_that_cannot_fit_is_named(chat, model):
    model.respond = lambda _: Say("This model's maximum context length is 4096 tokens.", status=400)
    assert ask(chat)[-1].reason == "failed" and len(model.requests) == 1


def test_three_faults_in_a_row_cost_no_run(chat, model):
    busy = Say("Slow down.", status=429, headers={"Retry-After": "0.05"})
    model.say(busy, Say("Half a rep", broken=True), busy, code("final_answer(1)"))
    events = ask(chat)
    assert events[-1].text == "1" and len(of(events, "step_started")) == 1
    assert any(status.until for status in of(events, "status"))


def test_text_that_is_no_valid_unicode_does_not_poison_the_conversation(chat, model):
    model.say(
        code("raise ValueError('a\\ud800b\\0')"), code("final_answer('c\\ud800')"), code("final_answer(2)")
    )
    assert ask(chat)[-1].type == "answer"
    assert ask(chat)[-1].text == "2"
