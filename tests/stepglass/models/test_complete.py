import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass.models import wire
from stepglass.models.complete import estimate_tokens
from stepglass.models.contract import ChatTurn, ContextOverflow, ModelChoice, ModelError, ToolCall
from stepglass.models.faults import TransientError, explain
from stepglass.models.hosted import connections, sse
from stepglass_tools.base.stop import Stopped
from tests.scripted import Say
from tests.stepglass.models.conftest import KEY, Asking, eventually
from tests.stepglass.models.providers import openai


def asking(server, **options):
    return Asking(ModelChoice("openai/x", server.url, KEY, options))


def refusal(status, body, **headers):
    response = httpx.Response(status, text=body, headers=headers)
    return explain(Exception(), ModelChoice("openai/x", api_key=KEY), response)


def test_a_cut_connection_is_retried_and_its_text_discarded(scripted):
    scripted.say(Say("Half", broken=True), "Whole.")
    ask = asking(scripted)
    assert ask().text == "".join(ask.shown) == "Whole."


def test_native_calls_arrive_whole(scripted):
    calls = [{"name": "a", "arguments": '{"x": "first"}'}, {"name": "b", "arguments": "{}"}]
    scripted.say(Say(None, tool_calls=calls))
    assert asking(scripted)().tool_calls == tuple(ToolCall(**call) for call in calls)


def test_gives_up_in_the_end(server):
    server.say(*[Say("Down", status=500)] * 7)
    with pytest.raises(ModelError, match=r"Down.*tried 6 times"):
        asking(server)()
    assert len(server.requests) == 6


def test_a_very_long_wait_is_reported_not_sat_out(server):
    server.say(Say("Daily limit", status=429, headers={"Retry-After": 3600}))
    with pytest.raises(ModelError, match="3,600 seconds"):
        asking(server)()


def test_stop_interrupts_the_countdown(server):
    server.say(Say("Wait", status=429, headers={"Retry-After": 100}))
    ask = asking(server)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(ask)
        eventually(lambda: ask.statuses)
        assert 90 < ask.statuses[0][1] - time.time() <= 100
        ask.stop.set()
        assert isinstance(reply.exception(timeout=5), Stopped)
    assert ask.statuses[-1] == ("", None)


def test_stop_does_not_wait_for_a_look_up_and_sends_nothing_afterwards(server, monkeypatch):
    ask, released, look_up = asking(server), threading.Event(), connections.socket.getaddrinfo

    def slow(*args):
        ask.stop.set()
        assert released.wait(10)
        return look_up(*args)

    monkeypatch.setattr(connections.socket, "getaddrinfo", slow)
    before = set(threading.enumerate())
    with pytest.raises(Stopped):
        ask()
    [reader] = [thread for thread in set(threading.enumerate()) - before if thread.name == "model"]
    released.set()
    reader.join(10)
    assert not reader.is_alive() and not server.requests


def test_conversations_run_side_by_side_and_share_connections(server):
    together = threading.Barrier(30)

    def respond(body):
        together.wait(30)
        return body["messages"][0]["content"]

    def talk(number):
        return Asking(ModelChoice("openai/x", server.url), [ChatTurn("user", f"I am {number}")])().text

    server.respond = respond
    with ThreadPoolExecutor(30) as pool:
        for _ in range(2):
            assert list(pool.map(talk, range(30))) == [f"I am {number}" for number in range(30)]
    assert len({sent["peer"] for sent in server.requests}) == 30


def test_idle_connections_are_closed(monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.05)
    idle = connections.ConnectionPool()
    idle.give("origin", line := idle.take("origin"))
    eventually(lambda: line.client.is_closed)


def test_a_server_that_refuses_to_report_usage_is_not_asked_again(server):
    server.say(Say("Unknown field: stream_options", status=400), "One.", "Two.")
    ask = asking(server)
    assert [ask().text, ask().text] == ["One.", "Two."]
    assert ["stream_options" in sent for sent in server.requests] == [True, False, False]


