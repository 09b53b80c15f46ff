"""`from stepglass import GradioUI`, in place of smolagents' class of that name."""

import os
import sys
from contextlib import ExitStack, suppress
from typing import Any

from stepglass.core.settings import load_settings
from stepglass.loop.custom.blueprint import AgentSource, Blueprint, executor_note, family
from stepglass.loop.custom.loading import Launched, is_loading
from stepglass.runtime.app import App
from stepglass.web.server import serving, wait_until_ended

NOT_MOUNTED = (
    "Stepglass needs a server of its own, for its guard and its routes. Call `launch()` on this app."
)


class GradioUI:
    def __init__(
        self, agent: AgentSource, file_upload_folder: str | None = None, reset_agent_memory: bool = False
    ) -> None:
        """Uploads always work, and go to their conversation's own folder instead of `file_upload_folder`."""
        self.agent, self.reset_agent_memory = agent, reset_agent_memory
        self._open = ExitStack()

    def launch(self, share: bool | None = None, **options: Any) -> tuple[Any, str, str | None]:
        """Takes the arguments of Gradio's launch, and blocks unless `prevent_thread_lock` is set."""
        if is_loading.get():
            raise Launched(self)
        blocks = options.pop("debug", False) | (not options.pop("prevent_thread_lock", False))
        if host := options.pop("server_name", None):
            os.environ["GRADIO_SERVER_NAME"] = host  # where the settings see whether the app is public
        settings = load_settings(share=share)
        blueprint = Blueprint(self.agent, self.reset_agent_memory)
        for note in filter(None, map(executor_note, family(blueprint.example))):
            print(note, file=sys.stderr)
        launched = self._open.enter_context(serving(App(settings, agent=blueprint), **options))
        if blocks:
            with self._open, suppress(KeyboardInterrupt):
                wait_until_ended()
        return launched

    def close(self) -> None:
        self._open.close()

    def create_app(self) -> Any:
        """A gr.Blocks whose launch() and close() are these. The page is built then, for the address given."""
        import gradio as gr

        with gr.Blocks(analytics_enabled=False) as app:
            gr.Markdown(NOT_MOUNTED)
        vars(app).update(launch=self.launch, close=self.close)
        return app
