"""Python signatures for tools that describe themselves in JSON Schema."""

import inspect
import keyword
import re
import unicodedata
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from typing import Any

from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.base.text import one_line

REQUIRED: Any = inspect.Parameter.empty
UNSET: Any = object()  # optional, and the tool itself chooses the value
TYPES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "null": "None",
    "object": "dict",
    "array": "list",
    "image": "Image",
    "audio": "Path",
    "path": "Path",
}
MOST_CHOICES = 20
DEEPEST = 4
LONGEST_TYPE = 2000  # characters: each is paid for in every request


@dataclass(frozen=True)
class Parameter:
    key: str  # as the tool spells it
    type: str
    default: Any = REQUIRED
    about: str = ""


def function_of(
    name: str, parameters: list[Parameter], returns: str, about: str, call: Callable[[dict[str, Any]], Any]
) -> Function:
    """`call` gets the arguments that the code gave, by key."""
    named: dict[str, Parameter] = {}
    shown, optional_before = [], False
    for p in parameters:
        named[spelling := identifier(p.key, named)] = p
        # The tool's own order is kept, though Python cannot write a required one after an optional one.
        default = (" = REQUIRED" if optional_before else "") if p.default is REQUIRED else _default(p.default)
        optional_before |= p.default is not REQUIRED
        shown.append(f"{spelling}: {p.type if len(p.type) <= LONGEST_TYPE else 'Any'}{default}")
    returns = returns if len(returns) <= LONGEST_TYPE else "Any"
    listed = f"({', '.join(shown)})"
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(spelling, kind) for spelling in named])

    def bind_and_call(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature.bind_partial(*args, **kwargs).arguments
            if missing := [n for n, p in named.items() if p.default is REQUIRED and n not in given]:
                raise TypeError(f"missing {', '.join(missing)}")
        except TypeError as error:
            raise ToolError(f"{name}: {error}. Call it as {name}{listed}.") from None
        return call(
            {named[n].key: v for n, v in given.items() if v is not None or named[n].default is not UNSET}
        )

    notes = [
        inert_line(about, 1000),
        *(f"{n}: {inert_line(p.about, 300)}" for n, p in named.items() if p.about),
    ]
    description = " ".join(
        note if note.endswith((".", "!", "?", "。")) else f"{note}." for note in notes if note
    )
    return Function(name, f"{listed} -> {returns}", description, bind_and_call)


def identifier(text: str, taken: Container[str] = ()) -> str:
    letters = (c if f"a{c}".isidentifier() else " " for c in unicodedata.normalize("NFKC", text)[:80])
    name = "_".join("".join(letters).split()) or "value"
    if not name.isidentifier():
        name = f"n{name}"
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    return name


def inert_line(text: object, most: int) -> str:
    """Others' words, made safe to stand inside a docstring or a message."""
    return one_line(re.sub(r'"{3,}|`{3,}', "", str(text)), most)


def literal(choices: Iterable[Any]) -> str:
    shown = [_short(choice, 200) for choice in choices]
    if len(shown) > MOST_CHOICES:
        shown[MOST_CHOICES:] = ["..."]
    return f"Literal[{', '.join(shown)}]"


def ranged(kind: str, low: Any, high: Any) -> str:
    ends = [f"{end:.12g}" if isinstance(end, int | float) else "" for end in (low, high)]
    return f"Annotated[{kind}, '{'..'.join(ends)}']" if any(ends) else kind


def type_of(schema: Any, root: Any = None, depth: int = 0) -> str:
    if not isinstance(schema, dict) or depth > DEEPEST:
        return "Any"
    root = root or schema

    def inner(part: Any) -> str:
        return type_of(part, root, depth + 1)

    kind = schema.get("type")
    if "$ref" in schema:
        return inner(root.get("$defs", {}).get(str(schema["$ref"]).rpartition("/")[2]))
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return literal(choices)
    if isinstance(kind, list):
        return " | ".join(inner(schema | {"type": one}) for one in kind[:7])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(dict.fromkeys(map(inner, options[:8])))
    if kind == "array" and (item := inner(schema.get("items"))) != "Any":
        return f"list[{item}]"
    if kind == "object" and (fields := list(schema.get("properties", {}).items())[:12]):
        return "{" + ", ".join(f"{_short(key, 60)}: {inner(field)}" for key, field in fields) + "}"
    if kind in ("integer", "number"):
        return ranged(TYPES[kind], schema.get("minimum"), schema.get("maximum"))
    return TYPES.get(str(kind), "Any")


def _default(value: Any) -> str:
    return f" = {_short(None if value is UNSET else value, 40 if isinstance(value, dict) else 60)}"


def _short(value: Any, most: int) -> str:
    return text if len(text := repr(value)) <= most else "..."
