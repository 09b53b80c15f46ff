"""One conversation's interpreter: runs steps, and saves its variables after each."""

import builtins
import contextlib
import importlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from pickle import PickleBuffer
from types import ModuleType
from typing import Any, ClassVar, NoReturn

from stepglass.core.types import Failure, Text
from stepglass.sandbox import variables
from stepglass.sandbox.answer import drained, render
from stepglass.sandbox.browse import page_of
from stepglass.sandbox.contract import MB, Preview, Window
from stepglass.sandbox.failures import OverLimit
from stepglass.sandbox.protocol import wire
from stepglass.sandbox.protocol.views import as_data, rendering_as_data
from stepglass.sandbox.show import figure_of, shown
from stepglass.sandbox.worker import cell, notebook, process_state, snapshot
from stepglass.sandbox.worker.channel import Halt, ServerChannel, ToolProxy
from stepglass.sandbox.worker.explain import explain
from stepglass.sandbox.worker.imports import Imports, ModuleWatch
from stepglass.sandbox.worker.restore import restore
from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError

OURS = ("final_answer", "parallel")
THREAD_STACK = 4 * MB
WIND_DOWN_SECONDS = 0.1


def final_answer(answer: Any = None, *more: Any, **named: Any) -> NoReturn:
    """Ends the run with this value."""
    if more or named.keys() - {"value"}:
        raise TypeError("final_answer(value) takes one value. Put several in a list or a dict.")
    value, worker = drained(named.get("value", answer)), Worker.current
    value = figure_of(value) or value
    if worker.ended:
        raise Halt
    rendering = render(value, Path(worker.folder), _cwd(worker.folder), worker.taken_names)
    notebook.close_figures_in(value)  # or they would also be shown as left open
    worker.end_step("answer", rendering_as_data(rendering), value if worker.wants_value else None)


def _cwd(folder: str) -> Path:
    try:
        return Path.cwd()
    except OSError:  # the code has removed it
        return Path(folder)


def transfer_to_agent(*args: Any, **kwargs: Any) -> NoReturn:
    ServerChannel.current.call("transfer_to_agent", args, kwargs)
    Worker.current.end_step("transfer")


def install(*packages: str) -> None:
    """Makes these packages importable."""
    print(ServerChannel.current.call("_install", packages, {}))
    importlib.invalidate_caches()


