import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from stepglass.core.limits import Limits
from stepglass.sandbox import manager as host_module
from stepglass.sandbox.contract import SandboxError
from stepglass.sandbox.manager import SandboxManager
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.stop import Stop, Stopped
from stepglass_tools.formats.parse import parse
from tests.stepglass.sandbox.driver import Driver, eventually

SERVER = """
import os, sys, time
from pathlib import Path
from stepglass.sandbox.manager import SandboxManager
from stepglass.core.limits import Limits
from tests.stepglass.sandbox.driver import Driver, eventually
assert not {'numpy', 'pandas', 'smolagents'} & sys.modules.keys()
box = Driver(SandboxManager(Limits(sandbox=sys.argv[1]), False), Path(sys.argv[2]))
box.do('kept = 7')
eventually(box.journal.steps)
if not (copy := os.fork()):  # holds every pipe open, as ZeroGPU's does
    sys.stdin.read()
    os._exit(0)
box.tools['started'] = lambda: print(copy, flush=True)
box.run('started()\\nwhile True: pass')
"""


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_off_is_refused_in_public():
    with pytest.raises(SandboxError, match="STEPGLASS_SANDBOX=off"):
        SandboxManager(Limits(sandbox="off"), public=True)


def test_modes_explain_themselves(host, host_with):
    assert ("self-test" in host.reason, host.prompt_note) == (True, "")
    assert "unconfined" in host_with(sandbox="off").reason
    assert "pandas" in host_with(sandbox="monty").prompt_note


def test_a_failed_self_test_means_monty(monkeypatch, drive):
    monkeypatch.setattr(host_module, "weakness", lambda process, limits: (process.end(), "no Landlock")[1])
    host = SandboxManager(Limits(), public=True)
    assert (host.mode, "no Landlock" in host.reason) == ("monty", True)
    assert drive(host).failure("import os\nos.getpid()")
    assert host.isolate(parse, b"a,b\n1,2\n", "a.csv").tables[0].shape == (1, 2)
    host.close()


def test_keys_stay_out_and_the_fork_server_is_started_again(monkeypatch, drive):
    class Settings(Limits):
        api_key: str = "canary-key"

    monkeypatch.setenv("CANARY_KEY", "canary-key")
    hosts = []
    thread = threading.Thread(
        target=lambda: hosts.append(SandboxManager(Settings(sandbox="off"), public=False))
    )
    thread.start()
    thread.join()
    box = drive(hosts[0])
    code = (
        "import os\nfrom stepglass.sandbox.worker.interpreter import Worker\nkept = 1\n"
        "final_answer([os.getppid(), os.getpid(), os.environ, Worker.current.limits])"
    )
    parent, worker, *seen = box.answer(code)
    assert "memory_mb" in str(seen)
    assert "canary-key" not in str(seen)
    box.sandbox.preview("kept")
    worker = psutil.Process(worker)
    psutil.Process(parent).kill()
    eventually(lambda: gone(worker))
    assert box.answer("final_answer(kept)") == 1
    worker = psutil.Process(box.answer("final_answer(os.getpid())"))
    hosts[0].close()
    eventually(lambda: gone(worker))


def test_the_parsers_fork_server_is_started_again(host_with):
    host = host_with(parallel=5)  # its own fork server
    twin = psutil.Process(host.isolate(os.getppid))
    first = twin.parent()
    twin.kill()
    eventually(lambda: gone(first))
    assert host.isolate(json.loads, "[1]") == [1]


@pytest.mark.parametrize("sandbox", ["auto", "monty"])
def test_kill_9_ends_every_worker_and_loses_no_variable(host_with, drive, tmp_path, sandbox):
    command = [sys.executable, "-c", SERVER, sandbox, str(tmp_path / "main")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        copy = int(server.stdout.readline())
        family = [child for child in psutil.Process(server.pid).children(recursive=True) if child.pid != copy]
        assert len(family) >= 2
        server.kill()
        eventually(lambda: all(map(gone, family)))
    host = host_with(sandbox=sandbox) if sandbox == "monty" else host_with()
    assert drive(host).answer("final_answer(kept)") == 7


def test_released_sandboxes_leave_nothing_behind(host, tmp_path):
    assert host.mode  # waits for the fork server
    me = psutil.Process()
    before = me.num_fds() + 4, len(me.children(recursive=True)) + 2  # two spares may be on their way

    for number, code in enumerate(["echo(1)", "import os\nos._exit(1)"] * 5):
        box = Driver(host, tmp_path / str(number))
        box.run(code)
        box.sandbox.release()
    eventually(lambda: me.num_fds() <= before[0] and len(me.children(recursive=True)) <= before[1])


def test_a_worker_that_is_slow_to_die_holds_up_no_start(host):
    slow = host._starter.start()
    with ThreadPoolExecutor(2) as pool:
        status = pool.submit(slow._reap)
        time.sleep(0.1)
        try:
            pool.submit(host._starter.start).result(10).end()
        finally:
            slow.signal("SIGKILL")
    assert status.result() == -9


def test_without_fork_each_process_is_a_new_interpreter(monkeypatch, drive):
    monkeypatch.setattr(host_module, "ForkServer", host_module.Spawner)
    monkeypatch.setattr(host_module, "weakness", lambda process, limits: (process.end(), "no Landlock")[1])
    host = SandboxManager(Limits(sandbox="off"), public=False)
    box = drive(host)
    assert box.answer("print('é')\nfinal_answer(echo(7))") == 7
    assert box.printed == "é\n"
    assert host.isolate(json.loads, "[1]") == [1]
    host.close()


def test_isolate_parses_and_passes_errors_on(host):
    assert host.isolate(parse, b"a,b\n1,2\n", "a.csv").tables[0].b[0] == 2
    with pytest.raises(ToolError) as direct:
        parse(b"%PDF-1.4 broken", "a.pdf")
    with pytest.raises(ToolError) as isolated:
        host.isolate(parse, b"%PDF-1.4 broken", "a.pdf")
    assert str(isolated.value) == str(direct.value)


@pytest.mark.parametrize(
    ("function", "argument", "said"),
    [(json.loads, "{", "JSONDecodeError"), (os._exit, 5, "code 5"), (bytearray, 10**10, "memory limit")],
)
def test_isolate_names_other_failures(host, function, argument, said):
    with pytest.raises(ToolError, match=said):
        host.isolate(function, argument)


def test_isolate_has_no_files(host, tmp_path):
    with pytest.raises(ToolError, match="Permission"):
        host.isolate(os.listdir, str(tmp_path))


def test_isolate_obeys_stop_and_time(host, monkeypatch):
    stop = Stop()
    stop.set()
    with pytest.raises(Stopped):
        host.isolate(time.sleep, 60, stop=stop)
    monkeypatch.setitem(host._limits, "parse_seconds", 0.2)
    with pytest.raises(ToolError, match="time limit"):
        host.isolate(time.sleep, 60)
