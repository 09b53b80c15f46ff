"""What this machine has, from which a private app's limits follow."""

import shutil
from contextlib import suppress
from pathlib import Path

import psutil

MB = 2**20
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_mb() -> int:
    sizes = [psutil.virtual_memory().total]
    for name in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # not in a container, or "max"
            sizes.append(int(Path(name).read_text()))
    return min(sizes) // MB


def free_disk_mb(folder: Path) -> int:
    """Where that folder is, or will be made."""
    for place in (folder, *folder.parents):
        with suppress(OSError):
            return shutil.disk_usage(place).free // MB
    return 0
