"""Reads a stream on a thread of its own, so that Stop waits for nothing: not even for a DNS look-up."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from queue import SimpleQueue

from stepglass.models.contract import Chunk
from stepglass_tools.base.stop import Stop, Stopped


def in_background(
    chunks: Generator[Chunk, None, None], stop: Stop, cut: Callable[[], None] = lambda: None
) -> Generator[Chunk, None, None]:
    """`cut` makes a blocked `chunks` return. Text that arrives faster than it is taken comes joined."""
    stop.check()
    queue: SimpleQueue[Chunk | BaseException | None] = SimpleQueue()
    abandoned = False

    def read() -> None:
        try:
            with closing(chunks):
                for chunk in chunks:
                    if abandoned:
                        break
                    queue.put(chunk)
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    threading.Thread(target=read, name="model", daemon=True).start()
    try:
        with stop.calling(lambda: queue.put(Stopped())):
            while True:
                item = queue.get()
                texts = []
                while isinstance(item, Chunk) and _only_text(item) and not queue.empty():
                    texts.append(item.text)
                    item = queue.get()
                stop.check()
                if texts:
                    yield Chunk("".join(texts))
                if item is None:
                    return
                if isinstance(item, BaseException):
                    raise item
                yield item
    finally:
        abandoned = True
        cut()


def _only_text(chunk: Chunk) -> bool:
    return not (chunk.reasoning or chunk.tool_calls or chunk.cut_off or chunk.usage)
