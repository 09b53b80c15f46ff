"""Runs inside Monty before any step. It is never imported, and keeps to Monty's subset of Python."""

# mypy: ignore-errors
# ruff: noqa: F821

from itertools import chain as _chain

# The code's variables share this namespace, and may be called `list` or `type`.
_dict, _list, _set, _str, _tuple, _type = dict, list, set, str, tuple, type
_isinstance, _len, _locals, _map, _print, _repr = isinstance, len, locals, map, print, repr

ToolError = RuntimeError  # Monty has no exception classes of the code's own


class _Tool:
    def __init__(self, name):
        self.tool = name

    def __call__(self, *args, **kwargs):
        return _arrived(_host("call", self.tool, args, kwargs))

    def __repr__(self):
        return f"<tool {self.tool}>"


class Hit:
    def __init__(self, fields):
        self.fields = fields
        self.title, self.url, self.snippet = fields.get("title"), fields.get("url"), fields.get("snippet")

    def __getitem__(self, key):
        return self.fields[key]

    def get(self, key, default=None):
        return self.fields.get(key, default)

    def __repr__(self):
        return _repr(self.fields)


class Document:
    def __init__(self, fields):
        self.title, self.text, self.links = fields["title"], fields["text"], fields["links"]
        self.grids, self.read_as, self.notes = fields["grids"], fields["read_as"], fields["notes"]
        self.html, self.forms = fields["html"], fields["forms"]
        self.tables, self.source, self.outline = fields["tables"], fields["source"], fields["outline"]

    def find(self, phrase, most=20):
        return _host("find", self.text, self.links, phrase, most)

    def __getitem__(self, key):
        if _type(key) is not _str:
            return self.text[key]
        return getattr(
            _with_tables(self) if key == "tables" else _with_grids(self) if key == "grids" else self, key
        )

    def __contains__(self, phrase):
        return phrase in self.text

    def __repr__(self):
        return self.outline


class Image:
    def __init__(self, fields):
        self.mode, self.size, self.data = fields["mode"], fields["size"], fields["data"]
        self.width, self.height = self.size

    def save(self, path):
        with open(path, "wb") as file:  # noqa: PTH123
            file.write(_host("encode", self, _str(path)))

    def __repr__(self):
        return f"<Image {self.width}x{self.height}>"


_CLASSES = {"<Hit>": Hit, "<Document>": Document, "<Image>": Image}
_Document, _Image = Document, Image


def _built(value):
    kind = _type(value)
    if kind is _tuple and _len(value) == 2 and _type(value[0]) is _str and value[0] in _CLASSES:
        return _CLASSES[value[0]](value[1])
    if kind is _list or kind is _tuple:
        return kind([_built(item) for item in value])
    if kind is _dict:
        return {key: _built(item) for key, item in value.items()}
    return value


def _arrived(parcel):
    value, has_objects = parcel
    return _built(value) if has_objects else value


def _with_tables(value):
    if _isinstance(value, _Document) and value.tables is None:
        value.tables = _Tool("_tables_of")(value.source)
    return value


def _with_grids(value):
    if _isinstance(value, _Document) and value.grids is None:
        value.grids = _Tool("_tables_of")(value.source, "grids", value.read_as) if value.source else []
    return value


def final_answer(answer=None, *more, value=None):
    if more:
        raise TypeError("final_answer(value) takes one value. Put several in a list or a dict.")
    _host("answer", value if answer is None else answer)


def display(*values):
    for value in values:
        if _isinstance(value, _Image):
            _host("show", value)
        else:
            _print(value if _isinstance(value, _str) else _repr(value))


def input(prompt=""):
    _host("input")


def parallel(function, items):
    if _isinstance(function, _Tool):
        return _arrived(_host("parallel", function.tool, _list(items)))
    return [function(item) for item in items]


def _lazy(step, items):
    return _chain.from_iterable(_map(step, items))


def _last(value):
    if value is not None:
        _display(value)


def _own(names):
    return {
        name: value
        for name, value in names.items()
        if name[0] != "_" and _OURS.get(name, _OURS) is not value and not _isinstance(value, _Tool)
        if _type(value).__name__ != "module"
    }


def _size(value):
    if _isinstance(value, (_list, _tuple, _dict, _set)):
        return "1 item" if _len(value) == 1 else f"{_len(value):,} items"
    if _isinstance(value, _str) and _len(value) > 60:
        return f"{_len(value):,} characters"
    if _isinstance(value, _Document):
        return value.title[:60]
    plain = _type(value).__name__ in ("str", "int", "float", "bool", "NoneType")
    return _repr(value)[:62] if plain and not (_type(value) is _type(0) and value * value > 10**120) else ""


def _listing(names):
    return [[name, _type(value).__name__, _size(value)] for name, value in _own(names).items()][-200:]


def _small(names, wanted):
    """Every name, with its value if that is wanted and small."""
    return {
        name: [value] if name in wanted and _len(_repr(value)) < 100_000 else []
        for name, value in _own(names).items()
    }


_answer, _display = final_answer, display
_OURS = {name: value for name, value in _locals().items() if name[0] != "_"}
