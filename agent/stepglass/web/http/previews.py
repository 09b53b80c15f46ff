"""A look at a variable or a file, for the workbench."""

from base64 import b64encode
from html import escape

from stepglass.core.events import Media
from stepglass.core.files import kind_of, text_start
from stepglass.core.types import Table
from stepglass.render import markup
from stepglass.sandbox.contract import Picture
from stepglass.sandbox.manager import SandboxManager
from stepglass_tools.base.folder import WorkFolder

TEXT_BYTES = 20_000
PARSE_BYTES = 20 * 2**20


def of_value(value: Picture | Table | str) -> str:
    if isinstance(value, Picture):
        return f'<img src="data:image/png;base64,{b64encode(value.png).decode()}" alt="Preview">'
    return markup.table(value) if isinstance(value, Table) else f'<div class="sg-plain">{escape(value)}</div>'


def of_file(folder: WorkFolder, name: str, url: str, sandboxes: SandboxManager) -> str:
    from stepglass.sandbox.show import shown
    from stepglass_tools.formats.parse import parse

    size, kind = folder.find(name).stat().st_size, kind_of(name)
    if kind != "file":
        return markup.media(Media(kind=kind, name=name, stored="", size=size), url)
    with folder.open(name) as file:
        text = text_start(file, TEXT_BYTES)
        if size > PARSE_BYTES or not size or (text and not name.lower().endswith((".csv", ".tsv"))):
            return of_value(text or "There is no preview of this file.")
        file.seek(0)
        document = sandboxes.isolate(parse, file.read(), name)
    first_table = shown(document.known_tables[0]) if document.known_tables else None
    return of_value(first_table or document.text[:TEXT_BYTES])
