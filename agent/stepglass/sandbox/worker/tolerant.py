"""Loads pickles that share a memo, past whatever fails. Only what holds a failed object is lost."""

import io
import pickle
import pickletools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

MARK = 0  # takes everything since the last mark
# How many items of the stack an operation takes, to make a new object or to fill the one below them.
MAKES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "REDUCE": 2, "NEWOBJ": 2, "NEWOBJ_EX": 3, "STACK_GLOBAL": 2}
MAKES |= {"TUPLE": MARK, "FROZENSET": MARK}
FILLS = {"APPEND": 1, "SETITEM": 2, "BUILD": 1, "APPENDS": MARK, "SETITEMS": MARK, "ADDITEMS": MARK}
ATOMS = (str, bytes, int, float, bool, type(None))
DAMAGED = "its saved data is damaged"


class Broken:
    """Stands for an object that could not be made."""


class _Memo(dict[int, Any]):
    """An unpickler numbers objects by its memo's length, which here can skip those of a damaged pickle."""

    def __init__(self, broken: Callable[[str], Broken]) -> None:
        self.count, self._broken = 0, broken

    def __len__(self) -> int:
        return self.count

    def __setitem__(self, number: int, value: Any) -> None:
        super().__setitem__(number, value)
        self.count = number + 1

    def __missing__(self, number: int) -> Broken:
        return self._broken("it shares data with a value that is damaged")


class TolerantLoader:
    def __init__(self, unpickler: Any) -> None:
        """`unpickler` is a subclass of the one that is written in Python."""
        self._memo = _Memo(self.broken)
        self._holders: dict[int, list[Any]] = defaultdict(list)  # by the id of what they hold
        self._failed: dict[int, str] = {}
        self._alive: list[Any] = []  # so that no id is used twice
        dispatch = dict(unpickler.dispatch)
        for name, count in (MAKES | FILLS).items():
            code = getattr(pickle, name)[0]
            dispatch[code] = self._watched(dispatch[code], name, count)
        dispatch[pickle.READONLY_BUFFER[0]] = self._watched(dispatch[pickle.READONLY_BUFFER[0]], "BUFFER", 1)
        self._unpickler = type("Tolerant", (unpickler,), {"dispatch": dispatch})

    def broken(self, why: str) -> Broken:
        self._alive.append(made := Broken())
        self._failed[id(made)] = why
        return made

    def load(self, stream: bytes, buffers: Iterator[Any]) -> Any:
        unpickler = self._unpickler(io.BytesIO(stream), buffers=buffers)
        unpickler.memo = self._memo
        return unpickler.load()

    def count_from(self, mark: bytes) -> None:
        """Reads the memo's size from the pickle that snapshot.py puts after each one that may be damaged."""
        self._memo.count = 1 + max(number for op, number, _ in pickletools.genops(mark) if "GET" in op.name)  # type: ignore[type-var,operator]

    def failures(self) -> dict[int, str]:
        """By id, each object that failed or holds one that did, and why."""
        failed, waiting = dict(self._failed), list(self._failed)
        while waiting:
            key = waiting.pop()
            for holder in map(id, self._holders[key]):
                if holder not in failed:
                    failed[holder] = failed[key]
                    waiting.append(holder)
        return failed

    def _watched(self, operation: Callable[[Any], None], name: str, count: int) -> Callable[[Any], None]:
        def watched(unpickler: Any) -> None:
            taken = unpickler.stack[-count:]
            below = unpickler.metastack[-1] if count == MARK else unpickler.stack
            depth = len(below) - count
            try:
                operation(unpickler)
            except BaseException as error:
                why = next(
                    (self._failed[id(one)] for one in _with_items(taken) if id(one) in self._failed), None
                )
                why = why or f"{type(error).__name__} on loading"
                below[depth:] = [] if name in FILLS else [self.broken(why)]
                self._failed[id(below[-1])] = why
            holders = [below[-1]]
            # A function that sets an object's state is called on the object below it.
            if (
                name == "REDUCE"
                and depth
                and type(taken[1]) is tuple
                and taken[1]
                and taken[1][0] is below[depth - 1]
            ):
                holders.append(below[depth - 1])
                if id(below[-1]) in self._failed:
                    self._failed[id(holders[1])] = self._failed[id(below[-1])]
            self._alive += holders
            for one in taken:
                if type(one) not in ATOMS:
                    self._alive.append(one)
                    self._holders[id(one)] += [holder for holder in holders if type(holder) not in ATOMS]

        return watched


def _with_items(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield value
        yield from value if type(value) is tuple else ()
