"""Where a model id leads: its provider, endpoint and key. Nothing here calls or imports a provider."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from stepglass.models import catalog
from stepglass.models.contract import ModelChoice, ModelError


@dataclass(frozen=True)
class Provider:
    base: str  # of its OpenAI-compatible API
    keys: tuple[str, ...]  # the usual variables
    offer: str = ""  # a good model to start with
    bases: tuple[str, ...] = ()  # variables for the endpoint, besides <PROVIDER>_API_BASE
    native: bool = False  # its own API, through LiteLLM, can do more


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1", ("OPENAI_API_KEY",), "gpt-5.4-mini", ("OPENAI_BASE_URL",)
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "claude-sonnet-5-5",
        ("ANTHROPIC_BASE_URL",),
        native=True,
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "gemini-flash-latest",
        native=True,
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY", "OR_API_KEY"), "openai/gpt-5.4-mini"
    ),
    "huggingface": Provider(
        "https://router.huggingface.co/v1",
        ("HF_TOKEN", "HUGGINGFACE_API_KEY"),
        "openai/gpt-oss-120b",
        ("HF_API_BASE",),
    ),
    "groq": Provider("https://api.groq.com/openai/v1", ("GROQ_API_KEY",), "openai/gpt-oss-120b"),
    "cerebras": Provider("https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",), "gpt-oss-120b"),
    "deepseek": Provider("https://api.deepseek.com", ("DEEPSEEK_API_KEY",), "deepseek-flash"),
    "xai": Provider("https://api.x.ai/v1", ("XAI_API_KEY",), "grok-4.7"),
    "mistral": Provider(
        "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",), "mistral-large-latest", native=True
    ),
    "together_ai": Provider(
        "https://api.together.xyz/v1",
        ("TOGETHERAI_API_KEY", "TOGETHER_API_KEY", "TOGETHER_AI_API_KEY", "TOGETHER_AI_TOKEN"),
        "zai-org/GLM-5.3",
    ),
    "hosted_vllm": Provider("", ("HOSTED_VLLM_API_KEY",)),
    "lm_studio": Provider("", ("LM_STUDIO_API_KEY",)),
}
EXAMPLE_MODEL = f"openai/{PROVIDERS['openai'].offer}"


@dataclass(frozen=True)
class ChatEndpoint:
    """An OpenAI-compatible endpoint."""

    base: str
    model: str
    key: str = field(repr=False)
    custom: bool = False  # not the provider's own address


def split(model_id: str) -> tuple[str, str]:
    """The provider and its name for the model. A well-known id such as gpt-4o needs no prefix."""
    model_id = catalog.without_route(model_id)
    provider, slash, name = model_id.partition("/")
    return (provider, name) if slash else (catalog.entry(model_id).get("litellm_provider", ""), model_id)


def prefix_of(model_id: str) -> str:
    """Models with one prefix share the owner's endpoint, key and options."""
    return catalog.without_route(model_id).partition("/")[0]


def first_set(variables: tuple[str, ...]) -> str:
    return next((value for name in variables if (value := os.environ.get(name, "").strip())), "")


def route(choice: ModelChoice) -> ChatEndpoint | None:
    """None for a model that goes through LiteLLM.

    A visitor's never does: LiteLLM fills whatever is missing from the server's environment.
    """
    name, model = split(choice.id)
    provider = PROVIDERS.get(name)
    base, key = (choice.api_base or "").strip(), (choice.api_key or "").strip()
    if not model:
        raise ModelError(f"The model id {choice.id!r} names no model: write it as provider/model.")
    by_litellm = choice.id.startswith(catalog.THROUGH_LITELLM)
    if choice.visitor and (by_litellm or not provider):
        raise ModelError(f"With a key of your own, the model id must start with {_visitors_prefixes()}.")
    if not provider:
        _check(base, key)
        return None
    if not choice.visitor:
        base = base or first_set((*provider.bases, f"{name.upper()}_API_BASE"))
        key = key or first_set(provider.keys)
    _check(base, key)
    if not base and not provider.base:
        raise ModelError(f"{choice.id} needs its server's address: set STEPGLASS_API_BASE.")
    if not key and (base or provider.base).rstrip("/") == provider.base:
        mend = "enter yours" if choice.visitor else f"set {provider.keys[0]} or STEPGLASS_API_KEY"
        raise ModelError(f"{choice.id} needs an API key: {mend}.")
    if not choice.visitor and (by_litellm or provider.native or _needs_litellm(choice.id, name, base)):
        return None
    if name == "huggingface" and model.count("/") == 2:  # LiteLLM's host/owner/model
        host, _, repository = model.partition("/")
        model = f"{repository}:{host}"
    base = (base or provider.base).rstrip("/").removesuffix("/chat/completions")
    return ChatEndpoint(base, model, key, custom=base != provider.base)


def _needs_litellm(model_id: str, provider: str, base: str) -> bool:
    if provider == "huggingface":  # a dedicated endpoint, whose address LiteLLM completes
        return bool(base) and not base.rstrip("/").endswith("/v1")
    if provider != "openai":
        return False
    return "/responses/" in model_id or (not base and catalog.entry(model_id).get("mode") == "responses")


def _visitors_prefixes() -> str:
    return "one of " + ", ".join(f"{name}/" for name in PROVIDERS)


def _check(base: str, key: str) -> None:
    if not (key.isascii() and key.isprintable()):
        raise ModelError("The API key has a character that no key has: copy it again.")
    try:
        parts = urlsplit(base)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if base and not sound:
        raise ModelError("The model's endpoint must be a full address, such as http://localhost:8000/v1.")
