"""The sandbox for hosts that cannot confine real Python: Monty, an interpreter with no way out."""

import contextlib
import functools
import keyword
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
from pydantic_monty import Monty, MontyCrashedError, MontyError, MountDir

from stepglass.core.types import Failure, Text, Variable
from stepglass.sandbox.base import BaseSandbox, Lost, Unloadable
from stepglass.sandbox.checkpoints import Checkpoint
from stepglass.sandbox.contract import MB, Journal, Opaque, Outcome, Preview, Step, Window
from stepglass.sandbox.effects import WRITE_SECONDS
from stepglass.sandbox.failures import OverLimit, over
from stepglass.sandbox.monty.convert import inward, mount_point, outward
from stepglass.sandbox.monty.explain import explain
from stepglass.sandbox.monty.rewrite import rewritten
from stepglass.sandbox.monty.step import MontyStep
from stepglass.sandbox.protocol.views import checked
from stepglass.sandbox.protocol.wire import ProtocolError
from stepglass.sandbox.worker.explain import syntax_failure
from stepglass_tools.base.stop import Stop

PREVIEW_SECONDS = 10


@functools.cache
def _prelude() -> str:
    return Path(__file__).with_name("prelude.py").read_text(encoding="utf-8")


class MontyProcess:
    """One Monty process. A call into it cannot be interrupted, so each is made on a thread of its own."""

    def __init__(self, folder: Path, limits: Mapping[str, Any]) -> None:
        self._parts = contextlib.ExitStack()
        self._busy = threading.Lock()
        pool = self._parts.enter_context(Monty(min_processes=0, max_processes=1, max_checkouts_per_worker=1))
        self.session = self._parts.enter_context(
            pool.checkout(
                limits={"max_memory": limits["memory_mb"] * MB, "max_suspensions": sys.maxsize},
                os_policy={"sleep_system_max": limits["step_seconds"] + 1},
            )
        )
        self.mount = self._parts.enter_context(
            MountDir(
                host_path=folder,
                virtual_path=str(mount_point(folder)),
                mode="read-write",
                write_bytes_limit=limits["disk_mb"] * MB,
            )
        )
        self.process = psutil.Process(self.session.worker_pid or -1)

    def start(self, work: Callable[[], Any]) -> "Future[Any]":
        result: Future[Any] = Future()

        def run() -> None:
            with self._busy:
                try:
                    result.set_result(work())
                except BaseException as error:
                    result.set_exception(error)

        threading.Thread(target=run, daemon=True, name="sandbox-monty").start()
        return result

    def feed(self, code: str, **options: Any) -> Any:
        options.setdefault("print_callback", lambda *_: None)
        return self.session.feed_run(code, mount=self.mount, **options)

    def alive(self) -> bool:
        with contextlib.suppress(psutil.Error):
            return self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE
        return False

    def end(self) -> None:
        with contextlib.suppress(psutil.Error):
            self.process.kill()
        self.start(self._parts.close)


