"""The server's handles on the fork server and on one worker process."""

import contextlib
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import platformdirs

from stepglass.sandbox.protocol import wire
from stepglass.sandbox.worker.forkserver import DYING, FORK, NUMBER, PRELOAD

# Where the two packages lie: site-packages, or a checkout's agent/ and tools/.
ROOTS = [str(Path(sys.modules[name].__path__[0]).parent) for name in ("stepglass", "stepglass_tools")]
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
# Letting output gather between reads keeps a flood of prints from holding the server's interpreter.
OUTPUT_PAUSE = 0.002
START_SECONDS = 120
REAP_PAUSE = 0.002
DYING_SECONDS = 0.05  # after which a killed process is mostly gone, and need not be polled
PRELOAD_PAUSE = 0.02  # in which whoever waits for a worker gets the lock


def _launch(function: str, *arguments: int, **options: Any) -> "subprocess.Popen[bytes]":
    """Starts Python on a function of worker/forkserver.py, with none of the server's secrets."""
    needed = ("LD_LIBRARY_PATH", "SYSTEMROOT", "TZ")
    environment = {name: os.environ[name] for name in needed if name in os.environ} | {
        "LANG": "C.UTF-8",
        "PYTHONHASHSEED": "0",  # so that a set keeps its order over a restart
        "MPLBACKEND": "agg",
        "MPLCONFIGDIR": str(platformdirs.user_cache_path("stepglass") / "matplotlib"),
        # One thread, so that forking and confining are sound, and little idle address space.
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "JE_ARROW_MALLOC_CONF": "background_thread:false",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "MALLOC_ARENA_MAX": "2",
        "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
    }
    paths = json.dumps([ROOTS, [entry for entry in sys.path if Path(entry).is_absolute()]])
    code = (
        "import json, sys; roots, path = json.loads(sys.argv.pop()); "
        "sys.path[:0] = roots; import stepglass, stepglass_tools; sys.path[:] = path; "
        f"from stepglass.sandbox.worker.forkserver import {function}; {function}{(os.getpid(), *arguments)}"
    )
    # A Windows virtual environment's python.exe is a launcher, whose id is not the interpreter's.
    python = vars(sys)["_base_executable"] if os.name == "nt" else sys.executable
    command = [python, "-s", "-P", "-X", "utf8", "-c", code, paths]
    return subprocess.Popen(
        command,
        env=environment,
        cwd=Path(ROOTS[0]).anchor,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
        **options,
    )


class Process:
    """One worker. Nothing here blocks on it for longer than asked, whatever it does."""

    def __init__(
        self,
        pid: int,
        channel: socket.socket,
        output: Any,
        limits: Mapping[str, Any],
        parent_alive: Callable[[], bool],
        reap: Callable[[], int | None],
    ) -> None:
        self.pid, self._owner = pid, os.getpid()
        self.receiver = wire.Receiver(channel, limits)
        self._channel, self._output = channel, output
        # A worker is reaped only on request, so its id stays its own while its parent lives.
        self._parent_alive, self._reap = parent_alive, reap
        self._sending, self._ending = threading.Lock(), threading.RLock()
        self._ended = self._doomed = False
        self._status: int | None = None
        self._messages, self._both = Selector(), Selector()
        self._messages.register(channel, selectors.EVENT_READ)
        self._both.register(channel, selectors.EVENT_READ)
        self._both.register(output, selectors.EVENT_READ)
        self._last_output = 0.0

    def send(self, parts: wire.Parts, descriptors: Sequence[int] = ()) -> None:
        """Blocks until the worker has read it or is ended. Whoever reads will notice a dead worker."""
        with self._sending, contextlib.suppress(OSError):
            wire.send(self._channel, parts)
            if descriptors:
                socket.send_fds(self._channel, [b"\0"], descriptors)

    def post(self, *messages: list[Any], raw: Iterable[bytes] = ()) -> None:
        parts = [*(part for message in messages for part in wire.pack(message)), *raw]
        threading.Thread(target=self.send, args=(parts,), daemon=True, name="sandbox-post").start()

    def poll(self, seconds: float) -> tuple[bytes, list[Any] | None]:
        """What was printed, and the message that follows it. Raises EOFError once the worker is gone."""
        if self._ended:
            raise EOFError
        pausing = time.monotonic() - self._last_output < OUTPUT_PAUSE
        ready = self._messages.select(OUTPUT_PAUSE) if pausing else self._both.select(seconds)
        message = None
        if any(key.fileobj is self._channel for key, _ in ready):
            try:
                message = self.receiver.read_some()
            except OSError as error:
                raise EOFError from error
        return self.printed(), message

    def printed(self) -> bytes:
        try:
            data = self._output.read(2**20)
        except (OSError, ValueError):
            data = b""
        if data is not None:
            self._last_output = time.monotonic()
        return data or b""

    def alive(self) -> bool:
        """For a worker at rest, which has nothing to say."""
        return not (self._ended or self._doomed) and self._parent_alive() and not self._messages.select(0)

    def signal(self, name: str) -> None:
        with self._ending, contextlib.suppress(OSError):
            if os.name == "posix" and not self._ended and self._parent_alive():
                os.kill(self.pid, getattr(signal, name))

    def end(self) -> int | None:
        """Kills the worker, and gives its exit code if that is known."""
        with self._ending:
            if not self._ended:
                self.signal("SIGKILL")
                self._ended = True
                with contextlib.suppress(OSError):
                    self._channel.shutdown(socket.SHUT_RDWR)
                self._status = self._reap()
                with self._sending:
                    self._channel.close()
                self._output.close()
            return self._status

    def end_soon(self) -> None:
        """Tearing a process down takes milliseconds that the caller need not wait."""
        if os.getpid() == self._owner:  # not in a forked copy of the server
            self.signal("SIGKILL")
            self._doomed = True
            ender = threading.Timer(DYING_SECONDS, self.end)
            ender.name, ender.daemon = "sandbox-end", True
            ender.start()


