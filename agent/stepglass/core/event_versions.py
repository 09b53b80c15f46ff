"""Brings an event that an earlier release stored into today's form. The stored line is never rewritten."""

import re
from collections.abc import Callable
from typing import Any

from stepglass.core.errors import Refused

Fields = dict[str, Any]
# Version 1 said only in these words why a reply had no code.
PROBLEMS_1 = {
    "The reply had no code, so the model was reminded.": "prose",
    "The reply was empty, so the model was asked again.": "empty",
    "The reply hit the token limit, so nothing ran.": "cut_off",
    "The model called a tool that it does not have, and was asked again.": "unknown_tool",
}
MISSING_TOOL_1 = re.compile(r"\w+ is (not available|still loading)")


def _from_1(event: Fields) -> Fields:
    if event.get("type") == "step_ended":
        return event | {"problem": PROBLEMS_1.get(event["notice"])}
    if event.get("type") == "answer":
        words = {"text": event["text"], "format": "markdown" if event["markdown"] else "plain"}
        parts = event["items"] if event["only_items"] else [words, *event["items"]]
        return event | {"is_prose": event["markdown"], "parts": parts}
    if event.get("type") == "notice" and MISSING_TOOL_1.match(event["text"]):
        return event | {"remembered": "this_run"}
    return event


# Entry n takes an event from version n + 1 to the next. Never change one that was released: add another.
UPGRADES: list[Callable[[Fields], Fields]] = [_from_1]
VERSION = len(UPGRADES) + 1


def upgraded(event: Fields) -> Fields:
    version = event.pop("version", 1)
    if version > VERSION:
        raise Refused("This was stored by a newer Stepglass. Upgrade to open it.")
    for upgrade in UPGRADES[version - 1 :]:
        event = upgrade(event)
    return event
