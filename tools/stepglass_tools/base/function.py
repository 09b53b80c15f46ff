"""A tool as the model and the sandbox see it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from smolagents.tools import BaseTool


@dataclass
class Function(BaseTool):
    name: str
    signature: str  # "(query: str) -> list[Hit]"
    description: str
    call: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.call(*args, **kwargs)
