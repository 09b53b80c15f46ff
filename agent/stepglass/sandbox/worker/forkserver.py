"""The processes that the server starts. Workers are forked from `serve`, which holds the big libraries."""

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
from typing import NoReturn

# A request is FORK with two descriptors, answered by a process id; or an id to reap, answered by its status.
NUMBER = struct.Struct("i")
FORK = 0
PRELOAD = -1  # asks for one more slow library to be imported, and is answered by whether there was one
PARENT_CHECK_SECONDS = 0.25
WARM = (
    "stepglass.sandbox.protocol.arrays",
    "asyncio",
    "concurrent.futures.thread",
    "lxml.html",
    "numpy.random",
    "pandas.io.formats.string",
    "pandas.plotting._matplotlib",
    "python_calamine",
    "statistics",
)


def _import_parsers() -> None:
    """The app's folder is unreadable once confined."""
    import stepglass_tools.formats

    for module in pkgutil.walk_packages(stepglass_tools.formats.__path__, "stepglass_tools.formats."):
        with contextlib.suppress(Exception):  # the call that needs it reports what is wrong
            importlib.import_module(module.name)


def serve(server: int) -> None:
    control = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)  # the null device
    gc.disable()
    from stepglass.sandbox.worker import entry, guard, imports, libraries, notebook, warmup

    for name in WARM:
        importlib.import_module(name)
    _import_parsers()
    notebook.prepare()
    guard.prepare()
    for job in ("work", "isolate"):
        warmup.warm_up(job)
    gc.freeze()
    parent, slow = os.getpid(), libraries.preloading()
    # A copy of the server made by fork keeps the socket open, so its end is no proof of life.
    with contextlib.suppress(OSError):
        while os.getppid() == server:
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
                reply = os.fork() if pid == FORK else os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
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
