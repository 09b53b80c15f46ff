"""A ToolCallingAgent's calls, written as Python: so they are shown, edited and exported like any code."""

import ast
import keyword
from collections.abc import Iterable

from smolagents.models import ChatMessageToolCall, ChatMessageToolCallFunction

from stepglass.core.errors import Refused


def as_code(calls: Iterable[ChatMessageToolCall]) -> str:
    lines = []
    for function in (call.function for call in calls):
        given = function.arguments or {}
        if not isinstance(given, dict):
            written = repr(given)
        elif all(str(key).isidentifier() and not keyword.iskeyword(key) for key in given):
            written = ", ".join(f"{key}={value!r}" for key, value in given.items())
        else:
            written = f"**{given!r}"
        lines.append(f"{function.name}({written})")
    return "\n".join(lines)


def from_code(code: str) -> list[ChatMessageToolCall]:
    try:
        if calls := [_call(line, f"edited_{number}") for number, line in enumerate(ast.parse(code).body)]:
            return calls
    except (SyntaxError, ValueError, TypeError):
        pass
    raise Refused(
        "This agent calls tools and runs no code. Write calls with plain values: name(key='value')."
    )


def _call(line: ast.stmt, id: str) -> ChatMessageToolCall:
    match line:
        case ast.Expr(ast.Call(ast.Name(name), [only], [])):
            arguments = ast.literal_eval(only)
        case ast.Expr(ast.Call(ast.Name(name), [], keywords)):
            arguments = {}
            for given in keywords:
                value = ast.literal_eval(given.value)
                arguments |= {given.arg: value} if given.arg else value
        case _:
            raise ValueError
    return ChatMessageToolCall(ChatMessageToolCallFunction(arguments, name), id, "function")
