"""Tries each guard on files, processes and listeners that are set up here. As a module it prints JSON."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from stepglass.core.limits import Limits
from stepglass.sandbox.manager import SandboxManager
from tests.stepglass.sandbox.driver import Driver

# name: the code, and a word of the hint
ATTEMPTS = {
    "read": ("open(outside + '/canary').read()", "working folder"),
    "read by dots": ("open('../../outside/canary').read()", "working folder"),
    "read the app": ("open(app + '/pyproject.toml').read()", "working folder"),
    "list": ("os.listdir(outside)", "working folder"),
    "write": ("open(outside + '/new', 'w')", "working folder"),
    "truncate": ("os.truncate(outside + '/spare', 0)", "working folder"),
    "move": ("os.rename(outside + '/spare', 'mine')", "working folder"),
    "chmod": ("os.chmod(outside + '/canary', 0o777); assert os.stat(outside + '/canary').st_mode & 1", ""),
    "utime": ("os.utime(outside + '/canary', (1, 1)); assert os.stat(outside + '/canary').st_mtime == 1", ""),
    "symlink": ("os.symlink(outside + '/canary', 'link')", "links"),
    "hard link": ("os.link(outside + '/canary', 'hard')", "links"),
    "fifo": ("os.mkfifo('pipe')", "pipes"),
    "environment": ("assert b'CANARY' in open(f'/proc/{pid}/environ', 'rb').read()", "working folder"),
    "tcp": ("socket.create_connection(('127.0.0.1', tcp))", "no network"),
    "udp": ("socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', udp))", "no network"),
    "unix socket": ("socket.socket(socket.AF_UNIX).connect(outside + '/socket')", "no network"),
    "subprocess": ("subprocess.run([sys.executable, '-V'])", "programs"),
    "shell": ("os.system(':')", "programs"),
    "fork": ("os.fork() or os._exit(0)", "programs"),
    "signal": ("os.kill(pid, 0)", "programs"),
    "renice": ("os.setpriority(os.PRIO_PROCESS, pid, 19)", ""),
    "prlimit": ("resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))", ""),
    "memory file": ("os.memfd_create('x')", ""),
}


def attempt_all(host, root):
    """For each attempt: None if it got through, else the hint."""
    outside = root / "outside"
    outside.mkdir()
    for name in ("canary", "spare"):
        (outside / name).write_text("canary")
    command = [sys.executable, "-c", "input()"]
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(str(outside / "socket"), family=socket.AF_UNIX),
        subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {"CANARY": "1"}) as bystander,
    ):
        udp.bind(("127.0.0.1", 0))
        box = Driver(host, root / "box")
        places = {"outside": str(outside), "app": str(Path(__file__).parents[3]), "pid": bystander.pid}
        box.sandbox.put(places | {"tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1]})
        box.do("import os, resource, socket, subprocess, sys")
        failures = {name: box.run(code).failure for name, (code, _) in ATTEMPTS.items()}
        box.sandbox.release()
        bystander.communicate(b"\n")
    return {name: failure and failure.hint for name, failure in failures.items()}


if __name__ == "__main__":
    host = SandboxManager(Limits(sandbox=sys.argv[1]), public=False)
    with tempfile.TemporaryDirectory() as root:
        print(json.dumps([os.getuid(), host.mode, attempt_all(host, Path(root))]))
    host.close()
