"""smolagents imports torch, which takes seconds, to see whether a result is a tensor."""

import sys
from typing import Any

from PIL import Image
from smolagents import agents, tools
from smolagents.agent_types import handle_agent_output_types


def _typed(output: Any, output_type: str | None = None) -> Any:
    is_typed = output_type in ("string", "image", "audio") or isinstance(output, str | Image.Image)
    return handle_agent_output_types(output, output_type) if is_typed or "torch" in sys.modules else output


def patch_smolagents() -> None:
    for module in (agents, tools):
        vars(module).update(handle_agent_output_types=_typed)
