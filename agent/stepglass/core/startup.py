import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Imports make a million lasting objects. Searching them for garbage slows start-up, and all after it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
