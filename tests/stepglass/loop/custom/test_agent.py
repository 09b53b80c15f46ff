"""What a user's agent gains, and what it keeps."""

import threading

import pytest
from PIL import Image
from smolagents import (
    ActionStep,
    ChatMessage,
    CodeAgent,
    FinalAnswerTool,
    InferenceClientModel,
    LiteLLMModel,
    Model,
    OpenAIModel,
    TaskStep,
    ToolCallingAgent,
    tool,
)
from smolagents.local_python_executor import PythonExecutor

from stepglass.core import events as ev
from stepglass.core.options import Access, Options
from stepglass.loop.custom.blueprint import Blueprint
from stepglass.loop.custom.tools import AddedTool
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.visitor import Visitor
from stepglass_tools.base.function import Function
from tests.scripted import Say, code
from tests.stepglass.loop.custom.conftest import calling, tagged
from tests.talk import ask, cell, of, printed, until, whole


@tool
def double(n: int) -> int:
    """Doubles.

    Args:
        n: A number
    """
    return 2 * n


def test_the_model_gets_what_stock_smolagents_sends(app_of, model, theirs):
    script = (
        tagged("x = double(2)\nprint(x)"),
        "No code here!",
        tagged("final_answer(x)"),
        tagged("final_answer(1)"),
    )
    model.say(*script, *script)
    agent = CodeAgent([double], theirs, verbosity_level=-1)
    chat = app_of(agent).create("local")
    assert [ask(chat, task)[-1].text for task in ("One.", "Two.")] == ["4", "1"]
    assert not agent.memory.steps
    for task in ("One.", "Two."):
        agent.run(task, reset=False)
    sent = [(request["messages"], request["stop"]) for request in model.requests]
    assert sent[:4] == sent[4:]


@pytest.mark.parametrize("is_made_anew", [False, True])
def test_each_conversation_has_its_own_copy(app_of, model, theirs, is_made_anew):
    class Counting(CodeAgent):
        def __init__(self):
            super().__init__([], theirs, step_callbacks=[self.count])
            self.counted = []

        def count(self, step):
            self.counted.append(step.step_number)

        def run(self, task, **options):
            return f"{super().run(task, **options)} after {len(self.counted)}"

    app = app_of(Counting if is_made_anew else Counting())
    first, second = app.create("local"), app.create("local")
    model.respond = lambda request: tagged("final_answer('ok')")
    assert [ask(first, "Secret.")[-1].text for _ in range(2)] == ["ok after 1", "ok after 2"]
    assert ask(second)[-1].text == "ok after 1"
    assert "Secret." not in whole(model.requests[-1])


def test_an_edited_step_branches_with_the_memory_of_that_moment(app_of, model, theirs):
    def photograph(step, agent):
        step.observations_images = [Image.new("RGB", (4, 4))]

    app = app_of(CodeAgent([], theirs, step_callbacks=[photograph]))
    model.say(tagged("x = 1"), tagged("x += 1"), tagged("final_answer(x)"), tagged("final_answer(x)"))
    events = ask(chat := app.create("local"), "Count.")
    branch = app.branch(chat, of(events, "step_started")[1].seq, "local")
    app.delete(chat.id)
    events = list(branch.follow(branch.resume("x += 40")))
    assert (events[-1].text, of(events, "reply")[0].by_user) == ("41", True)
    assert [step.number for step in of(events, "step_started")] == [2, 3]
    sent = whole(model.requests[-1])
    assert "x += 40" in sent and "x += 1\n" not in sent and sent.count("Count.") == 1
    assert str(model.requests[-1]).count("data:image/png") == 2
    cell(branch, "x = 5")
    model.say(tagged("final_answer(x)"))
    assert ask(branch)[-1].text == "5" and "x = 5" in whole(model.requests[-1])


@pytest.mark.parametrize("kind", [CodeAgent, ToolCallingAgent])
def test_approval(app_of, model, theirs, kind):
    say = tagged("double(n=1)") if kind is CodeAgent else calling("double", n=1)
    model.say(say, say)
    chat = app_of(kind([double], theirs)).create("local", Options(approve=True))
    after = chat.ask("Go.")
    for choice in ("reject", "edit"):
        waiting = until(chat, "waiting", after)
        chat.decide(ev.Decided(step=waiting.step, choice=choice, code="final_answer(answer='mine')"))
        after = waiting.seq
    events = list(chat.follow())
    assert events[-1].text == "mine" and "refused" in model.last_text()
    assert "double" not in [call.name for call in of(events, "tool_called")]


