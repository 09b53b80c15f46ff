"""A look at a variable or a file, for the workbench."""

from collections.abc import Iterable

from stepglass.core.events import Media
from stepglass.core.files import is_page, kind_of, text_start
from stepglass.core.references import with_pictures
from stepglass.core.types import Table, Text
from stepglass.render import markup
from stepglass.render.embedding import data_url
from stepglass.sandbox.contract import Content, Entries, Preview, View
from stepglass.sandbox.manager import SandboxManager
from stepglass_tools.base.folder import WorkFolder
from stepglass_tools.base.text import clip

TEXT_BYTES = 20_000
PARSE_BYTES = 20 * 2**20


def of_views(views: Iterable[Preview]) -> str:
    return "".join(_drawn(view) for view in views if not isinstance(view, Entries))


def _drawn(view: View) -> str:
    if isinstance(view, Table):
        return markup.table(view)
    if isinstance(view, Content):
        item = Media(kind=view.kind, name=view.name, stored=view.name, size=len(view.data or b""))
        return markup.media(item, data_url(item, view.data or b""))
    html = markup.text(Text(clip(view.text, TEXT_BYTES), view.format), markup.Addresses(lambda item: ""))
    return f'<div class="sg-plain">{html}</div>' if view.format == "plain" else html


def of_file(folder: WorkFolder, name: str, url: str, sandboxes: SandboxManager) -> str:
    from stepglass.sandbox.show import shown
    from stepglass_tools.formats.parse import parse

    size, kind = folder.find(name).stat().st_size, kind_of(name)
    if kind != "file":
        return markup.media(Media(kind=kind, name=name, stored="", size=size), url)
    with folder.open(name) as file:
        if is_page(name) and size <= PARSE_BYTES:
            return _drawn(Content("html", name, with_pictures(name, file.read(), folder)))
        text = text_start(file, TEXT_BYTES + 1)
        if size > PARSE_BYTES or not size or (text and not name.lower().endswith((".csv", ".tsv"))):
            return _drawn(Text(text or "There is no preview of this file.", "plain"))
        file.seek(0)
        document = sandboxes.isolate(parse, file.read(), name)
    first_table = shown(document.known_tables[0]) if document.known_tables else None
    return _drawn(first_table or Text(document.text, "plain"))
