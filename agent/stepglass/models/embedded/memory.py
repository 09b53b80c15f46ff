"""How much memory this process can still take. A container's limit is not in the system's figure."""

import ctypes
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

# By controller, which is unnamed in cgroup v2: the limit, the usage, and what of it can be reclaimed.
FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def free_memory(membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> int:
    return min([psutil.virtual_memory().available, *_room_in_cgroups(membership, mount)])


def _room_in_cgroups(membership: Path, mount: Path) -> Iterator[int]:
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller not in FILES:
            continue
        limit, usage, reclaimable = FILES[controller]
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = mount / controller / level
            try:
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stat = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
            except (OSError, ValueError):  # not visible from here, or "max"
                continue
            yield room + sum(int(stat.get(key, 0)) for key in reclaimable)


def give_back() -> None:
    """glibc keeps freed tensors for each thread that made them, which comes to gigabytes."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
