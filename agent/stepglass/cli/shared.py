"""What every command shares: the flags that are settings, and the app that they make."""

import argparse
import os
from typing import TYPE_CHECKING

from stepglass.core.errors import Refused
from stepglass.core.startup import importing
from stepglass.models.hosted.providers import EXAMPLE_MODEL

if TYPE_CHECKING:
    from stepglass.core.settings import Settings
    from stepglass.runtime.app import App

SETTING_FLAGS = {
    "model": f"a LiteLLM id such as {EXAMPLE_MODEL}, or local/<Hub id or folder>",
    "api-base": "the model's endpoint",
    "team": "assistant, research, shorts, desk, or a team file",
    "agent": "your own smolagents agent, or a function that makes one: FILE.py:NAME",
    "spaces": "Gradio apps to load as tools: name=owner/space,…",
    "max-steps": "steps before the agent must give its best answer",
    "sandbox": "auto, monty or off",
    "data": "the folder for conversations",
}


def settings_from(arguments: argparse.Namespace) -> "Settings":
    from stepglass.core.settings import load_settings

    names = [flag.replace("-", "_") for flag in SETTING_FLAGS] + ["share", "folders"]
    return load_settings(**{name: getattr(arguments, name, None) for name in names})


@importing()
def app_from(arguments: argparse.Namespace) -> "App":
    from stepglass.sandbox.contract import SandboxError
    from stepglass.sandbox.manager import SandboxManager

    settings = settings_from(arguments)
    try:
        # First, so that the sandbox starts on another core while the rest is imported.
        sandboxes = SandboxManager(settings, settings.public)
    except SandboxError as error:
        raise Refused(str(error)) from None
    if settings.ray:
        from stepglass.runtime.cluster.app import ClusterApp

        return ClusterApp(settings, sandboxes)
    from stepglass.runtime.app import App

    app = App(settings, sandboxes)
    if settings.agent:  # as under `python app.py`: its tools may open files beside it
        from stepglass.loop.custom.loading import split

        os.chdir(split(settings.agent)[0].parent)
    return app
