"""The folder in which Gradio keeps uploads until their message. It lasts as long as its server."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock


@contextmanager
def upload_cache(data: Path) -> Iterator[str]:
    """First removes what a killed server of the same data folder left, which no quota would count."""
    prefix = f"stepglass-{hashlib.sha256(bytes(data)).hexdigest()[:12]}-"
    for mark in Path(tempfile.gettempdir()).glob(f"{prefix}*/in-use"):
        with suppress(OSError), FileLock(mark, timeout=0):  # its Timeout is an OSError
            shutil.rmtree(mark.parent, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True) as cache,
        FileLock(Path(cache, "in-use"), thread_local=False),
    ):
        yield cache