@pytest.mark.parametrize("place", ["tool", "callback", "model"])
def test_stop_does_not_wait_for_the_user_s_code(app_of, model, theirs, place):
    reached, released = threading.Event(), threading.Event()

    def hang(here):
        if here == place and not reached.is_set():
            reached.set()
            released.wait(60)

    @tool
    def slow() -> str:
        """Waits."""
        hang("tool")
        return "waited"

    def respond(request):
        hang("model")
        return calling("slow")

    agent = ToolCallingAgent([slow], theirs, step_callbacks=[lambda _: hang("callback")])
    model.respond, chat = respond, app_of(agent).create("local")
    chat.ask("Wait.")
    assert reached.wait(30)
    chat.stop()
    assert list(chat.follow())[-1].reason == "stopped"
    model.say(calling("final_answer", answer="on"))
    assert list(chat.follow(chat.resume()))[-1].text == "on"
    assert whole(model.requests[-1]).count("Wait.") == 1
    released.set()


def test_the_budget_and_the_step_limit(app_of, model, theirs):
    model.respond = lambda request: tagged("x = 1")
    ended = ask(app_of(CodeAgent([], theirs), {"run_steps": 2}).create("local"))[-1]
    assert (ended.reason, len(model.requests)) == ("limit", 2)
    chat = app_of(CodeAgent([], theirs, max_steps=1)).create("local")
    model.say(tagged("x = 1"), "About 5.", tagged("x = 1"), Say("Bad key their-key-0123", status=401))
    answer = ask(chat)[-1]
    assert (answer.text, answer.best_effort) == ("About 5.", True)
    failed = ask(chat)[-1]
    assert "API key" in failed.text and "their-key" not in failed.text


def test_a_final_answer_tool_of_the_user_s_own(app_of, model, theirs):
    class Loud(FinalAnswerTool):
        def forward(self, answer):
            return answer.upper()

    class Sourced(FinalAnswerTool):
        inputs = {name: {"type": "string", "description": "Text"} for name in ("claim", "source")}  # noqa: RUF012

        def forward(self, claim, source):
            return f"{claim} ({source})"

    model.say(
        tagged("final_answer(1)"), tagged("final_answer('é')"), tagged("final_answer('é',\n source='me')")
    )
    assert ask(app_of(CodeAgent([Loud()], theirs)).create("local"))[-1].text == "É"
    assert "has no attribute 'upper'" in model.last_text()
    assert ask(app_of(CodeAgent([Sourced()], theirs)).create("local"))[-1].text == "é (me)"


def test_a_generate_of_the_user_s_own_is_not_bypassed(app_of):
    class Canned(OpenAIModel):
        def generate(self, messages, **options):
            return ChatMessage("assistant", '{"thought": "Easy.", "code": "final_answer(rate * 2)"}')

    agent = CodeAgent(
        [], Canned("canned", "http://127.0.0.1:9", "key"), use_structured_outputs_internally=True
    )
    agent.python_executor.send_variables({"rate": 21})
    events = ask(app_of(agent).create("local"))
    assert (events[-1].text, of(events, "reply")[0].thought) == ("42", "Easy.")


def test_code_is_confined_and_the_user_is_told_what_to_do(app_of, model, theirs, tmp_path):
    class Remote(PythonExecutor):
        send_tools = send_variables = __call__ = None

    (secret := tmp_path / "secret.txt").write_text("hush")
    model.say(
        tagged(f"print('before')\nprint(open({str(secret)!r}).read())"),
        tagged(f"import urllib.request\nurllib.request.urlopen({model.url!r})"),
        tagged("final_answer(0)"),
    )
    events = ask(app_of(CodeAgent([], theirs, executor=Remote())).create("local"))
    executor, files, network = (notice.text for notice in of(events, "notice"))
    assert "chose Remote" in executor and "Attach the file" in files and "@tool" in network
    assert printed(events) == "before\n" and "Execution logs:\nbefore" in whole(model.requests[1])


def test_the_interpreter_tool_runs_in_the_sandbox(app_of, model, theirs):
    from smolagents import PythonInterpreterTool

    source = "import os\nprint(os.path.basename(os.getcwd()))"
    model.say(calling("python_interpreter", code=source), calling("final_answer", answer="ok"))
    ask(app_of(ToolCallingAgent([PythonInterpreterTool()], theirs)).create("local"))
    assert "Stdout:\nwork" in model.last_text()


def test_a_failing_or_interrupting_callback_is_named(app_of, model, theirs):
    model.respond = lambda request: tagged("x = 1")
    for callback, cause in (
        (lambda step: 1 / 0, "Your agent failed: Zero"),
        (lambda _, agent: agent.interrupt(), "interrupted"),
    ):
        assert cause in ask(app_of(CodeAgent([], theirs, step_callbacks=[callback])).create("local"))[-1].text


