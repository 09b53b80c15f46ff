"""Arrays that share memory, which pickle gets wrong in both ways.

It makes a numpy view a copy. And it joins two frames that shared a column only until one was written to.
"""

import sys
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from stepglass.sandbox.show import is_a

DEEPEST, LONG = 4, 1000


def _arrays_in(values: Iterable[Any], array: type, seen: set[int], depth: int = 0) -> Iterator[Any]:
    for value in values:
        kind = type(value)
        if kind is array:
            yield value
        elif depth < DEEPEST and id(value) not in seen:
            if kind in (list, tuple, dict):
                inner = value.values() if kind is dict else value
            elif kind.__module__ == "__main__" and not isinstance(value, type):
                inner = getattr(value, "__dict__", {}).values()
            else:
                continue
            seen.add(id(value))
            # A long one is searched only if it begins with an array.
            if len(inner) <= LONG or type(next(iter(inner))) is array:
                yield from _arrays_in(list(inner), array, seen, depth + 1)


def _root(array: Any) -> Any:
    root, base = array, array.base
    while base is not None:
        root = base if type(base) is type(array) else root
        base = getattr(base, "base", None)
    return root


def _address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def views_among(values: Iterable[Any]) -> dict[int, tuple[Any, ...]]:
    """By the id of each array that shares memory with another, the arguments of `view` that make it again."""
    if not (numpy := sys.modules.get("numpy")):
        return {}
    families: dict[int, dict[int, Any]] = defaultdict(dict)
    for array in _arrays_in(values, numpy.ndarray, set()):
        families[id(_root(array))][id(array)] = array
    views = {}
    for family in families.values():
        root = _root(next(iter(family.values())))
        if len(family) > 1 and root.flags.forc:
            for key, one in family.items():
                if one is not root and one.size:
                    offset = _address(one) - _address(root)
                    views[key] = root, one.shape, one.dtype, offset, one.strides, one.flags.writeable
    return views


def view(root: Any, shape: Any, dtype: Any, offset: int, strides: Any, writeable: bool) -> Any:
    import numpy as np

    flat = root.ravel("K")
    if dtype.hasobject:  # these have no buffer
        return np.lib.stride_tricks.as_strided(
            flat[offset // flat.itemsize :], shape, strides, writeable=writeable
        )
    made = np.ndarray(shape, dtype, flat.view(np.uint8), offset, strides)
    made.flags.writeable &= writeable
    return made


def copies_on_write(value: Any) -> bool:
    is_frame = is_a(value, "pandas.core.generic", "NDFrame")
    return is_frame and any(block.refs.has_reference() for block in value._mgr.blocks)


def set_frame(frame: Any, state: Any) -> None:
    frame.__setstate__(state)
    # While a shallow copy lives, pandas copies a column before it writes to it.
    weakref.finalize(frame, id, frame.copy(deep=False)).atexit = False
