"""`from stepglass import GradioUI`, in place of smolagents' class of that name."""

import os
import sys
from contextlib import ExitStack, suppress
from typing import Any

from stepglass.core.errors import Refused
from stepglass.core.settings import load_settings
from stepglass.loop.custom.blueprint import AgentSource, Blueprint, executor_note, family
from stepglass.loop.custom.loading import at_launch
from stepglass.runtime.app import App
from stepglass.web.server import serving, wait_until_ended


class GradioUI:
    def __init__(
        self, agent: AgentSource, file_upload_folder: str | None = None, reset_agent_memory: bool = False
    ) -> None:
        """Uploads always work, and go to their conversation's own folder instead of `file_upload_folder`."""
        self.agent, self.reset_agent_memory = agent, reset_agent_memory
        self._open = ExitStack()

    def launch(self, share: bool | None = None, **options: Any) -> tuple[Any, str, str | None]:
        """Takes the arguments of Gradio's launch, and blocks unless `prevent_thread_lock` is set."""
        options["debug"] = options.get("debug") or not options.get("prevent_thread_lock")
        if type(self).create_app is not GradioUI.create_app:
            from stepglass.web.launcher import Launcher

            options["theirs"] = self.create_app()
            if not isinstance(options["theirs"], Launcher):
                raise Refused(
                    f"{type(self).__name__}.create_app must return super().create_app(), which it may add to."
                )
        return self._launch(share, **options)

    def _launch(self, share: bool | None = None, **options: Any) -> tuple[Any, str, str | None]:
        if instead := at_launch.get(None):
            instead(self)
        returns = options.pop("prevent_thread_lock", False) or hasattr(sys, "ps1")  # a notebook, or a prompt
        blocks = options.pop("debug", False) or not returns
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
        """A gr.Blocks to launch or mount. What is added to it gets a tab of the page."""
        from stepglass.web.launcher import Launcher

        return Launcher(self._launch, self.close)
