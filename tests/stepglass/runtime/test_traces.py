"""Runs as traces, at a loopback OTLP collector."""

import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.scripted import code
from tests.serving import SOURCES, environment
from tests.talk import ask, eventually


@pytest.fixture
def spans(monkeypatch):
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(
                self.rfile.read(int(self.headers["content-length"]))
            )
            if (self.path, self.headers["x-project"]) == ("/v1/traces", "mine"):
                received.extend(
                    span
                    for one in request.resource_spans
                    for scope in one.scope_spans
                    for span in scope.spans
                )
            self.send_response(200)
            self.send_header("content-length", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-project=mine")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
        yield received
        server.shutdown()


def fields(span):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in span.attributes}


def outline(spans, parent=b""):
    inside = sorted(
        (span for span in spans if span.parent_span_id == parent), key=lambda span: span.start_time_unix_nano
    )
    return [(span.name, *outline(spans, span.span_id)) for span in inside]


def test_a_run_is_one_nested_trace_with_tokens_cost_and_no_key(spans, make_app, model, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "very-own-secret")
    (tmp_path / "team.yaml").write_text(
        "root: boss\nagents:\n  boss:\n    tools: [clerk]\n  clerk:\n    tools: [ask_model]\n"
    )
    model.say(
        code("1 / 0"),
        code("final_answer(clerk('Count.'))"),
        code("final_answer(ask_model('How many?'))"),
        "Seven",
    )
    chat = make_app(model="openai/gpt-4o", team=str(tmp_path / "team.yaml")).create("local")
    ask(chat, "Use very-own-secret.")
    eventually(lambda: any(span.name == "run" for span in spans))
    call = ("openai/gpt-4o",)
    helper = ("clerk", ("clerk", ("Step 1", call, ("python", ("ask_model", call)))))
    assert outline(spans) == [
        ("run", ("boss", ("Step 1", call, ("python",)), ("Step 2", call, ("python", helper))))
    ]
    assert len({span.trace_id for span in spans}) == 1 and "very-own-secret" not in str(spans)
    run = fields(spans[-1])
    assert (run["input.value"], run["output.value"], run["session.id"]) == ("Use [hidden].", "Seven", chat.id)
    calls = [fields(span) for span in spans if fields(span)["openinference.span.kind"] == "LLM"]
    assert (
        all(one["llm.token_count.prompt"] and one["llm.cost.total"] for one in calls)
        and "1 / 0" in calls[0]["output.value"]
    )
    assert [span.name for span in spans if "ZeroDivisionError" in span.status.message] == ["python", "Step 1"]


def test_a_collector_that_never_answers_holds_up_no_run(make_app, model, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
        monkeypatch.setattr("stepglass.runtime.traces.CLOSING_SECONDS", 0)
        model.say(code("final_answer(1)"), code("final_answer(2)"))
        chat = make_app().create("local")
        assert ask(chat)[-1].text == "1"
        with deaf.accept()[0] as sending:
            assert ask(chat)[-1].text == "2"
            sending.sendall(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n")


def test_nothing_of_it_is_imported_when_it_is_off(model, tmp_path):
    model.say(code("final_answer(1)"))
    command = [sys.executable, "-X", "importtime", "-m", "agent", "run", "Go."]
    done = subprocess.run(
        command, env=environment(model, tmp_path, PYTHONPATH=SOURCES), capture_output=True, text=True
    )
    assert (
        done.stdout == "1\n" and "stepglass.runtime.app" in done.stderr and "opentelemetry" not in done.stderr
    )
