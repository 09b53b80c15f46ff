"""A conversation that runs on a node. This process keeps a copy of its log."""

import shutil
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.log import Feed, Log
from stepglass.core.options import Access, Guest, Options
from stepglass.runtime.cluster.nodes import NodeLost, Nodes, wait_for
from stepglass.runtime.conversation import NO_ACCESS, NO_SUCH, Conversation, check_message
from stepglass.runtime.services import Services
from stepglass.sandbox.contract import Preview, Window

MOST_MOVES = 2  # a run that outlives two nodes may be what kills them
# A network file system keeps a dead machine's lock for about this long.
MOVING_SECONDS = 120


class RemoteConversation(Conversation):
    def __init__(self, services: Services, nodes: Nodes, id: str, options: Options) -> None:
        self.id, self.options = id, options
        self.files = Files(services.settings.data, id)
        self.files.create()
        self.feed = Feed(services.store.load(id))
        self.used = time.monotonic()
        self.node: Any = None
        self._services, self._nodes = services, nodes
        self._lock = threading.RLock()
        self._retries: list[Access] = []  # an entry for each move that the run may still make
        self._stopped = self._retired = False
        self.feed.watch(partial(_drop_keys_at_end, self._retries))

    def recover(self, access: Access | None = None) -> None:
        if self.node is None:
            self.feed.catch_up(self._services.store.load(self.id, len(self.feed.events)))
            if self.busy:
                self._call("recover", access)

    def ask(self, text: str, files: Sequence[Path] = (), access: Access = NO_ACCESS) -> int:
        return self._send("ask", text, files, access)

    def steer(self, text: str, files: Sequence[Path] = (), access: Access = NO_ACCESS) -> int:
        return self._send("steer", text, files, access)

    def _send(self, method: str, text: str, files: Sequence[Path], access: Access) -> int:
        settings = self._services.settings
        check_message(text, files, settings.message_chars, settings.upload_mb)
        with tempfile.TemporaryDirectory(dir=self.files.scratch) as shared:
            copies = [Path(tempfile.mkdtemp(dir=shared), path.absolute().name) for path in files]
            for path, copy in zip(files, copies, strict=True):
                if path.is_dir():
                    shutil.copytree(path, copy, symlinks=True)
                else:
                    shutil.copy(path, copy)
            return self._start(method, text, copies, access)

    def resume(self, code: str | None = None, access: Access = NO_ACCESS) -> int:
        return self._start("resume", code, access)

    def run_cell(self, code: str, access: Access = NO_ACCESS) -> int:
        return self._start("run_cell", code, access)

    @property
    def has_worker(self) -> bool:
        return self.node is not None

    def stop(self, shutting_down: bool = False) -> None:
        self._stopped = True
        if self.busy and (node := self.node):
            node.call.remote(self.id, len(self.feed.events), "stop", (shutting_down,))

    def withdraw(self, seq: int) -> None:
        self._call("withdraw", seq)

    def decide(self, decision: ev.Decided) -> None:
        self._call("decide", decision)

    def configure(self, options: Options) -> None:
        self._call("configure", options)
        self.options = options

    def transfer_to_root(self) -> None:
        self._call("transfer_to_root")

    def preview(self, name: str, guest: Guest | None = None, window: Window | None = None) -> list[Preview]:
        shown: list[Preview] = self._call("preview", name, guest, window)
        return shown

    def release_worker(self) -> None:
        with self._lock:
            if self.node and not self.busy:
                node, self.node = self.node, None
                with suppress(NodeLost):
                    wait_for(node.evict.remote(self.id))

    def retire(self) -> None:
        with self._lock:
            self._retired = True

    def reread(self) -> None:
        if self.busy:
            self.feed.catch_up(self._services.store.load(self.id, len(self.feed.events)))

    def move(self, dead: Any) -> None:
        """Its node has died: the run goes on elsewhere, from what is stored."""
        deadline = time.monotonic() + MOVING_SECONDS
        with self._lock:
            if self.node is not dead:
                return
            access = self._retries.pop() if self._retries else None
            while True:
                self.node = None
                try:
                    self.reread()
                    self.recover(None if self._stopped else access)
                    return self.stop() if self._stopped else None
                except Refused as refusal:
                    if time.monotonic() > deadline:
                        return self._give_up(ev.Ended(reason="interrupted", text=str(refusal)))
                    time.sleep(1)

    def _give_up(self, last: ev.Ended) -> None:
        self.node = None
        try:
            last = Log(self._services.store, self.id).add(last)
        except Refused:  # the store is gone too, and followers must still be let go
            last = last.model_copy(update={"seq": len(self.feed.events) + 1})
        self.feed.catch_up([last])

    def _start(self, method: str, *arguments: Any) -> int:
        with self._lock:
            if self._retired:
                raise Refused(NO_SUCH)
            self._stopped = self._stopped and self.busy
            try:
                after: int = self._call(method, *arguments)
            except Refused:
                self.release_worker()  # so that the next try may find a node with room
                raise
            self._retries[:] = [arguments[-1]] * MOST_MOVES if self.busy and method != "run_cell" else []
        return after

    def _call(self, method: str, *arguments: Any) -> Any:
        with self._lock:
            self.node, self.used = self.node or self._nodes.pick(), time.monotonic()
            result, events = wait_for(
                self.node.call.remote(self.id, len(self.feed.events), method, arguments)
            )
            self.feed.catch_up(events)
        if isinstance(result, Refused):
            raise result
        return result


def _drop_keys_at_end(retries: list[Access], event: ev.Event) -> None:
    if isinstance(event, ev.RunEnd):
        retries.clear()
