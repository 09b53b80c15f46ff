"""What the reading tools return. The sandbox imports this too, so it stays light."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from stepglass_tools.base.passages import find_passages, pattern_of
from stepglass_tools.base.text import clip

if TYPE_CHECKING:
    import pandas as pd

# The outline is paid for in tokens each time that it is printed.
OPENING = 600
DESCRIBED_TABLES = 12
NAMED_TABLES = 60
DESCRIBED_FORMS = 3
MOST_FOUND = 20


@dataclass(repr=False)
class Document:
    title: str
    text: str
    # Each table has its caption or section in `attrs["caption"]`, and in `attrs["notes"]` what a reader
    # must know of its columns, if anything. None: not read yet.
    known_tables: "list[pd.DataFrame] | None"
    # The file in the working folder from which unread tables come.
    source: str = ""
    # A page's links, from their words to their absolute address. They stay out of the text.
    links: dict[str, str] = field(default_factory=dict)
    # Documents that were saved without the fields below get the class's values, so those are immutable.
    # Each form's "action", "method" and "fields".
    forms: tuple[dict[str, Any], ...] = ()
    html: str = ""
    # What a reader must know of the whole, such as a guess at its encoding.
    notes: tuple[str, ...] = ()
    known_grids: list[list[list[Any]]] | None = None
    # The media type and the encoding that were given, with which `source` is read again.
    read_as: tuple[str, str] = ("", "")
    # The sandbox sets this to a call of `stepglass_tools.formats.reading.tables_of` in the server.
    tables_of: ClassVar[Callable[..., list[Any]]]

    @property
    def tables(self) -> "list[pd.DataFrame]":
        if self.known_tables is None:
            self.known_tables = Document.tables_of(self.source)
        return self.known_tables

    @property
    def grids(self) -> list[list[list[Any]]]:
        """For each table, its rows of cells as they lie in the file."""
        if self.known_grids is None:
            self.known_grids = Document.tables_of(self.source, "grids", self.read_as) if self.source else []
        return self.known_grids

    def find(self, phrase: str, most: int = MOST_FOUND) -> list[str]:
        """The best passages that hold the phrase, or its words near each other; then links that it names."""
        pattern = pattern_of(str(phrase))
        links = sorted((words for words in self.links if pattern.search(words)), key=len)
        named = [f"[{words}]({self.links[words]})" for words in links[:3]]
        return find_passages(self.text, str(phrase), most) + named

    def __repr__(self) -> str:
        size = f"{len(self.text):,} characters in .text"
        if self.links:
            size += f", {len(self.links):,} in .links"
        opening = "\n".join(self.text[: OPENING * 2].split("\n")[: 6 if self.known_tables else 30])[:OPENING]
        more = "… (search the rest with .find(phrase))" if len(opening) < len(self.text) else ""
        lines = [f"Document {clip(self.title, 120)!r}: {size}", opening + more]
        lines += [f"Note: {note}" for note in self.notes]
        lines += [_describe_form(number, form) for number, form in enumerate(self.forms[:DESCRIBED_FORMS])]
        if len(self.forms) > DESCRIBED_FORMS:
            lines.append(f"… and {len(self.forms) - DESCRIBED_FORMS} more forms")
        if self.known_tables is None:
            lines.append(".tables: read on first use")
        tables = self.known_tables or []
        largest = sorted(range(len(tables)), key=lambda number: -tables[number].size)[:DESCRIBED_TABLES]
        lines += [_describe(n, table, n in largest) for n, table in enumerate(tables[:NAMED_TABLES])]
        if len(tables) > NAMED_TABLES:
            lines.append(f"… and {len(tables) - NAMED_TABLES} more tables")
        return "\n".join(lines)

    # Models often take the result for a string or a dict. What is clearly meant works.

    def __contains__(self, phrase: str) -> bool:
        return phrase in self.text

    def __len__(self) -> int:
        return len(self.text)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: int | slice | str) -> Any:
        return getattr(self, key) if isinstance(key, str) else self.text[key]

    def __add__(self, other: str) -> str:
        return self.text + other

    def __radd__(self, other: str) -> str:
        return other + self.text

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(str, name):
            return getattr(self.text, name)
        raise AttributeError(
            f"A Document has title, text, tables, grids, links, forms, html and find(phrase), and no {name}."
        )


def notes_on(number: int, table: "pd.DataFrame") -> list[str]:
    return [f"Note on .tables[{number}]: {note}" for note in table.attrs.get("notes", ())]


def _describe_form(number: int, form: dict[str, Any]) -> str:
    names = clip(", ".join(dict.fromkeys(field["name"] for field in form["fields"])), 200)
    return f".forms[{number}] {form['method']} {clip(form['action'], 150)}: {names or 'no fields'}"


def _describe(number: int, table: "pd.DataFrame", with_columns: bool) -> str:
    caption = clip(table.attrs.get("caption", ""), 60)
    line = f".tables[{number}] {caption}".rstrip() + f" ({len(table):,} × {table.shape[1]})"
    if with_columns:
        names = [repr(clip(str(name), 80)) for name in table.columns[:20]]
        line += ": " + ", ".join(names) + (", …" if table.shape[1] > len(names) else "")
        line += "".join(f"\n  {note}" for note in notes_on(number, table)[:5])
    return line
