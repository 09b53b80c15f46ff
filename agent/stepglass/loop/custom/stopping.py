"""The user's own code knows nothing of Stop, so it runs on a thread that can be left behind."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from stepglass_tools.base.stop import Stop


def unless_stopped(stop: Stop, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    result: Future[Any] = Future()
    over = threading.Event()

    def work() -> None:
        try:
            result.set_result(function(*args, **kwargs))
        except BaseException as error:
            result.set_exception(error)
        over.set()

    stop.check()
    with stop.calling(over.set):
        threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
        over.wait()
    stop.check()
    return result.result()