class MontySandbox(BaseSandbox):
    kind = "monty"
    _monty: MontyProcess

    def __init__(
        self,
        watch: Callable[[int], None],
        folder: Path,
        states: Path,
        journal: Journal | None,
        limits: Mapping[str, Any],
    ) -> None:
        super().__init__(folder, states, journal, limits)
        self._watch = watch
        self._ender: weakref.finalize[[], MontySandbox] | None = None

    @property
    def has_worker(self) -> bool:
        return bool(self._ender and self._ender.alive)

    @property
    def pid(self) -> int | None:
        return self._monty.process.pid if self.has_worker else None

    def _wake(self) -> bool:
        return self.has_worker and self._monty.alive()

    def _end(self) -> None:
        if self._ender:
            self._ender()

    def _begin(self, checkpoint: Checkpoint, stop: Stop) -> Lost:
        try:
            monty = self._monty = MontyProcess(self._folder, self._limits)
        except (MontyError, RuntimeError, TypeError, ValueError, psutil.Error) as error:
            raise OSError(str(error)) from error
        self._ender = weakref.finalize(self, monty.end)
        self._ender.atexit = False
        self._watch(monty.process.pid)
        if not checkpoint.index:
            monty.feed(_prelude())
            return {}
        loading = monty.start(lambda: self._load(monty, checkpoint))
        while not wait([loading], WRITE_SECONDS).done:
            stop.check()
        if loading.exception():
            raise Unloadable from loading.exception()
        return {}

    def _load(self, monty: MontyProcess, checkpoint: Checkpoint) -> None:
        """A branch has another working folder, and the session's paths must lead into it."""
        mount = str(mount_point(self._folder))
        old, new, dump = checkpoint.mount.encode(), mount.encode(), checkpoint.index
        if old != new and len(old) == len(new):  # as between conversations, so the dump stays well formed
            dump = dump.replace(old, new)
        monty.session.load_session(dump)
        if new not in dump:
            monty.feed("pass", cwd=mount)

    def _execute(self, step: Step, values: dict[str, Any]) -> tuple[Outcome, bool]:
        monty = self._monty
        running = MontyStep(step, monty.process.pid, self._folder, self._disk, self._limits)
        work = monty.start(lambda: self._feed(monty, step, values, running))
        outcome, sound, kind = Outcome(stopped=True), False, None
        try:
            while not step.stop.is_set() and not kind:
                done = wait([work], WRITE_SECONDS).done
                kind = running.limit_passed() or (running.watchdog.disk_limit_at_end() if done else None)
                if kind:
                    outcome = Outcome(over(kind, self._limits))
                elif done:
                    outcome = work.result()
                    sound = not outcome.failure or outcome.failure.kind != "MemoryLimit"
                    break
        except (MontyError, ProtocolError):
            outcome = Outcome(Failure("Crash", "The Python process crashed."))
        finally:
            running.end()
        if running.outcome.rendering or running.outcome.transfer:
            outcome = replace(running.outcome, variables=outcome.variables)
        return outcome, sound

    def _feed(self, monty: MontyProcess, step: Step, values: dict[str, Any], running: MontyStep) -> Outcome:
        setup = [
            f"if {name!r} not in _locals(): {name} = _Tool({name!r})" for name in _names(step.signatures)
        ]
        setup += [f"{name} = _arrived(_put[{name!r}])" for name in _names(values)]
        parcels = {name: inward(value, self._folder) for name, value in values.items()}
        monty.feed("\n".join([*setup, "_put = None"]), inputs={"_put": parcels})
        failure = None
        try:
            monty.feed(
                rewritten(step.code), external_lookup={"_host": running.serve}, print_callback=running.print
            )
        except SyntaxError as error:
            failure = syntax_failure(error, error.text or "")
        except (RecursionError, MemoryError, ValueError) as error:
            failure = Failure("SyntaxError", f"The code could not be read: {error}")
        except MontyCrashedError:
            raise
        except MontyError as error:
            if not isinstance(error.exception(), SystemExit):
                scope_of = functools.partial(self._scope, monty)
                failure = explain(error, step, running, scope_of, self._folder, self._limits)
        if failure and failure.kind == "MemoryLimit":
            return Outcome(failure)
        rows = checked(list[tuple[str, str, str]], monty.feed("_listing(_locals())"))[-200:]
        return Outcome(failure, variables=tuple(Variable(*(text[:200] for text in row)) for row in rows))

    def _scope(self, monty: MontyProcess, wanted: list[str]) -> dict[str, Any]:
        try:
            small = outward(monty.feed(f"_small(_locals(), {wanted!r})"), self._folder, self._limits)
            return {
                name: value[0] if value else Opaque("", "too long to show") for name, value in small.items()
            }
        except (MontyError, OverLimit, AttributeError, TypeError):
            return {}

    def _look(self, name: str, window: Window | None) -> list[Preview]:
        code = f"_repr(_locals()[{name!r}])[:5000] if {name!r} in _locals() else None"
        code = code if name else "', '.join(_own(_locals()))"
        try:
            text = self._monty.start(lambda: self._monty.feed(code)).result(PREVIEW_SECONDS)
        except MontyError as error:
            raise OSError from error
        return [Text(text if isinstance(text, str) else f"There is no variable {name}.", "plain")]

    def _collect(self, listing: list[list[str]]) -> tuple[Checkpoint, int]:
        try:
            dump = self._monty.session.dump()
        except (MontyError, RuntimeError):
            dump = b""
        checkpoint = Checkpoint(self.kind, dump, variables=listing, mount=str(mount_point(self._folder)))
        fits = 0 < len(dump) <= self._limits["saved_value_mb"] * MB
        return checkpoint if fits else checkpoint.given_up("too large to save together"), 0


def _names(mapping: Mapping[str, Any]) -> list[str]:
    return [name for name in mapping if name.isidentifier() and not keyword.iskeyword(name)]
