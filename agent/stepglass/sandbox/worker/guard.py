"""Confines this process for good: files by Landlock or Seatbelt, system calls by seccomp, size by rlimits."""

import contextlib
import ctypes
import functools
import mimetypes
import os
import signal
import sys
import sysconfig
import zoneinfo
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from stepglass.sandbox.contract import MB
from stepglass.sandbox.worker import syscalls

PR_SET_PDEATHSIG = 1
OPEN_FILES = 256
# What the Python installation's own modules load.
SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/System/Library", "/opt/homebrew/Cellar", "/usr/local/Cellar"),
    *("/usr/share/fonts", "/etc/localtime", "/dev/urandom", *zoneinfo.TZPATH),
)


@functools.cache
def _readable() -> list[Path]:
    # Not sys.prefix, nor all of sys.path: either may hold the app's folder.
    packages = [entry for entry in sys.path if Path(entry).name in ("site-packages", "dist-packages")]
    paths = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *packages, *SYSTEM]
    return [path for path in map(Path, paths) if os.access(path, os.R_OK)]


@functools.cache
def _allowed() -> Any:
    """What every process may open. Each adds its own paths to its copy."""
    import nono_py

    allowed = nono_py.CapabilitySet()
    _allow_reading(allowed, _readable())
    allowed.allow_file(os.devnull, nono_py.AccessMode.READ_WRITE)
    return allowed


def _allow_reading(allowed: Any, paths: Iterable[Path]) -> None:
    import nono_py

    for path in paths:
        (allowed.allow_path if path.is_dir() else allowed.allow_file)(str(path), nono_py.AccessMode.READ)


def may_read(path: Path) -> bool:
    return any(path.is_relative_to(readable) for readable in _readable())


def prepare() -> None:
    """Does once, before forking, what every worker would repeat."""
    mimetypes.init()  # reads files in /etc
    with contextlib.suppress(Exception):  # the self-test meets the same error, and reports it
        _allowed()
        if sys.platform == "linux":
            syscalls.program()


def die_with(parent: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


def apply(limits: Mapping[str, Any], folder: str | None, confined: bool, reads: Sequence[str] = ()) -> None:
    if os.name == "posix":
        _limit(limits)
    if not confined:
        return
    import nono_py

    if sys.platform == "linux" and len(list(Path("/proc/self/task").iterdir())) != 1:
        raise RuntimeError("a library started a thread, which Landlock would not bind")
    allowed = _allowed()
    _allow_reading(allowed, filter(Path.exists, map(Path, reads)))
    if folder:
        allowed.allow_path(folder, nono_py.AccessMode.READ_WRITE)
    if sys.platform == "linux":
        nono_py.apply_landlock(allowed)  # sockets are left to seccomp, which older kernels have too
        syscalls.install()
    else:
        allowed.block_network()
        for rule in (
            "process-fork",
            "process-exec*",
            "file-link",
            "file-write-create (vnode-type SYMLINK FIFO)",
        ):
            allowed.platform_rule(f"(deny {rule})")
        nono_py.apply(allowed)
    os.system = _no_shell  # it reports a refusal only by its return value


def _no_shell(command: object) -> int:
    raise PermissionError("The sandbox cannot start programs.")


def _limit(limits: Mapping[str, Any]) -> None:
    import resource

    wanted = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: limits["disk_mb"] * MB,
        resource.RLIMIT_NOFILE: OPEN_FILES,
    }
    if sys.platform == "linux":  # elsewhere the server watches memory
        mapped = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        wanted[resource.RLIMIT_AS] = mapped + limits["memory_mb"] * MB
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_bytes(b"1000")  # a full machine loses a worker first
    for kind, most in wanted.items():
        with contextlib.suppress(ValueError):  # a lower limit is already in force
            resource.setrlimit(kind, (most, most))
