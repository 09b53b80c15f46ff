"""The worker's end of the wire, shared by all of the code's threads."""

import itertools
import os
import queue
import threading
from collections.abc import Mapping
from typing import Any, ClassVar

from stepglass.sandbox.failures import TOOL_ERRORS
from stepglass.sandbox.protocol import wire
from stepglass_tools.base.errors import ToolError

OUT_OF_MEMORY = 86  # an exit code


class Halt(BaseException):
    """Ends the step: an answer, a hand-off or a Stop."""


ERRORS: dict[str, type[BaseException]] = {"Halt": Halt, "TypeError": TypeError, **TOOL_ERRORS}


class ServerChannel:
    current: ClassVar["ServerChannel"]

    def __init__(self, receiver: wire.Receiver, limits: Mapping[str, Any]) -> None:
        self.requests: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
        self.running = False  # a step's code is running, and may be interrupted
        self.halted = False
        self._receiver, self._limits = receiver, limits
        self._sending = threading.RLock()
        self._sender: int | None = None
        self._numbers = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[list[Any]]] = {}
        ServerChannel.current = self
        threading.Thread(target=self._listen, daemon=True, name="sandbox").start()

    def _listen(self) -> None:
        try:
            while True:
                self._route(self._receiver.read())
        except MemoryError:
            os._exit(OUT_OF_MEMORY)
        finally:
            os._exit(1)

    def _route(self, message: list[Any]) -> None:
        if message[0] != "reply":
            self.requests.put(message)
        elif waiter := self._waiting.pop(message[1], None):
            waiter.put(message[2:])

    def interrupt(self, *_: object) -> None:
        """The signal handler. Half a message would ruin the wire, so a send ends first."""
        if self.running and not self.halted:
            self.halted = True
            self.abandon_calls()
            if self._sender != threading.get_ident():
                raise Halt

    def abandon_calls(self) -> None:
        for number in list(self._waiting):
            self._route(["reply", number, "Halt", None])

    def send(self, *message: Any) -> None:
        self._send(wire.pack(list(message)), in_step=False)

    def send_in_step(self, *message: Any) -> None:
        self._send(wire.pack(list(message), self._limits), in_step=True)

    def _send(self, parts: wire.Parts, in_step: bool) -> None:
        with self._sending:
            if self.running or not in_step:
                self._sender = threading.get_ident()
                try:
                    wire.send(self._receiver.channel, parts)
                finally:
                    self._sender = None
            if in_step and (self.halted or not self.running):
                raise Halt

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            cwd = os.getcwd()  # noqa: PTH109
        except OSError:  # the code has removed it
            cwd = ""
        return self.ask("call", name, list(args), kwargs, cwd)

    def ask(self, kind: str, *details: Any) -> Any:
        if self.halted:
            raise Halt
        number = next(self._numbers)
        waiter = self._waiting[number] = queue.SimpleQueue()
        try:
            self.send_in_step(kind, number, *details)
            error, value = waiter.get()
        finally:
            self._waiting.pop(number, None)
        if error:
            raise ERRORS.get(error, ToolError)(value)
        return value


class ToolProxy:
    """What a tool's name means in the code. It holds no connection, so it can be saved."""

    def __init__(self, name: str, signature: str = "") -> None:
        self.__name__ = name
        self.__doc__ = name + signature

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return ServerChannel.current.call(self.__name__, args, kwargs)

    def __repr__(self) -> str:
        return f"<tool {self.__doc__}>"
