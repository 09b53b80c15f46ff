import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from stepglass.core.limits import Limits
from stepglass.sandbox.cpython.selftest import weakness
from tests.serving import SOURCES
from tests.stepglass.sandbox.canaries import ATTEMPTS, attempt_all

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the attempts use Linux's own calls")
NOBODY = 65534


def assert_all_refused(hints):
    assert [name for name, hint in hints.items() if hint is None] == []
    assert [name for name, (_, word) in ATTEMPTS.items() if word not in hints[name]] == []


def test_every_attempt_is_refused_with_advice(host):
    with tempfile.TemporaryDirectory() as root:  # a socket's path must be short
        assert_all_refused(attempt_all(host, Path(root)))


def test_every_attempt_gets_through_with_the_guard_off(host_with):
    with tempfile.TemporaryDirectory() as root:
        assert attempt_all(host_with(sandbox="off"), Path(root)) == dict.fromkeys(ATTEMPTS)


@pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="the tests above ran as an ordinary user")
def test_an_ordinary_user_is_guarded_too(host):
    with tempfile.TemporaryDirectory() as home:
        # A copy of Python, as root's own often lies in a folder closed to others.
        stdlib = Path(sysconfig.get_path("stdlib"))
        unneeded = shutil.ignore_patterns("site-packages", "test", "idlelib", "config-*", "*.opt-?.pyc")
        shutil.copytree(stdlib, Path(home, "lib", stdlib.name), ignore=unneeded)
        for library in stdlib.parent.glob("libpython*.so*"):
            shutil.copy(library, Path(home, "lib"))
        Path(home, "bin").mkdir()
        python = shutil.copy(sys.executable, Path(home, "bin"))
        os.chown(home, NOBODY, NOBODY)
        environment = {
            "HOME": home,
            "LD_LIBRARY_PATH": f"{home}/lib",
            "PYTHONPATH": f"{SOURCES}:{sysconfig.get_path('purelib')}",
        }
        as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": environment, "cwd": home}
        if subprocess.run(
            [python, "-c", "import tests.stepglass.sandbox.driver, msgpack"], **as_nobody
        ).returncode:
            pytest.skip("an ordinary user cannot read this checkout or its libraries")
        printed = subprocess.check_output(
            [python, "-m", "tests.stepglass.sandbox.canaries", "auto"], **as_nobody
        )
    user, mode, hints = json.loads(printed)
    assert (user, mode) == (NOBODY, "landlock")
    assert_all_refused(hints)


def test_the_self_test_notices_a_missing_guard(host):
    found = weakness(host._starter.start(), Limits().model_dump(), confined=False)
    assert all(
        word in found for word in ("read a file", "connection", "datagram", "start a process", "signal")
    )


def test_monty_stays_in_its_folder(monty, tmp_path):
    (tmp_path / "canary").write_text("canary")
    for code in (f"open('{tmp_path}/canary').read()", "open('../../canary').read()", "open('../new', 'w')"):
        assert monty.failure(code).kind == "PermissionError"
