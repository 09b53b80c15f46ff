"""Windows and prices, from the table that LiteLLM ships. Reading it takes a fiftieth of importing LiteLLM."""

import json
import re
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

UNKNOWN_WINDOW = 128_000  # if it is less, the overflow leads to compaction
THROUGH_LITELLM = "litellm/"
# Their APIs give a model's reasoning apart from its reply, or not at all.
REASONING_APART = re.compile(
    r"openai|azure|anthropic|gemini|xai|deepseek|bedrock_converse|vertex_ai-(anthropic|lang).*"
)
TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@cache
def _table() -> dict[str, dict[str, Any]]:
    spec = find_spec("litellm")
    assert spec and spec.origin
    return json.loads(Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes())


def without_route(model_id: str) -> str:
    return model_id.removeprefix(THROUGH_LITELLM)


@lru_cache(256)
def entry(model_id: str) -> dict[str, Any]:
    """What is known of the model; nothing, for one that is not listed under this provider."""
    model_id = (
        without_route(model_id).replace("ollama_chat/", "ollama/").replace("bedrock/converse/", "bedrock/")
    )
    provider, _, name = model_id.partition("/")
    if model_id in _table():
        return _table()[model_id]
    if provider == "openrouter" and "/" in name:  # mostly unlisted, but its makers' own entries are there
        name = name.replace(".", "-") if name.startswith("anthropic/") else name
        return entry(name.replace("google/", "gemini/").replace("x-ai/", "xai/"))
    found = _table().get(name.removeprefix("responses/"), {})
    return found if found.get("litellm_provider", "").startswith(provider) else {}


def window(model_id: str) -> int:
    return entry(model_id).get("max_input_tokens") or UNKNOWN_WINDOW


def keeps_reasoning_apart(model_id: str) -> bool:
    return bool(REASONING_APART.fullmatch(entry(model_id).get("litellm_provider", "")))


def cost(model_id: str, input: int, output: int, cached: int = 0, cache_written: int = 0) -> float | None:
    """In dollars. `input` includes the tokens that were read from the cache or written to it."""
    prices = entry(model_id)
    if "input_cost_per_token" not in prices or "output_cost_per_token" not in prices:
        return None
    tiers = [(int(found[2]) * 1000, found[1]) for key in prices if (found := TIER.fullmatch(key))]
    _, tier = max((tier for tier in tiers if input > tier[0]), default=(0, ""))

    def price(name: str) -> float:
        return prices.get(name + tier, prices.get(name, prices["input_cost_per_token"]))

    return (
        (input - cached - cache_written) * price("input_cost_per_token")
        + cached * price("cache_read_input_token_cost")
        + cache_written * price("cache_creation_input_token_cost")
        + output * price("output_cost_per_token")
    )
