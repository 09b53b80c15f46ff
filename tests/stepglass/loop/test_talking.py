"""Prose as an answer, and figures that the model sees."""

import io
from base64 import b64decode

import pytest
from PIL import Image

from stepglass.core.options import Options
from stepglass.loop.reply.intent import announces_work
from tests.scripted import code
from tests.talk import ask, of, printed

PLOT = "import matplotlib.pyplot as plt\nplt.figure(figsize=(20, 10))\nplt.plot([1, {}])"


def pictures(request):
    parts = [part for m in request["messages"] if isinstance(m["content"], list) for part in m["content"]]
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
    return [Image.open(io.BytesIO(b64decode(url.partition(",")[2]))) for url in urls]


@pytest.mark.parametrize(
    "prose",
    [
        "I will load the file.",
        "Sure! Let me check the columns first. Then the mean follows.",
        "The dates are text. I'll parse them and try again.",
        "Here is how to compute it:",
        "To answer, I need to:\n1. Load the data\n2. Group it by month",
        "Loading the data...",
        "Ich werde die Datei laden.",
        "让我先读取文件。",
    ],
)
def test_prose_that_announces_work(prose):
    assert announces_work(prose)


@pytest.mark.parametrize(
    "prose",
    [
        "It is four.",
        "I need to know one thing. Which column holds the price?",
        "Let me explain:\n- R² is the share of variance explained.\n- 1 is a perfect fit.",
        "The mean is 4. Let me know if that helps.",
        "Upload the file, and once you have, I will plot it.",
        "Let's take an example. " + "The forest averages many trees, each fitted to a sample. " * 6,
    ],
)
def test_prose_for_the_user(prose):
    assert not announces_work(prose)


def test_an_explanation_is_the_answer_after_one_call(chat, model):
    model.say("R² is the share of the variance that the model explains.")
    assert ask(chat, "Explain that.")[-1].text.startswith("R² is")
    assert len(model.requests) == 1


def test_an_example_is_shown_and_runs_only_if_the_model_insists(chat, model):
    shown, printing = (
        code(line, "You could write:") + "\nThat is all." for line in ("1 / 0", "print(6 * 7)")
    )
    model.say(shown, printing, printing, "It is 42.")
    assert ask(chat, "How would I do it?")[-1].text == shown
    events = ask(chat)
    assert of(events, "step_ended")[0].problem == "ambiguous" and printed(events) == "42\n"


def test_a_scored_answer_still_has_to_be_a_value(make_app, model):
    model.say("It is four.", code("final_answer(4)"))
    assert ask(make_app().create("local", Options(exact_answers=True)))[-1].value == 4


def test_a_model_that_sees_gets_its_newest_figure_small_and_for_two_calls(make_app, model):
    steps = [PLOT.format(2), PLOT.format(3), "x = 1", "x = 2", "final_answer(1)"]
    model.say(*map(code, steps))
    ask(make_app(model_options={"vision": True}).create("local"))
    seen = [pictures(request) for request in model.requests]
    assert [len(one) for one in seen] == [0, 1, 1, 1, 0]
    assert seen[1][0].width == 1024 and seen[1][0].tobytes() != seen[2][0].tobytes()


def test_the_figure_of_an_answer_is_seen_with_the_next_message(make_app, model):
    model.say(code(f"{PLOT.format(2)}\nfinal_answer(plt.gcf())"), "It rises.")
    chat = make_app(model_options={"vision": True}).create("local")
    ask(chat), ask(chat, "What does it show?")
    assert len(pictures(model.requests[1])) == 1


def test_a_model_that_cannot_see_gets_no_figure(chat, model):
    model.say(code(PLOT.format(2)), code("final_answer(1)"))
    ask(chat)
    assert not pictures(model.requests[1])
