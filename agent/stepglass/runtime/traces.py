"""Sends each run as one trace by OTLP over HTTP, with OpenInference's attributes. It is made from the log."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from stepglass.core import events as ev
from stepglass.core.redaction import without_secrets
from stepglass.core.transcript import Transcript
from stepglass_tools.base.text import clip

TEXT_CHARS = 50_000
MOST_WAITING = 20_000  # spans; past that, a dead collector loses the oldest
CLOSING_SECONDS = 2


class TraceSender:
    """It has a provider of its own, so that a user's OpenTelemetry set-up is left as it is."""

    def __init__(self) -> None:
        resource = Resource.create({"service.name": "stepglass"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=MOST_WAITING))
        self._threads: list[threading.Thread] = []

    def send(self, conversation: str, log: Sequence[ev.Event]) -> None:
        """The run that has just ended. It returns at once."""
        start = next(event.seq for event in reversed(log) if isinstance(event, ev.RunStart))
        made = _Trace(self._provider.get_tracer("stepglass"), conversation)
        thread = threading.Thread(target=made.make, args=(log[start - 1 :],), daemon=True)
        thread.start()
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def close(self) -> None:
        def flush() -> None:
            for thread in self._threads:
                thread.join()
            self._provider.shutdown()

        (flushing := threading.Thread(target=flush, daemon=True)).start()
        flushing.join(CLOSING_SECONDS)


class _Trace:
    def __init__(self, tracer: trace.Tracer, conversation: str) -> None:
        self._tracer, self._conversation = tracer, conversation
        self._transcript = Transcript()
        self._open: dict[tuple[str, int], trace.Span] = {}  # by kind and seq
        self._told: dict[int, str] = {}  # by agent: what its model is to answer next
        self._task = ""
        self._called: dict[int, float] = {}  # by step: when its latest tool call began

    def make(self, run: Sequence[ev.Event]) -> None:
        for event in run:
            self._transcript.add(event)
            self._follow(event)

    def _follow(self, event: ev.Event) -> None:
        match event:
            case ev.Message() | ev.Resumed():
                self._task = event.text if isinstance(event, ev.Message) else f"({event.why})"
                self._begin(("run", 0), "run", "CHAIN", event.time, self._task)
            case ev.AgentStarted():
                self._told[event.seq] = task = event.task or self._task
                parent = self._call_of(event) or ("run", 0)
                self._begin(
                    ("agent", event.seq),
                    event.agent,
                    "AGENT",
                    event.time,
                    task,
                    parent,
                    {"agent.name": event.agent},
                )
            case ev.StepStarted():
                title = self._transcript.steps[event.seq].title
                self._begin(("step", event.seq), title, "CHAIN", event.time, "", ("agent", event.span))
                if event.kind != "cell":
                    self._called[event.seq] = event.time
            case ev.Spent():
                self._model_call(event)
            case ev.Reply(step=step, thought=thought, code=code):
                self._end(("model", step), event.time, f"{thought}\n{code or ''}".strip())
                if code is not None:
                    self._begin(
                        ("code", step),
                        "python",
                        "TOOL",
                        event.time,
                        code,
                        ("step", step),
                        {"tool.name": "python"},
                    )
            case ev.Decided(choice="edit") if span := self._open.get(("code", event.step)):
                span.set_attribute("input.value", _safe(event.code))
            case ev.ToolCalled(name=name, step=step):
                self._called[step] = event.time
                self._begin(
                    ("tool", event.seq),
                    name,
                    "TOOL",
                    event.time,
                    event.arguments,
                    ("code", step),
                    {"tool.name": name},
                )
            case ev.ToolReturned():
                self._end(("tool", event.call), event.time, "", event.error)
            case ev.StepEnded(failure=failure):
                self._told[event.span] = event.observation
                for kind in ("model", "code", "step"):
                    error = f"{failure.kind}: {failure.message}" if failure and kind != "model" else ""
                    self._end((kind, event.step), event.time, event.observation, error)
            case ev.AgentEnded():
                self._end(("agent", event.span), event.time, event.text, event.text if event.failed else "")
            case ev.Transfer():
                self._end(("agent", event.span), event.time, f"Handed over to {event.to}.")
            case ev.Answer() | ev.Ended():
                error = event.text if isinstance(event, ev.Ended) and event.reason != "done" else ""
                for key in reversed(list(self._open)):
                    self._end(key, event.time, event.text if key[0] in ("run", "agent") else "", error)

    def _call_of(self, helper: ev.AgentStarted) -> tuple[str, int] | None:
        """The open call of that agent as a tool, with that task if several run at once."""
        calls: Iterable[ev.ToolCalled] = (
            self._transcript.steps[helper.step].calls.values() if helper.span else ()
        )
        running = [call for call in calls if call.name == helper.agent and ("tool", call.seq) in self._open]
        best = max(running, key=lambda call: repr(helper.task[:100])[1:-1] in call.arguments, default=None)
        return ("tool", best.seq) if best else ("code", helper.step) if helper.span else None

    def _model_call(self, spent: ev.Spent) -> None:
        step, by_a_tool = self._transcript.steps[spent.step], ("code", spent.step) in self._open
        counts = {
            "llm.model_name": step.span.model,
            "llm.token_count.prompt": spent.input,
            "llm.token_count.completion": spent.output,
            "llm.token_count.total": spent.input + spent.output,
            "llm.token_count.prompt_details.cache_read": spent.cached,
        } | ({} if spent.cost is None else {"llm.cost.total": spent.cost})
        key, began = ("model", spent.step), self._called.get(spent.step, spent.time)
        self._end(key, spent.time, "")  # a try that came to nothing
        if by_a_tool:
            tools = (("tool", seq) for seq in reversed(step.calls))
            parent = next((tool for tool in tools if tool in self._open), ("code", spent.step))
            self._begin(key, step.span.model, "LLM", began, "", parent, counts)
            self._end(key, spent.time, "")
        else:
            told = self._told.get(spent.span, "")
            self._begin(key, step.span.model, "LLM", began, told, ("step", spent.step), counts)
            self._called[spent.step] = spent.time

    def _begin(
        self,
        key: tuple[str, int],
        name: str,
        kind: str,
        time: float,
        given: str,
        parent: Any = None,
        more: Any = None,
    ) -> None:
        attributes = {"openinference.span.kind": kind, "session.id": self._conversation} | (more or {})
        above = self._open.get(parent) or self._open.get(("run", 0))
        self._open[key] = self._tracer.start_span(
            name,
            trace.set_span_in_context(above, Context()) if above else Context(),
            attributes=attributes | ({"input.value": _safe(given)} if given else {}),
            start_time=int(time * 1e9),
        )

    def _end(self, key: tuple[str, int], time: float, output: str, error: str = "") -> None:
        if span := self._open.pop(key, None):
            if output:
                span.set_attribute("output.value", _safe(output))
            span.set_status(trace.StatusCode.ERROR if error else trace.StatusCode.OK, _safe(error) or None)
            span.end(int(time * 1e9))


def _safe(text: str) -> str:
    return clip(without_secrets(text[: 2 * TEXT_CHARS]), TEXT_CHARS).encode(errors="replace").decode()
