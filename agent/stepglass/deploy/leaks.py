"""Refuses to put a key where anyone could read it. A message names the place, and never the key."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from huggingface_hub import get_token

from stepglass.core.errors import Refused
from stepglass.core.redaction import AWS_PREFIX, HUB_PREFIX, KEY_PREFIX, SECRET_WORD
from stepglass.teams.team import Team

KEY_NAME = re.compile(rf"{SECRET_WORD}$", re.IGNORECASE)
PLAIN_HEADER = re.compile(r"accept|content-type|user-agent|referer|title|version|beta", re.IGNORECASE)
KEY_IN_TEXT = re.compile(
    rf"\b{KEY_PREFIX}[\w-]{{30}}|\b{HUB_PREFIX}[A-Za-z\d]{{30}}|\b{AWS_PREFIX}[A-Z\d]{{16}}\b"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY|\bBearer (?=[\w.-]{0,40}\d)[\w.-]{16}"
    # A password in a URL, unless it only shows where one would go.
    r"|://[\w.%-]{1,200}:(?!(?i:pass(?:word)?|pwd?|secret|x+|\W+)@)[^\s/@{$<]{1,200}@"
    rf"""|(?i:{SECRET_WORD})["']?(?:: str)? ?[=:] ?["'](?=[\w-]{{0,40}}\d)[\w-]{{16,200}}["']"""
)
KEY_IN_ADDRESS = re.compile(
    r"://[^\s/@]{1,200}@"
    rf"|(?:{SECRET_WORD}|[?&]code)(?:=|: )(?!\$\{{|Bearer \$\{{)"  # in a query, or in a command's argument
    r"|://\S{1,300}?/(?=[a-z]{0,40}\d)[a-z\d]{24}"  # some services put it in the path
    r"|://\S{1,300}?/[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}",
    re.IGNORECASE,
)
# A shorter value may be a placeholder or a plain word, which any long file holds by chance.
SHORTEST_IN_SETTING, SHORTEST_IN_FILE, LONGEST_WORD = 8, 12, 20


def known_keys(secrets: Mapping[str, str]) -> list[str]:
    """The keys at hand. A secret that is a setting, such as an endpoint, may well stand in the source."""
    asked = [value for name, value in secrets.items() if "/" not in value and "STEPGLASS_" not in name]
    found = [value.strip() for name, value in os.environ.items() if KEY_NAME.search(name)]
    return [key for key in (*asked, *found, get_token() or "") if len(key) >= SHORTEST_IN_SETTING]


def check_variables(variables: Mapping[str, str], keys: list[str]) -> None:
    for name, text in variables.items():
        value = text
        with suppress(ValueError):
            value = json.loads(text) if text.startswith("{") else text
        if any(key in text for key in keys) or any(_places(value, name)):
            raise Refused(
                f"{name} seems to hold a key, and anyone can read a Space's variables. "
                f"Send it with --secret {name}."
            )


def check_team(team: Team) -> None:
    servers = {name: server.model_dump() for name, server in team.mcp_servers.items()}
    options = {
        name: {"generate_content_config": one.generate_content_config} for name, one in team.agents.items()
    }
    for section, entries, mend in (
        ("mcp_servers", servers, "Write ${NAME} in its headers or env, and add --secret NAME."),
        ("agents", options, "Move it to STEPGLASS_MODEL_OPTIONS, and send that with --secret."),
        ("spaces", team.spaces, "Move it to STEPGLASS_SPACES, and send that with --secret."),
    ):
        for name, entry in entries.items():
            for place in _places(entry, f"{section}.{name}", named=False):
                raise Refused(f"The team's {place} seems to hold a key, which others could read. {mend}")


def check_files(files: Mapping[str, bytes], keys: list[str]) -> None:
    keys = [key for key in keys if len(key) >= (LONGEST_WORD if key.isalpha() else SHORTEST_IN_FILE)]
    for name, content in files.items():
        text = content.decode(errors="replace")
        starts = [text.find(key) for key in keys if key in text]
        if found := KEY_IN_TEXT.search(text) or (name == "requirements.txt" and _token_in_url(text)):
            starts.append(found.start())
        if starts:
            line = text.count("\n", 0, min(starts)) + 1
            raise Refused(
                f"{name}, line {line}, seems to hold a key, which others could read. "
                "Take it from the environment instead, and send it with --secret NAME."
            )


def _token_in_url(text: str) -> re.Match[str] | None:
    return re.search(r"https?://[^\s/@$]+@", text)


def _places(value: Any, place: str, named: bool = True) -> Iterator[str]:
    """Where a key stands in nested options. `named` is false where the user made up the last name."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _places(inner, f"{place}.{name}")
    elif isinstance(value, list):
        for before, inner in zip([None, *value], value, strict=False):
            flag = isinstance(before, str) and before.startswith("-")
            yield from _places(inner, f"{place}.{before}" if flag else place)
    elif isinstance(value, str) and value:
        parent, _, name = place.rpartition(".")
        by_name = KEY_NAME.search(name) or (parent.endswith("headers") and not PLAIN_HEADER.search(name))
        if (
            (named and by_name and "${" not in value)
            or KEY_IN_TEXT.search(value)
            or KEY_IN_ADDRESS.search(value)
        ):
            yield place
