"""Turns tool calls, whether the API's or written out in the text, into code."""

import json
import keyword
import re
from collections.abc import Collection
from typing import Any

from stepglass.models.contract import ToolCall

RUNS_PYTHON = re.compile(r"(?:run_|execute_|exec_)?(?:i?python|code)(?:_(?:code|interpreter|exec\w*|tool))?")
# The markups of Qwen, Claude, GLM and Mistral.
FUNCTION = re.compile(
    r'\s*+(?:<function=|<invoke name="|\[TOOL_CALLS\])?([\w.-]++)(?:"?>|\s*+(?=<arg_key>)|\[ARGS\])'
)
PARAMETER = re.compile(
    r'<(?:parameter=|parameter name="|arg_key>)([\w.-]++)(?:"?>|</arg_key>\s*+<arg_value>)'
)
FENCED = re.compile(r"\A```\w*\n(.*)\n```\Z", re.S)


def from_json(text: str) -> Any:
    try:
        return json.loads(text, strict=False, parse_constant=str)
    except (ValueError, RecursionError):
        return None


def written_calls(text: str) -> list[ToolCall]:
    """The calls in JSON, or in a markup such as <function=…>, that a server left in the text."""
    if function := FUNCTION.match(text):
        pieces = PARAMETER.split(text)
        texts = (re.split("</parameter>|</arg_value>", rest)[0].strip("\n") for rest in pieces[2::2])
        values = dict(zip(pieces[1::2], texts, strict=True))
        return [ToolCall(function[1], json.dumps(values) if values else text[function.end() :])]
    value = from_json(text.strip().removeprefix("[TOOL_CALLS]").removeprefix("<|python_tag|>"))
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, dict):
            return []
        name = item.get("name", item.get("action"))
        given = next((item[key] for key in ("arguments", "parameters", "action_input") if key in item), None)
        if not isinstance(name, str) or given is None:
            return []
        calls.append(ToolCall(name, given if isinstance(given, str) else json.dumps(given)))
    return calls


def as_code(call: ToolCall, tools: Collection[str]) -> str | None:
    """None for a tool that the agent does not have; empty where the arguments cannot be read."""
    name = call.name.removeprefix("functions.").partition("<|")[0]
    given = from_json(call.arguments.strip() or "{}")
    if given is None:
        if call.arguments.lstrip().startswith('{"'):
            return ""
        given = call.arguments
    if name == "final_answer":
        if isinstance(given, dict) and len(given) == 1:
            [given] = given.values()
        return "" if given == {} else f"final_answer({given!r})"
    if name in tools:
        return f"{name}_result = {name}({_arguments(given)})\nprint({name}_result)"
    if not RUNS_PYTHON.fullmatch(name.lower()):
        return None
    if isinstance(given, dict):
        given = given.get("code") or next((value for value in given.values() if isinstance(value, str)), "")
    return FENCED.sub(r"\1", given.strip()) if isinstance(given, str) else call.arguments


def _arguments(given: Any) -> str:
    if not isinstance(given, dict):
        return repr(given)
    if all(name.isidentifier() and not keyword.iskeyword(name) for name in given):
        return ", ".join(f"{name}={value!r}" for name, value in given.items())
    return f"**{given!r}"
