"""What Spaces and MCP servers share: they load in the background, and a failure is tried again later."""

import threading
import time

from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.base.schema import inert_line

FIRST_PAUSE, LONGEST_PAUSE = 5.0, 120.0


class Loading:
    """`error` is empty unless the last try failed. `functions` is empty until one succeeds."""

    def __init__(self, name: str, label: str) -> None:
        self.name, self.label = name, label
        self.error = ""
        self.functions: dict[str, Function] = {}
        self._closed = False
        self._pause, self._retry_at = FIRST_PAUSE, 0.0
        self._lock = threading.Lock()
        self._start()

    def wait(self, seconds: float) -> bool:
        """Whether loading has ended, well or badly."""
        with self._lock:
            if (
                self.error
                and not self._closed
                and self._ended.is_set()
                and time.monotonic() >= self._retry_at
            ):
                self._start()
        return self._ended.wait(seconds)

    def close(self) -> None:
        self._closed = True

    def _load(self) -> dict[str, Function]:
        raise NotImplementedError

    def _start(self) -> None:
        self._ended = threading.Event()
        threading.Thread(target=self._try, name=f"load {self.name}", daemon=True).start()

    def _try(self) -> None:
        try:
            self.functions = self._load()
            self.error, self._pause = "", FIRST_PAUSE
        except Exception as error:
            unexpected = f"{self.label} could not be loaded: {type(error).__name__}: {error}"
            self.error = inert_line(error if isinstance(error, ToolError) else unexpected, 600)
            self._retry_at = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
        finally:
            self._ended.set()
