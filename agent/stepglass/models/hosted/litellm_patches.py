"""Imports LiteLLM, and gives it our connections and settings inside `our_settings()` and nowhere else.

Stop needs every request on our connections. LiteLLM's settings are globals, and its argument for a client
has another type for each provider. A user's own calls in this process keep their clients and callbacks.
"""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stepglass.models.hosted.connections import shared_client

# LiteLLM reads these as it is imported: no downloads, and no .env of its own finding.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
from litellm.llms.custom_httpx.http_handler import HTTPHandler
from litellm.llms.openai.chat.gpt_transformation import OpenAIChatCompletionStreamingHandler

__all__ = ["OpenAIChatCompletionStreamingHandler", "litellm", "our_settings"]

warnings.filterwarnings("ignore", ".* using the `ReadOnly` qualifier")  # about LiteLLM's own types
_thread = threading.local()


@contextmanager
def our_settings() -> Iterator[None]:
    _thread.ours = True
    try:
        yield
    finally:
        _thread.ours = False


def _either(ours: Any, theirs: Any) -> property:
    """A property that gives `ours` inside `our_settings()`, and is `theirs` everywhere else."""
    return property(
        lambda owner: ours if getattr(_thread, "ours", False) else theirs.fget(owner), theirs.fset
    )


def _setting(name: str) -> property:
    getattr(litellm, name)  # fails if it is gone, and makes one that is made at first use
    return property(
        lambda module: vars(module)[name], lambda module, value: vars(module).update({name: value})
    )


_SETTINGS = {
    "client_session": shared_client(),
    "in_memory_llm_clients_cache": type(
        litellm.in_memory_llm_clients_cache
    )(),  # its clients hold the session
    "disable_streaming_logging": True,
    "suppress_debug_info": True,
}
litellm.__class__ = type(
    "LiteLLM", (type(litellm),), {name: _either(ours, _setting(name)) for name, ours in _SETTINGS.items()}
)
HTTPHandler.client = _either(shared_client(), HTTPHandler.client)