def parallel(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """function(item) for each item, side by side. The results are in order."""
    pool = ThreadPoolExecutor(Worker.current.limits["parallel"])
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Worker:
    current: ClassVar["Worker"]

    def __init__(
        self, receiver: wire.Receiver, limits: Mapping[str, Any], confined: bool, folder: str
    ) -> None:
        Worker.current = self
        self.limits, self.confined = limits, confined
        threading.stack_size(THREAD_STACK)
        self.channel = ServerChannel(receiver, limits)
        self.builtins = vars(builtins) | {
            "final_answer": final_answer,
            "parallel": parallel,
            "install": install,
            "__install__": install,
            "display": notebook.display,
            "input": notebook.no_input,
            "ToolError": ToolError,
            "__final_answer__": final_answer,
            "__halt__": Halt,
        }
        self.without_tools = dict(self.builtins)
        sys.modules["__main__"] = main = ModuleType("__main__")
        self.namespace = vars(main)
        self.namespace["__builtins__"] = self.builtins
        self.imports, self.modules = Imports(), ModuleWatch(folder)
        process_state.note_start(folder)
        self.blobs: dict[str, bytearray] = {}
        self.saver = snapshot.Saver(limits["saved_value_mb"] * MB, limits["saved_states_mb"] * MB)
        self.streams = sys.stdout, sys.stderr
        self.folder = folder
        self.ended = False
        self.taken_names: tuple[str, ...] | None = None
        self.wants_value = True
        Document.tables_of = ToolProxy("_tables_of")
        self._watch_threads()

    def _watch_threads(self) -> None:
        start, report = threading.Thread.start, threading.excepthook

        def start_within_limit(thread: threading.Thread) -> None:
            if threading.active_count() - 2 >= self.limits["threads"]:  # the main thread and the link's
                raise OverLimit("ThreadLimit", self.limits)
            start(thread)

        setattr(threading.Thread, "start", start_within_limit)  # noqa: B010
        threading.excepthook = lambda event: None if event.exc_type is Halt else report(event)

    def serve(self) -> NoReturn:
        while True:
            self._handle(*self.channel.requests.get())

    def _handle(self, request: str, *details: Any) -> None:
        getattr(self, f"on_{request}")(*details)

    def on_blob(self, name: str, size: int, offset: int, data: memoryview) -> None:
        if not offset:
            self.blobs[name] = bytearray(size)
        self.blobs[name][offset : offset + len(data)] = data

    def on_restore(self, index: bytes, version: int, intact: list[str]) -> None:
        blobs, self.blobs = {name: self.blobs[name] for name in intact}, {}
        self.imports, lost = restore(index, version, blobs, self.namespace, self.folder)
        self.channel.send("restored", lost)

    def on_preview(self, name: str, window: dict[str, Any] | None) -> None:
        self.channel.send("preview", as_data(self._preview(name, Window(**window) if window else None)))

    def _preview(self, name: str, window: Window | None) -> Preview:
        if name and name not in self.namespace:
            return Text(f"There is no variable {name}.", "plain")
        value = self.namespace[name] if name else variables.public(self.namespace)
        with contextlib.suppress(Exception):
            if view := page_of(value, window) if window else shown(value):
                return view
        return Text(variables.preview_text(value), "plain")

    def on_run(
        self,
        key: int,
        code: str,
        signatures: dict[str, str],
        taken_names: tuple[str, ...] | None,
        wants_value: bool,
        values: dict[str, Any],
        stored: list[str],
    ) -> None:
        self.namespace.update(values)
        values.clear()
        self.taken_names, self.wants_value = taken_names, wants_value
        self._offer(signatures)
        sys.path_importer_cache.pop(self.folder, None)  # the code may have written a module
        before = set(threading.enumerate())
        failure = self._execute(f"{cell.PREFIX}{key}>", code, signatures)
        self.channel.abandon_calls()
        sys.stdout, sys.stderr = self.streams
        # A step that ran out of memory or left threads running after a Stop is undone by a new worker.
        spoiled = bool(failure and failure.kind == "MemoryLimit") or self.streams[0].closed
        if self.channel.halted and not self.ended:
            spoiled |= not _wound_down(set(threading.enumerate()) - before)
        modules = self.modules.own(self.imports)
        borrowed = self.imports.borrowed(self.namespace, modules)
        own = {name: value for name, value in list(self.namespace.items()) if name not in borrowed}
        listing = [vars(variable) for variable in variables.listed(own)]
        self.channel.send("done", failure and vars(failure), listing, spoiled)
        if not spoiled:
            self._send_state(
                self.saver.save(self.namespace, self.imports, borrowed, modules, self.folder), set(stored)
            )

    def _offer(self, signatures: dict[str, str]) -> None:
        """Tools are builtins of the code alone, so its variables hide them and never mix with them."""
        for name in self.builtins.keys() - self.without_tools.keys() - signatures.keys():
            del self.builtins[name]
        self.builtins.update({name: ToolProxy(name, signature) for name, signature in signatures.items()})
        self.builtins.update(
            {n: v for n, v in self.without_tools.items() if n in OURS or n not in signatures}
        )
        if "transfer_to_agent" in signatures:
            self.builtins["transfer_to_agent"] = transfer_to_agent
        self.namespace.update(__builtins__=self.builtins, __name__="__main__")

    def _execute(self, filename: str, code: str, signatures: dict[str, str]) -> Failure | None:
        channel, failure = self.channel, None
        self.ended = channel.halted = False
        signal.signal(signal.SIGINT, channel.interrupt)
        try:
            try:
                channel.running = True
                notebook.display_result(cell.execute(code, filename, self.namespace, self.imports))
            except Halt:
                pass
            except BaseException as error:
                if not (isinstance(error, SystemExit) and not error.code):
                    failure = explain(error, filename, signatures, self.limits, self.confined)
            finally:
                if self.ended:
                    channel.halted = False
                try:
                    if channel.halted:
                        notebook.drop_figures()
                    else:
                        notebook.show_figures()
                except Exception as error:
                    failure = failure or explain(error, filename, signatures, self.limits, self.confined)
                channel.running = False
        except Halt:
            channel.running = False
        return failure

    def end_step(self, *message: Any) -> NoReturn:
        if not self.ended:
            self.channel.send_in_step(*message)
            self.ended = True
            main = threading.main_thread()
            if threading.current_thread() is not main and main.ident and hasattr(signal, "pthread_kill"):
                signal.pthread_kill(main.ident, signal.SIGINT)
        raise Halt

    def _send_state(self, saved: snapshot.Snapshot, stored: set[str]) -> None:
        for name in saved.blobs.keys() - stored:
            for data in (memoryview(chunk).cast("B") for chunk in saved.blobs[name]):
                for offset in range(0, len(data), MB):
                    self.channel.send("blob", name, PickleBuffer(data[offset : offset + MB]))
        self.channel.send("saved", PickleBuffer(saved.index), list(saved.blobs), saved.skipped)


def _wound_down(threads: set[threading.Thread]) -> bool:
    deadline = time.monotonic() + WIND_DOWN_SECONDS
    for thread in threads:
        with contextlib.suppress(RuntimeError):  # the Stop came while it was starting
            thread.join(max(0, deadline - time.monotonic()))
    return not any(thread.is_alive() for thread in threads)
