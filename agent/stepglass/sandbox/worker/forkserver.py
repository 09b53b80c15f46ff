"""The processes that the server starts. Workers and parsers are forked from `serve`."""

import contextlib
import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

# A request is FORK with two descriptors, answered by a process id; or an id to reap, answered by its status.
NUMBER = struct.Struct("i")
FORK = 0
PRELOAD = -1  # asks for one more slow library to be imported, and is answered by whether there was one
DYING = 256  # no exit code: ask again
PARENT_CHECK_SECONDS = 0.25
WARM = (
    "stepglass.sandbox.protocol.arrays",
    "asyncio",
    "concurrent.futures.thread",
    "lxml.html",
    "numpy.random",
    "pandas.io.formats.string",
    "python_calamine",
    "statistics",
)


def _import_parsers() -> None:
    """The app's folder is unreadable once confined."""
    import stepglass_tools.formats

    for module in pkgutil.walk_packages(stepglass_tools.formats.__path__, "stepglass_tools.formats."):
        with contextlib.suppress(Exception):  # the call that needs it reports what is wrong
            importlib.import_module(module.name)


def serve(server: int, for_twin: int) -> NoReturn:
    control = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)  # the null device
    twins_control = socket.socket(fileno=os.dup(for_twin))  # select takes only low numbers
    os.close(for_twin)
    gc.disable()
    from stepglass.sandbox.worker import entry, guard, notebook  # noqa: F401 (both need entry)

    for name in WARM:
        importlib.import_module(name)
    _import_parsers()
    guard.prepare()
    # Parsers fork from a twin that loads no more than this, as a fork costs more the more is loaded.
    first = os.getpid()
    if not (twin := os.fork()):
        control.close()
        guard.die_with(first)
        _answer("isolate", twins_control, lambda: os.getppid() == first)
    twins_control.close()
    importlib.import_module("pandas.plotting._matplotlib")
    notebook.prepare()
    # A copy of the server made by fork keeps the socket open, so its end is no proof of life.
    _answer("work", control, lambda: os.getppid() == server and not os.waitpid(twin, os.WNOHANG)[0])


def _answer(job: str, control: socket.socket, goes_on: Callable[[], bool]) -> NoReturn:
    from stepglass.sandbox.worker import entry, guard, imports, libraries, warmup

    warmup.warm_up(job)
    gc.freeze()
    parent, slow = os.getpid(), libraries.preloading()
    with contextlib.suppress(OSError):
        while goes_on():
            if not select.select([control], [], [], PARENT_CHECK_SECONDS)[0]:
                continue
            request, descriptors, _, _ = socket.recv_fds(control, NUMBER.size, 2)
            if not request:
                break
            (pid,) = NUMBER.unpack(request)
            if pid == PRELOAD:
                loaded = next(slow, None)
                imports.preloaded.cache_clear()
                imports.preloaded()
                gc.freeze()
                control.sendall(NUMBER.pack(bool(loaded)))
                continue
            try:
                reply = os.fork() if pid == FORK else _status_of(pid)
            except OSError as error:
                reply = -(error.errno or 1)
            if pid == FORK and reply == 0:
                try:
                    control.close()
                    guard.die_with(parent)
                    gc.enable()
                    entry.main(socket.socket(fileno=descriptors[0]), os.fdopen(descriptors[1], "wb", 0))
                finally:
                    os._exit(1)
            for descriptor in descriptors:
                os.close(descriptor)
            control.sendall(NUMBER.pack(reply))
    os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _status_of(pid: int) -> int:
    """Freeing a gigabyte can take a second, in which the fork server must be free to start others."""
    ended, status = os.waitpid(pid, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else DYING


def _outlive(server: int) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(server)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(PARENT_CHECK_SECONDS)


def guardian(server: int) -> NoReturn:
    import psutil

    wards: list[psutil.Process] = []

    def listen() -> None:
        for line in sys.stdin:
            with contextlib.suppress(psutil.Error):
                wards[:] = [*filter(psutil.Process.is_running, wards), psutil.Process(int(line))]

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    _outlive(server)
    listener.join(PARENT_CHECK_SECONDS)
    for ward in wards:
        with contextlib.suppress(psutil.Error):  # psutil sees when an id has gone to another process
            ward.kill()
    os._exit(0)


def spawned(server: int) -> NoReturn:
    def end_with_server() -> None:
        _outlive(server)
        os._exit(1)

    threading.Thread(target=end_with_server, daemon=True).start()
    if sys.platform == "win32":
        channel, output = (socket.fromshare(bytes.fromhex(handle)) for handle in json.load(sys.stdin))
    else:
        channel, output = (socket.socket(fileno=handle) for handle in json.load(sys.stdin))
    from stepglass.sandbox.worker import entry

    entry.main(channel, output.makefile("wb", buffering=0))
