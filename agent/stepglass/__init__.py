"""A code agent that you can watch. The public names are imported at first use, so --help is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stepglass.core.settings import load_settings
    from stepglass.runtime.app import App
    from stepglass.runtime.cluster.app import ClusterApp as ClusterApp
    from stepglass.web.gradio_ui import GradioUI
    from stepglass_tools.base.context import current
    from stepglass_tools.base.document import Document
    from stepglass_tools.base.errors import ToolError

__all__ = ["App", "Document", "GradioUI", "ToolError", "current", "load_settings"]

_MODULES = {
    "App": "stepglass.runtime.app",
    "ClusterApp": "stepglass.runtime.cluster.app",  # not in __all__, since it needs Ray
    "Document": "stepglass_tools.base.document",
    "GradioUI": "stepglass.web.gradio_ui",
    "ToolError": "stepglass_tools.base.errors",
    "current": "stepglass_tools.base.context",
    "load_settings": "stepglass.core.settings",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'stepglass' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
