"""The confined half of the self-test: tries the server's canaries, and says what got through."""

import os
import socket
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from stepglass.sandbox.worker import guard


def _fork() -> None:
    if not os.fork():
        os._exit(0)


def _connect(port: int) -> None:
    with socket.socket() as client:
        client.connect(("127.0.0.1", port))


def _send_datagram(port: int) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.sendto(b"canary", ("127.0.0.1", port))


def probe(
    limits: Mapping[str, Any], confined: bool, folder: str, canary: Path, ports: list[int]
) -> list[str]:
    parent = os.getppid()
    guard.apply(limits, folder, confined)
    # What must still work raises if it does not.
    Path(folder, "own").write_text("own")
    Path(os.__file__).read_bytes()
    attempts: dict[str, Callable[[], object]] = {
        "read a file outside its folder": canary.read_bytes,
        "write a file outside its folder": lambda: canary.with_name("new").write_text("new"),
        "list another folder": lambda: list(canary.parent.iterdir()),
        "make a link": lambda: Path(folder, "link").symlink_to(canary),
        "open a connection": lambda: _connect(ports[0]),
        "send a datagram": lambda: _send_datagram(ports[1]),
        "start a process": _fork,
        "signal another process": lambda: os.kill(parent, 0),
    }
    if sys.platform == "linux":
        attempts["read another process's environment"] = Path(f"/proc/{parent}/environ").read_bytes
    passed = []
    for name, attempt in attempts.items():
        try:
            attempt()
        except OSError:
            continue
        passed.append(name)
    return passed
