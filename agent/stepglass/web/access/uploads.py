"""Files in Gradio's cache between upload and message. Gradio would give them to anyone who has the URL."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stepglass.core.errors import Refused
from stepglass.web.access.request_shares import RequestShares
from stepglass.web.access.visitor import Visitor


def too_large(room: float) -> str:
    return f"That is more than the {max(room, 0) / 2**20:,.0f} MB that there is room for."


class UploadGone(Refused):
    pass


class Uploads:
    def __init__(self) -> None:
        # Equal files share a path, so one path may have several uploaders.
        self._uploaders: dict[Path, list[Visitor]] = {}
        self._arriving: Counter[str] = Counter()  # by address
        self._lock = threading.Lock()
        self.shares = RequestShares()  # Gradio takes an upload apart on the event loop

    def record(self, paths: Iterable[str], visitor: Visitor) -> None:
        with self._lock:
            for path in paths:
                self._uploaders.setdefault(Path(path).resolve(), []).append(visitor)

    def may_see(self, path: str, visitor: Visitor) -> bool:
        uploaders = self._uploaders.get(Path(path.replace("\0", "")).resolve(), [])
        return bool(visitor.browser) and any(one.browser == visitor.browser for one in uploaders)

    @contextmanager
    def arriving(self, address: str, size: int, most: int, room: float) -> Iterator[None]:
        """Around an upload. `most` is for what one address has waiting, and `room` for all that arrives."""
        with self._lock:
            left = min(
                most - self._waiting_bytes(address) - self._arriving[address], room - self._arriving.total()
            )
            if size > left:
                raise Refused(too_large(left))
            self._arriving[address] += size
        try:
            yield
        finally:
            with self._lock:
                self._arriving -= Counter({address: size})

    def _waiting_bytes(self, address: str) -> int:
        total = 0
        for path, uploaders in list(self._uploaders.items()):
            try:
                if any(one.address == address for one in uploaders):
                    total += path.stat().st_size
            except FileNotFoundError:  # Gradio clears old ones
                del self._uploaders[path]
        return total

    @contextmanager
    def taking(self, names: Iterable[str], visitor: Visitor, only_own: bool = False) -> Iterator[list[Path]]:
        """The files leave the cache if the block succeeds. If it fails, the message can be sent again.

        `only_own` is for names that Gradio has not checked, and that could be any file of the server's.
        """
        paths = [Path(name.replace("\0", "")).resolve() for name in names]
        for path in paths:
            uploaders = self._uploaders.get(path, [])
            is_own = any(one.browser == visitor.browser for one in uploaders)
            if (not is_own and (uploaders or only_own)) or not path.is_file():
                raise UploadGone(f"{path.name} is no longer here. Attach it again.")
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
