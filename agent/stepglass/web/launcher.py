"""What `GradioUI.create_app()` returns."""

from collections.abc import Callable
from typing import Any, NoReturn

import gradio as gr

from stepglass.core.errors import Refused


class Launcher(gr.Blocks):
    """Starts Stepglass's server. Any other use would give an empty page, so it is refused."""

    def __init__(self, launch: Callable[..., Any], close: Callable[[], None]) -> None:
        super().__init__(analytics_enabled=False)
        vars(self).update(launch=launch, close=close)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Refused(
            "This app cannot be mounted, put inside another page or added to: Stepglass needs a server "
            "of its own, for the guard that keeps visitors apart. Call launch() on it. Beside another "
            "server, give it prevent_thread_lock=True and a server_port."
        )

    # mount_gradio_app calls the first of these.
    validate_queue_settings = render = __enter__ = _refuse