def test_options_reach_the_request(server):
    server.say("Hi.")
    asking(server, extra_body={"top_k": 5}, extra_headers={"X-A": "b"}, aws_region_name="r", vision=True)()
    [sent] = server.requests
    assert (sent["top_k"], sent["headers"]["x-a"]) == (5, "b")
    assert not {"aws_region_name", "vision", "timeout"} & set(sent)


@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum context length is 8192 tokens.",
        "the request exceeds the available context size, try increasing it",
        "Input is too long for requested model.",
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
        "Input tokens exceed the configured limit of 272000 tokens.",
    ],
)
def test_overflow_in_other_words(said):
    assert isinstance(refusal(400, json.dumps({"error": {"message": said}})), ContextOverflow)


def test_faults_that_look_like_others():
    assert type(refusal(429, '{"error": {"code": "insufficient_quota"}}')) is ModelError
    assert type(refusal(429, "Too many tokens, please wait before trying again.")) is TransientError
    assert "API key" in str(refusal(400, '[{"error": {"message": "API key not valid."}}]'))
    assert str(refusal(502, "<html><body>Bad gateway</body></html>")) == "openai/x had a server error (502)."


def test_retry_after_in_each_form():
    assert refusal(429, "", **{"retry-after-ms": "250", "retry-after": "1"}).wait == 0.25
    assert 20 < refusal(503, "", **{"retry-after": formatdate(time.time() + 30, usegmt=True)}).wait <= 30
    assert refusal(429, "", **{"retry-after": "soon"}).wait is None


def test_no_key_is_quoted(monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "plainsecret")
    said = str(refusal(400, f"Bad {KEY}, plainsecret, sk-proj-ab****yz, https://me:pw@host/?key=abc"))
    assert said.count("[hidden]") == 5


def read(pieces, kind="text/event-stream"):
    response = httpx.Response(200, headers={"content-type": kind}, content=iter(pieces))
    return list(wire.read_events(sse.events(response), "x"))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text(), st.integers(1, 40), st.sampled_from([b"\n", b"\r\n"]))
def test_a_stream_reads_the_same_however_it_is_cut(text, size, newline):
    data = b"".join(openai(Say(text + "\u2028\x85"))).replace(b"\n", newline)
    chunks = read(data[start : start + size] for start in range(0, len(data), size))
    assert "".join(chunk.text for chunk in chunks) == text + "\u2028\x85"


def test_servers_that_bend_the_format():
    whole = {"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}
    assert read([json.dumps(whole, indent=1).encode()], "application/json")[0].text == "Hi."
    assert read([b'data:{"choices": [{"delta": {"content": "Hi."}}]}\n\ndata: [DONE]'])[0].text == "Hi."
    with pytest.raises(ModelError, match="web page"):
        read([b"<html>"], "text/html")


def test_usage_is_estimated_where_none_is_sent():
    class Silent:
        id = "openai/gpt-4o"

        def stream(self, request):
            yield from read([b'data: {"choices": [{"delta": {"content": "Hello there"}}]}\ndata: [DONE]\n'])

    ask = Asking(Silent())
    usage = ask().usage
    assert (usage.input, usage.output) == (estimate_tokens(ask.request.turns), 3) and usage.cost > 0


@pytest.mark.parametrize(
    "text",
    [
        "The train leaves the station at noon and arrives, a little late, in the evening. " * 20,
        "東京の人口は約千四百万人です。表の二列目を合計してください。" * 20,
        "".join(f"{n},{n * 7.31:.2f},2024-03-{n % 28 + 1:02}\n" for n in range(100)),
        "for name, rows in table.groupby('city'):\n    print(name, rows['price'].mean())\n" * 20,
    ],
    ids=["English", "Japanese", "numbers", "code"],
)
def test_the_estimate_errs_a_little_high(text):
    from stepglass.models.hosted.through_litellm import litellm

    real = len(litellm.encoding.encode(text))
    assert real <= estimate_tokens([ChatTurn("user", text)]) <= 1.8 * real
