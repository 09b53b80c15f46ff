"""What the model needs to mend an error in one step: the values on the failing line, and the likely mend."""

import builtins
import difflib
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from stepglass.sandbox.show import is_a
from stepglass.sandbox.variables import CONTAINERS, abridged, size_of
from stepglass_tools.base.text import clip

ALIASES = {"pd": "pandas", "np": "numpy", "plt": "matplotlib.pyplot", "sp": "sympy", "sns": "seaborn"}
HOMES = {
    "Image": "PIL",
    "Path": "pathlib",
    "Counter": "collections",
    "defaultdict": "collections",
    "Decimal": "decimal",
    "Fraction": "fractions",
    "date": "datetime",
    "timedelta": "datetime",
    "sqrt": "math",
    "stats": "scipy",
}
# Slips with pandas whose error does not name the mend: what the line has, what the error says, the mend.
SLIPS = (
    (
        r"\.(corr|cov|mean|median|std|var)\(\)",
        r"convert string|string dtype|dtype 'str'",
        "To leave out the columns of text, pass numeric_only=True.",
    ),
    (
        r"[~&|].*[<>=]",
        r"ufunc 'invert'|'r?(and|or)_'|bitwise_|truth value of a Series|for [&|]: '(float|str)'",
        "Put each comparison in brackets: ~(a > 1), (a > 1) & (b < 2).",
    ),
)
NAMES_SHOWN, CHOICES_SHOWN, CHOICES_SEARCHED = 6, 40, 2000


@dataclass(frozen=True)
class ErrorSite:
    """Where an error happened."""

    kind: str
    message: str
    source: str  # the failing line
    scope: Mapping[str, Any]  # the variables that it could see
    signatures: Mapping[str, str]

    @property
    def names(self) -> list[str]:
        return names_in(self.source)

    @property
    def values(self) -> dict[str, Any]:
        return {name: self.scope[name] for name in self.names if name in self.scope}


def names_in(source: str) -> list[str]:
    bare = re.sub(r"""(?<![fF])(["'])(?:\\.|(?!\1).)*\1|#.*""", " ", source[:2000])
    return list(dict.fromkeys(re.findall(r"(?<![\w.])[^\W\d]\w*", bare)))


def closest(wanted: object, choices: Iterable[Any]) -> str:
    plain = {str(choice).strip().casefold(): choice for choice in list(choices)[:CHOICES_SEARCHED]}
    found = difflib.get_close_matches(str(wanted).strip().casefold()[:200], plain, 1, 0.7)
    return f"Did you mean {plain[found[0]]!r}?" if found and plain[found[0]] != wanted else ""


def _choices(names: list[Any]) -> str:
    more = f" and {len(names) - CHOICES_SHOWN:,} more" if len(names) > CHOICES_SHOWN else ""
    return clip(repr(names[:CHOICES_SHOWN]), 1000) + more


def _labels(value: Any) -> tuple[str, list[Any]]:
    if is_a(value, "pandas", "DataFrame"):
        return "columns", list(value.columns)
    if is_a(value, "pandas", "Series"):
        return "index", value.index[:CHOICES_SEARCHED].tolist()
    return ("keys", list(value)) if isinstance(value, dict) else ("", [])


def _describe(name: str, value: Any, kind: str) -> str:
    what, labels = _labels(value)
    label = f"{type(value).__name__}, {size_of(value)}".rstrip(", ")
    if what == "columns" and kind in ("TypeError", "ValueError"):
        types = [(column, str(dtype)) for column, dtype in value.dtypes.items()]
        return f"{name}: {label}, columns {_choices(types)}"
    if what == "columns" or (what and kind == "KeyError"):
        return f"{name}: {label}, {what} {_choices(labels)}"
    if what == "index" or is_a(value, "numpy", "ndarray"):
        return f"{name}: {label}, dtype {value.dtype}"
    text = " ".join(abridged(value, 4, 120).split("\n"))
    return f"{name} = {text}" + (
        f" ({label})" if isinstance(value, (str, *CONTAINERS)) and "..." in text else ""
    )


def _unknown_name(name: str, site: ErrorSite) -> str:
    if name in ALIASES:
        return f"Add: import {ALIASES[name]} as {name}"
    if name in HOMES:
        return f"Add: from {HOMES[name]} import {name}"
    if name in sys.stdlib_module_names or name in ("numpy", "pandas", "scipy", "sympy", "matplotlib"):
        return f"Add: import {name}"
    own = [known for known in site.scope if not known.startswith("_")]
    if close := closest(name, [*dir(builtins), "final_answer", *site.signatures, *own]):
        return close
    if f"{name}(" in site.source:
        return f"The tools are: {', '.join([*site.signatures, 'parallel', 'final_answer'])}."
    return f"Variables that exist: {', '.join(own[-CHOICES_SHOWN:])}." if own else ""


def _mends(site: ErrorSite) -> list[str]:
    quoted = re.search(r"'(.*?)'", site.message)
    if site.kind == "NameError" and quoted:
        return [_unknown_name(quoted[1], site)]
    if site.kind == "KeyError":
        labels = [label for value in site.values.values() for label in _labels(value)[1]]
        if len(labels) == 1 and re.search(r"[;\t|]", str(labels[0])) and "read_file" in site.signatures:
            return ["The file has another separator. Load it with read_file(name).tables[0]."]
        return [closest(quoted[1] if quoted else site.message, labels)]
    mends = [
        mend
        for line, message, mend in SLIPS
        if re.search(line, site.source) and re.search(message, site.message)
    ]
    for name in site.names:
        called = re.search(rf"\b{name}\s*\(", site.source)
        if name in site.scope and called and not callable(site.scope[name]):
            if name in site.signatures or name in ("parallel", "display") or hasattr(builtins, name):
                mends.append(f"Your variable {name} hides the function. Rename it, and run: del {name}")
        elif name in site.signatures and name not in site.scope and site.kind != "ToolError":
            mends.append(f"The tool is {name}{site.signatures[name]}")
    return mends


def hint(site: ErrorSite, *mends: str) -> str:
    try:
        values = [
            _describe(name, value, site.kind)
            for name, value in site.values.items()
            if not callable(value) and not isinstance(value, ModuleType)
        ]
        return "\n".join(filter(None, [*values[:NAMES_SHOWN], *_mends(site), *mends]))
    except Exception:  # a value's own methods may raise anything
        return "\n".join(filter(None, mends))


def missing_file(name: object, files: list[str]) -> str:
    return (
        f"Files in the working folder: {_choices(files) if files else 'none'}. {closest(name, files)}".strip()
    )


def no_network(signatures: Mapping[str, str]) -> str:
    tools = [name for name in ("web_search", "visit_webpage", "wikipedia") if name in signatures]
    return f"The sandbox has no network. Use {' or '.join(tools) or 'your tools and the files you have'}."


NO_INPUT = "input() has nobody to read from. To ask the user, call final_answer with the question."
OUTSIDE = (
    "Only the working folder is open to you, and a shared folder only to read. "
    "Use a relative path, such as 'result.csv'."
)
# Where a library's own advice would cost more steps, by the words of its error.
DEAD_ENDS = {
    "Kaleido": "It needs a browser, which cannot run here. Use matplotlib for a picture file, or write_html.",
    "extensions.duckdb.org": "DuckDB cannot get extensions here. Load the data with pandas, and query that.",
}
NO_PROGRAMS = (
    'The sandbox cannot start or signal programs. install("name") adds a package. '
    "Use Python itself, and parallel(function, items) or threads for work side by side."
)
