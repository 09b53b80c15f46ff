"""Whole runs on a server that, like llama.cpp, cuts a reply where its window ends and says nothing more."""

import re

import pytest

from tests.scripted import Say, code, text_of
from tests.talk import ask, of, whole


def with_window(window, write):
    def respond(body):
        reply, read = write(body), len(whole(body)) // 4
        if read >= window:
            return Say("the request exceeds the available context size, try increasing it", status=400)
        room = min(window - read, body["max_tokens"])
        usage = {"prompt_tokens": read, "completion_tokens": min(room, len(reply) // 4)}
        return Say(
            reply[: room * 4], finish="length" if len(reply) > room * 4 else "stop", usage=usage, chunk=999
        )

    return respond


def counting(last, thought="Next.", words=400):
    """Each step prints the next number, so a lost output derails it."""

    def write(body):
        seen = re.findall(r"Observation:\nmark (\d+)", text_of(body["messages"][-1]))
        n = int(seen[-1]) + 1 if seen else 1
        return code(f"print('mark', {n}, 'word ' * {words})" if n <= last else "final_answer('all')", thought)

    return write


@pytest.mark.parametrize("tells", [True, False])
def test_a_small_window_costs_no_step(chat, model, tells):
    if tells:
        model.pages["/props"] = {"default_generation_settings": {"n_ctx": 4096}}
    model.respond = with_window(4096, counting(10, "Let me think. " * 200, words=40))
    events = ask(chat)
    assert events[-1].text == "all" and len(of(events, "step_started")) == 11 and of(events, "compacted")
    assert len(model.requests) == (11 if tells else 12)


def test_compaction_keeps_the_output_that_the_model_has_not_seen(make_app, model):
    model.respond = counting(6)
    events = ask(make_app(window=8192).create("local"), "Read this, please: 12 " * 545)
    assert events[-1].text == "all" and len(model.requests) == 7 and of(events, "compacted")


def test_an_output_that_cannot_fit_is_shortened_and_both_are_told(chat, model):
    model.respond = with_window(4096, counting(1, words=1100))
    events = ask(chat, "Read this. " * 1000)
    assert events[-1].text == "all" and "characters cut" in model.last_text()
    assert "only the ends of an output" in of(events, "notice")[0].text


def test_a_task_that_fills_the_window_is_named_at_once(chat, model):
    model.respond = with_window(4096, counting(1, "Let me think. " * 200))
    last = ask(chat, "Read this. " * 1250)[-1]
    assert last.reason == "failed" and "4,096 tokens" in last.text and len(model.requests) == 1


def test_a_dropped_option_is_told_once_and_not_to_the_model(make_app, model):
    refusal = Say("Unsupported parameter: 'temperature' is not supported with this model.", status=400)
    model.respond = lambda body: refusal if "temperature" in body else counting(1)(body)
    app = make_app(model_options={"temperature": 0.2})
    chat = app.create("local")
    runs = [ask(chat), ask(chat), ask(app.create("local"))]
    assert [len(of(events, "notice")) for events in runs] == [1, 0, 1]
    assert "refused the option temperature" in of(runs[0], "notice")[0].text
    assert not any("temperature" in whole(request) for request in model.requests)


def test_a_task_that_only_seems_to_fill_the_window_gets_its_room(make_app, model):
    model.respond = with_window(4096, lambda body: code("final_answer('all')", "Let me think. " * 200))
    assert ask(make_app(window=4096).create("local"), "1234, " * 900)[-1].text == "all"


def test_a_server_that_counts_our_limit_in_with_a_prompt_longer_than_we_thought(chat, model):
    def respond(body):
        read = len(whole(body)) // 2
        if read + body["max_tokens"] > 8192:
            return Say("'max_tokens' is too large. This model's maximum context length is 8192.", status=400)
        return Say(counting(2)(body), usage={"prompt_tokens": read, "completion_tokens": 20})

    model.respond = respond
    assert ask(chat, "Read this. " * 400)[-1].text == "all"
