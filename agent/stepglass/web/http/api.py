"""What Gradio's handlers share: who is calling, and how a refusal reaches them."""

from collections.abc import Callable
from functools import wraps
from html import escape
from typing import Any, TypeVar

import gradio as gr

from stepglass.core.errors import Refused
from stepglass.web.access.visitor import Visitor

T = TypeVar("T")


def visitor_of(request: Any) -> Visitor:
    # Gradio wraps Starlette's request, except in an MCP call.
    visitor: Visitor = getattr(request, "request", request).scope["visitor"]
    return visitor


def as_error(sentence: str) -> gr.Error:
    # Gradio shows the message as HTML.
    return gr.Error(escape(sentence, quote=False), print_exception=False)


def refusing(handler: Callable[..., T]) -> Callable[..., T]:
    @wraps(handler)
    def polite(*args: Any, **kwargs: Any) -> T:
        try:
            return handler(*args, **kwargs)
        except Refused as refusal:
            raise as_error(str(refusal)) from None

    return polite
