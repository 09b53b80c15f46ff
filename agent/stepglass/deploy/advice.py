"""Warns of what works on this machine and will not on the Space."""

import ipaddress
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from huggingface_hub import get_token

from stepglass.core.settings import Settings, named
from stepglass.deploy.environment import endpoint_names, models_of
from stepglass.deploy.folder import NOT_ASKED, OWN_AGENT
from stepglass.models.choose import is_embedded
from stepglass.models.hosted.providers import PROVIDERS, prefix_of, split
from stepglass.teams.team import Team
from stepglass_tools.remote.hub import app_url, space_id

OUT_OF_REACH = "is on localhost or a private network, which a Space cannot reach."
CLIENT_KEYS = {
    "InferenceClientModel(": "HF_TOKEN",
    "OpenAIModel(": "OPENAI_API_KEY",
    "OpenAIServerModel(": "OPENAI_API_KEY",
}
KEY_FAMILIES = {"bedrock": "AWS", "sagemaker": "AWS"}


def advice(settings: Settings, team: Team, there: Mapping[str, str]) -> Iterator[str]:
    """`there` is the Space's environment. A secret that it had before is empty, since none can be read."""
    for id in models_of(settings, team):
        yield from _on_model(id, settings, there)
    addresses = named(settings.spaces, "STEPGLASS_SPACES") | team.spaces
    urls = {name: app_url(address) for name, address in addresses.items() if not space_id(address)}
    for name, server in team.mcp_servers.items():
        urls[name] = server.url or ""
        for variable in re.findall(
            r"\$\{(\w+)\}", " ".join([*server.headers.values(), *server.env.values()])
        ):
            if variable not in there:
                yield f"The MCP server {name} needs {variable}: add --secret {variable}."
        if server.command:
            yield f"The MCP server {name} starts only if the Space has the command {server.command}."
    urls["The speech service"] = settings.whisper_api_base
    yield from (f"{name} {OUT_OF_REACH}" for name, url in urls.items() if _is_private(url))
    if settings.password and "STEPGLASS_PASSWORD" not in there:
        yield "The Space will ask for no password: add --secret STEPGLASS_PASSWORD."
    for field in ("brave_api_key", "whisper_api_key"):
        if getattr(settings, field) and (name := f"STEPGLASS_{field.upper()}") not in there:
            yield f"The tools will be without {name}: add --secret {name}."
    if (token := get_token()) and token in there.values():
        yield "The token that deploys, and so may write, is among the secrets. One for inference is safer."


def agent_advice(
    files: Mapping[str, bytes], there: Mapping[str, str], left_out: Mapping[Path, str]
) -> Iterator[str]:
    """The files that the user's agent names, and the variables that it or its model's client reads here."""
    sources = [content for name, content in files.items() if name.startswith(f"{OWN_AGENT}/")]
    text = b"\n".join(sources).decode(errors="replace")
    for path, why in left_out.items():
        if why == NOT_ASKED and re.search(rf"""["'/]{re.escape(path.name)}["']""", text):
            yield f"Your agent names {path.name}, which the Space will lack: add --include {path}."
    names = re.findall(r"""(?:getenv\(|environ\.get\(|environ\[)\s*["'](\w+)""", text)
    names += [key for mark, key in CLIENT_KEYS.items() if mark in text]
    names += [
        key for name, known in PROVIDERS.items() if re.search(f"[\"']{name}/", text) for key in known.keys
    ]
    for name in dict.fromkeys(names):
        if name not in there and (os.getenv(name) or (name == "HF_TOKEN" and get_token())):
            yield f"Your agent uses {name}, which the Space will lack: add --secret {name}."


def _on_model(id: str, settings: Settings, there: Mapping[str, str]) -> Iterator[str]:
    if is_embedded(id):
        if Path(id.removeprefix("local/")).expanduser().is_dir():
            yield f"{id} is a folder of this machine and is not uploaded. Name a model on the Hub."
        return
    provider = split(id)[0]
    known = PROVIDERS.get(provider)
    # As in ModelPolicy.owners, these two serve only the default model's provider.
    shares = prefix_of(id) == prefix_of(settings.model)
    bases = (["STEPGLASS_API_BASE"] if shares else []) + endpoint_names(provider)
    default = "http://localhost" if provider.startswith("ollama") else ""
    if _is_private(next((there[name] for name in bases if name in there), default)):
        yield f"The endpoint of {id} {OUT_OF_REACH}"
    family = KEY_FAMILIES.get(provider, provider.partition("_")[0].upper())
    others = (
        name for name in (*there, *os.environ) if re.fullmatch(f"{family}.*(KEY|TOKEN|CREDENTIALS)", name)
    )
    usual = ["AWS_SECRET_ACCESS_KEY"] if family == "AWS" else [f"{provider.upper()}_API_KEY"]
    keys = [*(known.keys if known else (*usual, *others))]
    if shares:
        keys.append("STEPGLASS_API_KEY")
    if not there.keys() & keys and not (shares and "api_key" in settings.model_options):
        at_hand = next((name for name in keys if os.getenv(name)), None)
        if at_hand or not (default or (known and not known.base)):  # a server of one's own may need none
            yield (
                f"The key of {id} is not among the secrets, so visitors must bring their own. "
                f"To pay for them, add --secret {at_hand or keys[0]}."
            )


def _is_private(url: str) -> bool:
    host = ""
    try:
        host = urlsplit(url).hostname or ""
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return bool(host) and (
            "." not in host or host.endswith((".localhost", ".local", ".internal", ".lan"))
        )
