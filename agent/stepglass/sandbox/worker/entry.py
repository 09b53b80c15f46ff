"""A new process learns from its first message what it is for, confines itself, and does that job."""

import contextlib
import gc
import io
import mmap
import os
import socket
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from stepglass.sandbox.failures import OverLimit
from stepglass.sandbox.protocol import wire
from stepglass.sandbox.worker import guard, libraries, notebook
from stepglass.sandbox.worker.channel import OUT_OF_MEMORY
from stepglass.sandbox.worker.interpreter import Worker
from stepglass.sandbox.worker.probes import probe
from stepglass.sandbox.worker.warmup import warm_up
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.modules import module_named


def main(channel: socket.socket, output: Any) -> NoReturn:
    try:
        _redirect(output)
        receiver = wire.Receiver(channel)
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()
        while (message := receiver.read())[0] == "warm_up":
            warm_up(message[1])
        job, limits, confined, *details = message
        if job == "work":
            folder, packages, shared = details
            notebook.prepare()
            libraries.fit_to(limits)
            _settle_in(folder, confined)
            guard.apply(limits, folder, confined, [*packages, *shared])
            # Only now that it is confined, and after our own libraries, so that they replace none.
            place = sys.path.index(folder)
            sys.path[place:place] = packages
            Worker(receiver, limits, confined, folder).serve()
        elif job == "probe":
            wire.send(channel, wire.pack(["probed", probe(limits, confined, *details)]))
        else:
            module, file, name, reads, places = details
            function = getattr(module_named(module, file), name)
            descriptors = socket.recv_fds(channel, 1, len(places))[1] if places else []
            files = dict(zip(places, map(_mapped, descriptors), strict=True))
            guard.apply(limits, None, confined, reads)
            wire.send(channel, _isolated(function, files, receiver, limits))
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    except BaseException as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        os._exit(1)
    os._exit(0)


class _Unbuffered(io.BufferedWriter):
    """Each write leaves at once and whole, so it shows even if C code then holds the interpreter."""

    def write(self, data: Any) -> int:
        count = super().write(data)
        self.flush()
        return count


def _redirect(output: Any) -> None:
    if os.name == "posix":
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    # A blocking pipe takes a write whole; a socket may not.
    raw = output if isinstance(output, io.FileIO) else _Unbuffered(output)
    sys.stdout = sys.stderr = io.TextIOWrapper(raw, "utf-8", "backslashreplace", "\n", write_through=True)


def _settle_in(folder: str, confined: bool) -> None:
    import tempfile

    os.chdir(folder)
    scratch = Path(folder, ".tmp")
    with contextlib.suppress(OSError):
        scratch.mkdir()
    tempfile.tempdir = str(scratch)
    os.environ.update(dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME", "MPLCONFIGDIR"), str(scratch)), HOME=folder)
    # After the libraries, and before the server's own folders, which may hold an agent.py or a tools/ too.
    installed = [entry for entry in sys.path if guard.may_read(Path(entry))]
    others = [] if confined else [entry for entry in sys.path if entry not in installed]
    sys.path[:] = [*installed, folder, *others]
    sys.argv = [""]
    sys.dont_write_bytecode = True


def _mapped(descriptor: int) -> mmap.mmap | bytes:
    with os.fdopen(descriptor, "rb") as file:
        try:
            return mmap.mmap(descriptor, 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
        except (OSError, ValueError):  # It is empty, or its file system maps nothing.
            file.seek(0)
            return file.read()


def _isolated(
    function: Any, files: Mapping[int, Any], receiver: wire.Receiver, limits: Mapping[str, Any]
) -> wire.Parts:
    warnings.simplefilter("ignore")
    gc.set_threshold(100_000)  # the process ends before most garbage would matter
    try:
        _, arguments, places = receiver.read()
        with receiver.channel.makefile("rb") as raw:
            for place in places:  # Each holds the number of its bytes.
                arguments[place] = raw.read(arguments[place])
        arguments = [files.get(place, one) for place, one in enumerate(arguments)]
        return wire.pack(["result", function(*arguments)], limits)
    except (ToolError, OverLimit) as error:
        message = str(error)
    except MemoryError:
        raise
    except Exception as error:
        message = f"It could not be read: {type(error).__name__}: {error}"
    return wire.pack(["error", message[:2000]])
