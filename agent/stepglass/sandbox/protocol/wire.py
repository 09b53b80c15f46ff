"""Messages between the server and a worker: a header, a msgpack outline, then the raw buffers it names."""

import gc
import mmap
import socket
import struct
import sys
from collections.abc import Mapping
from contextlib import suppress
from pickle import PickleBuffer  # only marks memory that goes out uncopied; nothing here unpickles
from typing import Any

import msgpack

from stepglass.sandbox.contract import MB
from stepglass.sandbox.failures import OverLimit
from stepglass.sandbox.protocol import values
from stepglass_tools.base.hit import Hit

HEADER = struct.Struct("<4sQQ")
MAGIC = b"SGw1"
TAG, BUFFER = 1, 2
ALIGNMENT = 16
HUGE_PAGES_FROM = 4 * MB
# An outline grows manyfold when it becomes Python objects, so it gets a part of the size limit.
OUTLINE_SHARE = 4
BYTES_PER_CONTAINER = 64
ENVELOPE_DEPTH = 4
NESTING = frozenset({list, tuple, dict, set, frozenset, Hit})

Parts = list[bytes | memoryview]
Bounds = Mapping[str, Any] | None  # None: the receiver trusts the sender


class ProtocolError(Exception):
    """The other side broke the protocol."""


class _Tag(str):
    pass


def _padding(size: int) -> int:
    return -size % ALIGNMENT


def _check_size(outline: int, buffers: int, limits: Bounds) -> None:
    if limits and max(outline * OUTLINE_SHARE, outline + buffers) > limits["value_mb"] * MB:
        raise OverLimit("SizeLimit", limits)


def check_depth(message: Any, limits: Mapping[str, Any]) -> None:
    level = [message]
    for _ in range(limits["value_depth"] + ENVELOPE_DEPTH):
        level = [item for item in gc.get_referents(*level) if type(item) in NESTING]
        if not level:
            return
    raise OverLimit("NestingLimit", limits)


def pack(message: Any, limits: Bounds = None) -> Parts:
    buffers: Parts = []

    def flatten(value: Any) -> Any:
        if type(value) is PickleBuffer:
            raw = value.raw()
            buffers.extend((raw, bytes(_padding(len(raw)))))
            return msgpack.ExtType(BUFFER, len(raw).to_bytes(8))
        tag, *fields = values.flatten(value)
        return [msgpack.ExtType(TAG, tag.encode()), *fields]

    try:
        outline = msgpack.packb(message, default=flatten, strict_types=True, unicode_errors="replace")
    except (ValueError, RecursionError) as error:
        if limits and "recursion" in str(error):
            raise OverLimit("NestingLimit", limits) from None
        raise
    size = sum(map(len, buffers))
    _check_size(len(outline), size, limits)
    if limits:
        check_depth(message, limits)
    return [HEADER.pack(MAGIC, len(outline), size) + outline + bytes(_padding(len(outline))), *buffers]


def unpack(body: memoryview, outline_size: int, limits: Bounds = None) -> Any:
    position = outline_size + _padding(outline_size)
    containers = limits["value_mb"] * MB // BYTES_PER_CONTAINER if limits else float("inf")

    def extension(code: int, data: bytes) -> Any:
        nonlocal position
        if code == TAG:
            return _Tag(data.decode())
        start, size = position, int.from_bytes(data)
        position += size + _padding(size)
        if code != BUFFER or position > len(body):
            raise ValueError("no such buffer")
        return body[start : start + size]

    def counted(container: Any, cost: int = 1) -> Any:
        nonlocal containers
        containers -= cost
        if limits and containers < 0:
            raise OverLimit("SizeLimit", limits)
        return container

    def build(items: list[Any]) -> Any:
        if counted(items) and type(items[0]) is _Tag:
            value = values.builder(items[0])(*items[1:])
            # A range is free to send, but not to use.
            return counted(value, len(value) // BYTES_PER_CONTAINER) if items[0] == "range" else value
        return items

    try:
        if limits:
            # Lists are allocated at the length they claim, so first see that their items are there.
            scanner = msgpack.Unpacker(max_buffer_size=outline_size + 1, read_size=1)
            scanner.feed(body[:outline_size])
            scanner.skip()
        message = msgpack.unpackb(
            body[:outline_size],
            ext_hook=extension,
            list_hook=build,
            object_hook=counted,
            strict_map_key=False,
        )
    except (OverLimit, MemoryError):
        raise
    except Exception as error:
        raise ProtocolError(f"{type(error).__name__}: {error}"[:200]) from error
    if limits:
        check_depth(message, limits)
    return message


def send(channel: socket.socket, parts: Parts) -> None:
    for part in filter(len, parts):
        channel.sendall(part)


def _room_for(size: int) -> memoryview:
    """A bytearray is zeroed a small page at a time, which takes longer than filling it."""
    if size < HUGE_PAGES_FROM or sys.platform != "linux":
        return memoryview(bytearray(size))
    try:
        room = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError from error
    with suppress(OSError):  # a kernel without huge pages
        room.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(room)


class Receiver:
    """Reads messages in pieces, so that a sender that stalls midway holds nobody."""

    def __init__(self, channel: socket.socket, limits: Bounds = None) -> None:
        self.channel = channel
        self.limits = limits
        self.last_size = 0
        self._expect(HEADER.size, None)

    def _expect(self, size: int, outline_size: int | None) -> None:
        self._buffer, self._filled, self._outline_size = _room_for(size), 0, outline_size

    def read_some(self) -> list[Any] | None:
        """One read from the socket. Gives the message that it completes, if any."""
        count = self.channel.recv_into(self._buffer[self._filled :])
        if not count:
            raise EOFError
        self._filled += count
        if self._filled < len(self._buffer):
            return None
        if self._outline_size is None:
            magic, outline, buffers = HEADER.unpack(self._buffer)
            if magic != MAGIC or not outline:
                raise ProtocolError("not a message")
            _check_size(outline, buffers, self.limits)
            self._expect(outline + _padding(outline) + buffers, outline)
            return None
        body, outline_size, self.last_size = self._buffer, self._outline_size, self._filled
        self._expect(HEADER.size, None)
        message = unpack(body, outline_size, self.limits)
        if type(message) is not list or not message or type(message[0]) is not str:
            raise ProtocolError("not a message")
        return message

    def read(self) -> list[Any]:
        while (message := self.read_some()) is None:
            pass
        return message
