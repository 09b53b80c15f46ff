"""Makes an answer last: each file that it returns, links or embeds is kept as it is at this moment."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

from stepglass.core import events as ev
from stepglass.core import prose
from stepglass.core.files import Files, is_page
from stepglass.core.references import INLINED_BYTES, REMOTE, file_for, names_for, with_pictures
from stepglass.core.types import Table, Text
from stepglass.loop.output import shorten
from stepglass.loop.run import Run
from stepglass.sandbox.answer import render
from stepglass.sandbox.contract import Content, Rendering, View
from stepglass_tools.base.errors import ToolError
from stepglass_tools.smolagents_tool import plain

TEXT_CHARS = 200_000


class NotKept(Exception):
    pass


def prose_answer(text: str) -> Rendering:
    return Rendering(text, [Text(text, "markdown")], is_prose=True)


def earlier_media(events: Sequence[ev.Event]) -> dict[str, ev.Media]:
    """What answers have held so far, by the name that the model was told."""
    answers = (event for event in events if event.type == "answer")
    return {part.name: part for answer in answers for part in answer.parts if isinstance(part, ev.Media)}


def answer_from(value: Any, run: Run) -> ev.Answer:
    """For a value that the user's own code has made in the server."""
    folder, earlier = run.files.work, earlier_media(run.log.events)
    return Keeper(run.files).answer(render(plain(value, folder), folder.root, folder.root, earlier), earlier)


def _within_limit(parts: list[ev.Part]) -> Iterator[ev.Part]:
    """Texts past the limit are left out, so that many parts cost no more to store and draw than a few."""
    room = TEXT_CHARS
    for part in parts:
        if not isinstance(part, Text):
            yield part
        elif room >= 0:
            yield part if room else Text("The rest of the text is in answer.txt.", "notice")
            room = max(room - len(part.text), 0) if room else -1


class Keeper:
    """Turns what a sandbox gives into the parts of an event."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._kept: dict[str, ev.Media] = {}
        self.notices: dict[str, str] = {}  # by name, for what there was no room for

    def answer(self, rendering: Rendering, earlier: dict[str, ev.Media]) -> ev.Answer:
        parts = [part for view in rendering.parts for part in self.parts(view)]
        if len(parts) == 1 and isinstance(only := parts[0], Text) and only.format == "markdown":
            parts = [Text(only.text, "plain")] if prose.is_value(only.text) else parts
        whole = None
        if len(rendering.text) > TEXT_CHARS and rendering.parts:
            whole = self._files.keep("answer.txt", rendering.text.encode(errors="replace"))
            parts = [*_within_limit(parts), whole]
        told = len(self.notices)
        known = earlier | {part.name: part for part in parts if isinstance(part, ev.Media)}
        links = dict(self._links(parts, rendering.cwd, known))
        return ev.Answer(
            text=shorten(rendering.text, TEXT_CHARS),
            whole=whole,
            is_prose=rendering.is_prose,
            value=rendering.value,
            parts=(*parts, *(Text(notice, "notice") for notice in [*self.notices.values()][told:])),
            links=links,
        )

    def parts(self, view: View) -> list[ev.Part]:
        if isinstance(view, Table):
            return [replace(view, text="")]
        if isinstance(view, Text):
            return [replace(view, text=shorten(view.text, TEXT_CHARS).encode(errors="replace").decode())]
        try:
            return self._media(view)
        except NotKept as refusal:
            return [Text(str(refusal), "notice")]

    def _media(self, view: Content) -> list[ev.Part]:
        if view.data is not None:
            return [self._content(view)]
        try:
            kept = self._file(view.name)
        except ToolError:
            return [Text(f"{view.name} was removed before the step had ended.", "notice")]
        if not is_page(view.name) or kept.size > INLINED_BYTES:
            return [kept]
        page = with_pictures(view.name, self._files.media.find(kept.stored).read_bytes(), self._files.work)
        return [self._content(Content("html", view.name, page)), kept]

    def _content(self, content: Content) -> ev.Media:
        kept = self._keep(content.name[:500], content.data or b"")
        if content.kind in ("html", "plotly"):
            return kept.model_copy(update={"kind": content.kind, "text": shorten(content.text, TEXT_CHARS)})
        if content.arrow:
            return kept.model_copy(update={"arrow": self._files.keep("table.arrow", content.arrow)})
        return kept

    def _file(self, name: str) -> ev.Media:
        if name in self.notices:
            raise NotKept(self.notices[name])
        if name not in self._kept:
            with self._files.work.open(name) as file:
                self._kept[name] = self._keep(name, file)
        return self._kept[name]

    def _keep(self, name: str, content: bytes | BinaryIO) -> ev.Media:
        if self._files.has_room_for(content):
            return self._files.keep(name, content)
        self.notices[name] = (
            f"No copy of {name} is kept here: this conversation's copies would take over "
            f"{self._files.kept_mb:,} MB (STEPGLASS_DISK_MB). Files in the working folder are still there."
        )
        raise NotKept(self.notices[name])

    def _links(
        self, parts: list[ev.Part], cwd: str, known: dict[str, ev.Media]
    ) -> Iterator[tuple[str, ev.Media]]:
        folder = self._files.work.seen_from(cwd)
        texts = (part.text for part in parts if isinstance(part, Text) and part.format == "markdown")
        for target in dict.fromkeys(target for text in texts for target in prose.targets(text)):
            if REMOTE.match(target):
                continue
            if name := file_for(target, folder):
                with suppress(NotKept):
                    yield target, self._file(name)
            elif name := next((name for name in names_for(target) if name in known), None):
                yield target, known[name]
