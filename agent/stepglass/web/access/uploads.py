"""Files in Gradio's cache between upload and message. Gradio would give them to anyone who has the URL."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stepglass.core.errors import Refused
from stepglass.web.access.visitor import Visitor


class Uploads:
    def __init__(self) -> None:
        # Equal files share a path, so one path may have several uploaders.
        self._uploaders: dict[Path, list[Visitor]] = {}
        self._lock = threading.Lock()

    def record(self, paths: Iterable[str], visitor: Visitor) -> None:
        with self._lock:
            for path in paths:
                self._uploaders.setdefault(Path(path).resolve(), []).append(visitor)

    def may_see(self, path: str, visitor: Visitor) -> bool:
        uploaders = self._uploaders.get(Path(path.replace("\0", "")).resolve(), [])
        return bool(visitor.browser) and any(one.browser == visitor.browser for one in uploaders)

    def waiting_bytes(self, address: str) -> int:
        total = 0
        with self._lock:
            for path, uploaders in list(self._uploaders.items()):
                try:
                    size = path.stat().st_size
                    if any(one.address == address for one in uploaders):
                        total += size
                except FileNotFoundError:  # Gradio clears old ones
                    del self._uploaders[path]
        return total

    @contextmanager
    def taking(self, names: Iterable[str], visitor: Visitor) -> Iterator[list[Path]]:
        """The files leave the cache if the block succeeds. If it fails, the message can be sent again."""
        paths = [Path(name).resolve() for name in names]
        for path in paths:
            uploaders = self._uploaders.get(path)
            if not path.is_file() or (uploaders and all(one.browser != visitor.browser for one in uploaders)):
                raise Refused(f"{path.name} is no longer here. Attach it again.")
        yield paths
        with self._lock:
            for path in paths:
                uploaders = self._uploaders.get(path, [])
                if mine := next((one for one in uploaders if one.browser == visitor.browser), None):
                    uploaders.remove(mine)
                    if not uploaders:
                        del self._uploaders[path]
                        with suppress(OSError):
                            path.unlink()
                            path.parent.rmdir()