def cause_of_death(status: int | None) -> str:
    if status is None:
        return "was killed"
    return f"exited with code {status}" if status >= 0 else f"crashed ({signal.strsignal(-status)})"


class ForkServer:
    def __init__(self, limits: Mapping[str, Any]) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._closed = False
        self._start()

    def _start(self) -> None:
        (work, theirs), (isolate, twins) = socket.socketpair(), socket.socketpair()
        self._controls = {"work": work, "isolate": isolate}
        for control in self._controls.values():
            control.settimeout(START_SECONDS)
        with theirs, twins:
            self._server = _launch("serve", twins.fileno(), stdin=theirs, pass_fds=[twins.fileno()])

    def _hang_up(self) -> None:
        for control in self._controls.values():
            with contextlib.suppress(OSError):
                control.shutdown(socket.SHUT_RDWR)

    def _stop(self) -> None:
        self._hang_up()
        for control in self._controls.values():
            control.close()
        with contextlib.suppress(OSError):
            if self._server.returncode is None:
                os.killpg(self._server.pid, signal.SIGKILL)  # its workers too
        self._server.wait()

    def _ask(self, job: str, number: int, descriptors: list[int]) -> int:
        socket.send_fds(self._controls[job], [NUMBER.pack(number)], descriptors)
        reply = self._controls[job].recv(NUMBER.size)
        if not reply:
            raise ConnectionError("the fork server ended")
        return int(NUMBER.unpack(reply)[0])

    def _reap(self, server: object, job: str, pid: int) -> int | None:
        with contextlib.suppress(OSError):
            while True:
                with self._lock:
                    status = self._ask(job, pid, []) if server is self._server else None
                if status != DYING:
                    return status
                time.sleep(REAP_PAUSE)
        return None

    def _fork(self, job: str) -> Process:
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            channel, far = socket.socketpair()
            ours.enter_context(channel)
            theirs.enter_context(far)
            read, write = os.pipe()
            output = ours.enter_context(os.fdopen(read, "rb", buffering=0))
            theirs.callback(os.close, write)
            os.set_blocking(read, False)
            pid = self._ask(job, FORK, [far.fileno(), write])
            if pid < 0:
                raise OSError(-pid, os.strerror(-pid))
            ours.pop_all()
        server = self._server
        return Process(
            pid,
            channel,
            output,
            self._limits,
            lambda: server.poll() is None,
            lambda: self._reap(server, job, pid),
        )

    def start(self, job: str = "work") -> Process:
        with self._lock:
            if self._closed:
                raise OSError("the sandbox is closed")
            try:
                return self._fork(job)
            except (ConnectionError, TimeoutError):
                self._stop()
                self._start()
                return self._fork(job)

    def preload(self) -> None:
        """Returns when the slow libraries are loaded. Workers can be started meanwhile."""
        more = True
        with contextlib.suppress(OSError):
            while more:
                time.sleep(PRELOAD_PAUSE)
                with self._lock:
                    more = bool(self._ask("work", PRELOAD, []))

    def close(self) -> None:
        self._closed = True
        self._hang_up()  # wakes whoever holds the lock
        with self._lock:
            self._stop()


class Spawner:
    """Where there is no fork, each worker is a new interpreter."""

    def __init__(self, limits: Mapping[str, Any]) -> None:
        self._limits = limits

    def start(self, job: str = "work") -> Process:
        (channel, far), (output, far_output) = socket.socketpair(), socket.socketpair()
        with far, far_output, output:
            handles: list[Any] = [far.fileno(), far_output.fileno()]
            child = _launch("spawned", stdin=subprocess.PIPE, pass_fds=handles if os.name == "posix" else ())
            if sys.platform == "win32":
                handles = [end.share(child.pid).hex() for end in (far, far_output)]
            assert child.stdin
            with child.stdin:
                child.stdin.write(json.dumps(handles).encode())
            output.setblocking(False)
            printed = output.makefile("rb", buffering=0)

        def reap() -> int:
            child.kill()
            return child.wait()

        return Process(child.pid, channel, printed, self._limits, lambda: child.poll() is None, reap)

    def preload(self) -> None:
        """Nothing is shared between workers."""

    def close(self) -> None:
        """Each worker is ended by its owner, or ends when the server does."""


class Guardian:
    """Kills the processes that it is told of when the server ends, however that happens."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def watch(self, pid: int) -> None:
        with self._lock:
            if not self._process or self._process.poll() is not None:
                self._process = _launch("guardian", stdin=subprocess.PIPE, bufsize=0)
            assert self._process.stdin
            self._process.stdin.write(b"%d\n" % pid)

    def close(self) -> None:
        with self._lock:
            if self._process:
                with self._process:
                    self._process.kill()