def test_a_memory_that_the_program_has_filled_is_kept(app_of, model, theirs):
    model.respond = lambda request: tagged("final_answer(1)")
    agent = CodeAgent([], theirs)
    agent.memory.steps.append(TaskStep("Call me Ada."))
    chat = app_of(agent).create("local")
    ask(chat), ask(chat)
    assert whole(model.requests[-1]).count("Call me Ada.") == len(agent.memory.steps) == 1


@pytest.mark.parametrize(
    "kind", [OpenAIModel, InferenceClientModel, pytest.param(LiteLLMModel, marks=pytest.mark.slow)]
)
def test_a_stream_gives_its_usage_and_an_error_in_it_is_tried_again(app_of, model, kind, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    usage = {"prompt_tokens": 11, "completion_tokens": 7}
    model.say(
        Say(tagged("final_answer('half')"), error={"message": "Overloaded", "code": 503}),
        Say(tagged("final_answer('全部')"), usage=usage),
    )
    place = {"model_id": "openai/x", "api_base": model.url}
    theirs = kind(**{"model_id": model.url} if kind is InferenceClientModel else place, api_key="k")
    events = ask(app_of(CodeAgent([], theirs)).create("local"))
    assert events[-1].text == "全部"
    assert (of(events, "usage")[-1].input, of(events, "usage")[-1].output) == (11, 7)


def test_the_hub_s_client_keeps_its_connection_and_no_responses(app_of, model, monkeypatch):
    accepted, accept = [], model.get_request
    monkeypatch.setattr(model, "get_request", lambda: accepted.append(1) or accept())
    model.say(tagged("x = 1"), tagged("x += 1"), tagged("final_answer(x)"))
    theirs = InferenceClientModel(model.url, token="hf_key")
    assert ask(app_of(CodeAgent([], theirs)).create("local"))[-1].text == "2"
    assert len(accepted) == 1 and not theirs.client.exit_stack._exit_callbacks


def test_reset_agent_memory(app_of, model, theirs):
    model.respond = lambda request: tagged("final_answer(1)")
    chat = app_of(Blueprint(CodeAgent([], theirs), forgets=True)).create("local")
    ask(chat, "First."), ask(chat, "Second.")
    assert "First." not in whole(model.requests[-1])


@pytest.mark.parametrize("kind", [CodeAgent, ToolCallingAgent])
def test_a_space_s_function_joins_the_agent_s_tools(app_of, model, theirs, kind, monkeypatch):
    signature = "(text: str, times: Annotated[int, '1..5'] = 2) -> str"
    echo = Function("echo", signature, "Repeats.", lambda text, times=2: text * times)
    monkeypatch.setattr("stepglass.teams.conversation_tools.ConversationTools.tools", lambda *_: [echo])
    replies = (tagged("print(echo('a', 3))"), tagged("final_answer(0)"))
    model.say(
        *replies
        if kind is CodeAgent
        else (calling("echo", text="a", times=3), calling("final_answer", answer=0))
    )
    assert printed(ask(app_of(kind([], theirs)).create("local"))) == "aaa\n"
    assert "Repeats." in whole(model.requests[0])
    assert AddedTool(echo).inputs["times"]["type"] == "integer"


def test_the_bundled_agent_takes_callbacks_and_checks(app_of, model, theirs):
    seen = []

    def is_even(answer, memory, agent):
        return answer % 2 == 0

    def note(step: ActionStep, agent):
        seen.append(
            (agent.task, step.code_action, step.action_output, bool(step.error), step.is_final_answer)
        )

    model.say(code("final_answer(3)"), code("final_answer(4)"))
    app = app_of(model=theirs, step_callbacks=[note], final_answer_checks=[is_even])
    assert ask(app.create("local"), "Pick.")[-1].value == 4
    assert "Check is_even failed" in model.last_text()
    assert seen == [
        ("Pick.", "final_answer(3)", 3, True, False),
        ("Pick.", "final_answer(4)", 4, False, True),
    ]


def test_a_given_model_is_the_only_one_and_its_owner_pays(app_of, monkeypatch):
    from stepglass.evaluation.prepare import models_of
    from stepglass.web.page.about import header, welcome

    monkeypatch.setattr("stepglass.runtime.services.embedded", pytest.fail)
    app = app_of(model=Model(model_id="openai/mine"), settings={"public": True})
    app.warm()
    policy, visitor = AccessPolicy(app), Visitor("1.2.3.4", "browser:a")
    policy.keep_key(visitor, "openai/mine", Access("any"))
    page = header(policy, visitor, Options()) + welcome(policy, visitor, Options()) + app.loading()
    assert "openai/mine" in page and "SmolLM" not in page
    assert set(models_of(app, Options(), Access()).values()) == {"openai/mine"}
    with policy.admitting(visitor, "") as access:
        assert access.guest and not access.own
