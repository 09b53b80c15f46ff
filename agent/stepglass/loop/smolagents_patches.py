"""Waits that smolagents can do without."""

import sys
from functools import lru_cache
from typing import Any

from jinja2 import Template
from PIL import Image
from smolagents import agents, tools
from smolagents.agent_types import handle_agent_output_types


def _typed(output: Any, output_type: str | None = None) -> Any:
    """smolagents imports torch, which takes seconds, to see whether a result is a tensor."""
    is_typed = output_type in ("string", "image", "audio") or isinstance(output, str | Image.Image)
    return handle_agent_output_types(output, output_type) if is_typed or "torch" in sys.modules else output


def patch_smolagents() -> None:
    for module in (agents, tools):
        vars(module).update(handle_agent_output_types=_typed)
    vars(agents).update(Template=lru_cache(64)(Template))  # or each message compiles the prompt again
