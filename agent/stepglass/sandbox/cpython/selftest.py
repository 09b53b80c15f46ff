"""Decides at start-up whether confinement holds on this host, by trying it on canaries."""

import socket
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stepglass.sandbox.cpython.process import Process, cause_of_death

SECONDS = 60


def weakness(process: Process, limits: Mapping[str, Any], confined: bool = True) -> str:
    """Why this host cannot be trusted with real Python; empty if it can."""
    with (
        tempfile.TemporaryDirectory(prefix="stepglass-") as root,
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.socket(type=socket.SOCK_DGRAM) as mailbox,
    ):
        mailbox.bind(("127.0.0.1", 0))
        folder, canary = Path(root, "folder"), Path(root, "canary")
        folder.mkdir()
        canary.write_text("canary")
        ports = [listener.getsockname()[1], mailbox.getsockname()[1]]
        printed, deadline = b"", time.monotonic() + SECONDS
        try:
            process.post(["probe", dict(limits), confined, str(folder), canary, ports])
            while time.monotonic() < deadline:
                output, message = process.poll(1)
                printed += output
                if message:
                    return f"confined code could still {', '.join(message[1])}" if message[1] else ""
            return "the self-test did not finish"
        except EOFError:
            said = " ".join((printed + process.printed()).decode(errors="replace").split())
            return said.rstrip(".")[-200:] or f"the self-test {cause_of_death(process.end())}"
        finally:
            process.end()
