"""pip, for fetching and unpacking wheels. The index is the one in its own configuration.

It is never given dependencies to resolve: one that is named by a URL would be built, whatever the flags.
"""

import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.stop import Stop

PIP = (sys.executable, "-P", "-m", "pip", "--disable-pip-version-check", "--no-input", "--quiet")
# pip's own cache would grow beside ours, with no bound.
ONLY_THESE = ("--only-binary=:all:", "--no-deps", "--no-cache-dir")


def download(wanted: str, scratch: Path, stop: Stop) -> Path | None:
    """The newest wheel that fits, if the index has one."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    trouble = _pip(["download", f"--dest={folder}", wanted], scratch, stop)
    if trouble is None:
        return next(folder.glob("*.whl"), None)
    # Not pip's own words, which may hold the index's address and its token.
    if "No module named pip" in trouble:
        raise ToolError("Stepglass's Python has no pip. The owner can add it: python -m ensurepip")
    if "Retrying" in trouble:
        raise ToolError("The package index could not be reached.")
    if "No matching distribution" in trouble:
        return None
    raise ToolError(f"pip could not fetch {wanted}. The owner can run it by hand to see why.")


def unpack(wheels: Sequence[Path], folder: Path, stop: Stop) -> None:
    arguments = ["install", "--no-index", "--no-user", f"--target={folder}", *map(str, wheels)]
    if _pip(arguments, folder.parent, stop) is not None:
        names = ", ".join(wheel.name for wheel in wheels)
        raise ToolError(f"pip could not install {names}. The owner can run it by hand to see why.")


def unpacked_size(wheel: Path) -> int:
    with zipfile.ZipFile(wheel) as archive:
        return sum(file.file_size for file in archive.infolist())


def _pip(arguments: Sequence[str], scratch: Path, stop: Stop) -> str | None:
    """What it said, if it failed."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with (
        subprocess.Popen(
            [*PIP, *arguments, *ONLY_THESE],
            cwd=scratch,
            env=environment | {"TMPDIR": str(scratch)},  # so that nothing stays after a Stop
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as pip,
        stop.calling(pip.kill),
    ):
        said = pip.communicate()[0].decode(errors="replace")
    stop.check()
    return said if pip.returncode else None
