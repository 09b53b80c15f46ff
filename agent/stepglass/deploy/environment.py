"""A Space's variables, which anyone may read, and its secrets."""

import json
import os
import re
from collections.abc import Mapping, Sequence

from pydantic import SecretStr

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings, listed, named
from stepglass.models.hosted.providers import PROVIDERS, split
from stepglass.teams.team import Team

# These describe this machine, or relax a guard in a way that is sound only here.
OF_THIS_MACHINE = {"data", "tools", "team", "agent", "ray", "public", "share", "proxy_host", "allow_hosts"}
OF_THIS_MACHINE |= {"folders", "package_cache"}
NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)


def models_of(settings: Settings, team: Team) -> list[str]:
    if settings.agent:  # which brings its own
        return [settings.vision_model] if settings.vision_model else []
    ids = [
        settings.model,
        *listed(settings.models),
        settings.vision_model,
        *named(settings.agent_models, "STEPGLASS_AGENT_MODELS").values(),
        *(member.model for member in team.agents.values()),
    ]
    return [id for id in dict.fromkeys(ids) if id]


def endpoint_names(provider: str) -> list[str]:
    known = PROVIDERS[provider].bases if provider in PROVIDERS else ()
    return [*known, f"{provider.removesuffix('_chat').upper()}_API_BASE"]


def variables_of(settings: Settings, team: Team) -> dict[str, str]:
    """The settings that were set, and the providers' own, without which a key would go to the wrong place."""
    variables = {}
    for field in sorted(settings.model_fields_set - OF_THIS_MACHINE):
        value = getattr(settings, field)
        if not isinstance(value, SecretStr | None) and (field, value) != ("sandbox", "off"):
            variables[f"STEPGLASS_{field.upper()}"] = value if isinstance(value, str) else json.dumps(value)
    for provider, _ in map(split, models_of(settings, team)):
        regions = ["AWS_REGION_NAME", "AWS_REGION", "AWS_DEFAULT_REGION"] if provider == "bedrock" else []
        for name in (*endpoint_names(provider), f"{provider.upper()}_API_VERSION", *regions):
            variables[name] = os.getenv(name, "")
    return {name: value for name, value in variables.items() if value}


def given_variables(pairs: Sequence[str]) -> dict[str, str]:
    parts = [pair.partition("=") for pair in pairs]
    if not all(NAME.fullmatch(name) and value for name, _, value in parts):
        raise Refused("--variable needs NAME=VALUE, with letters, digits and underscores in the name.")
    return {name: value for name, _, value in parts}


def asked_secrets(asked: Sequence[str], variables: Mapping[str, str]) -> dict[str, str]:
    secrets = {}
    for name in listed(",".join(asked)):
        value = (variables.get(name) or os.getenv(name, "")).strip()
        if value and NAME.fullmatch(name):
            secrets[name] = value
        elif re.fullmatch(r"[A-Z][A-Z\d]*(_[A-Z\d]+)+", name):
            raise Refused(f"{name} is set neither in the environment nor in .env, so it cannot be sent.")
        else:  # it may be the key itself, so it is not repeated
            raise Refused("--secret takes the name of a variable that is set, such as OPENAI_API_KEY.")
    return secrets
