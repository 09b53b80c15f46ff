"""The pictures that a model is shown: the user's attachments, and what its own code has just drawn."""

from collections.abc import Sequence
from contextlib import suppress

from stepglass.core import events as ev
from stepglass.loop.span import Span
from stepglass_tools.base.errors import ToolError

FIGURE_SIDE = 1024  # pixels: tick labels can still be read, at about 1,000 tokens


class Pictures:
    """Gives none to a model that cannot see."""

    def __init__(self, span: Span) -> None:
        self._span = span
        self._scaled: dict[str, bytes] = {}

    def attached(self, files: Sequence[ev.Attachment]) -> tuple[bytes, ...]:
        return tuple(self._read(f.picture) for f in files if f.picture and self._span.model.sees_pictures)

    def drawn(self, figures: Sequence[ev.Media]) -> tuple[bytes, ...]:
        if not figures or not self._span.model.sees_pictures:
            return ()
        return tuple(filter(None, map(self._scale, figures)))

    def _read(self, picture: ev.Media) -> bytes:
        return self._span.run.files.media.find(picture.stored).read_bytes()

    def _scale(self, figure: ev.Media) -> bytes:
        from stepglass_tools.media.pictures import for_model

        if figure.stored not in self._scaled:
            scaled = b""
            with suppress(ToolError):  # an SVG, or a file that only has a picture's name
                isolate = self._span.run.sandboxes.isolate
                scaled = isolate(for_model, self._read(figure), FIGURE_SIDE, stop=self._span.stop)
            self._scaled[figure.stored] = scaled
        return self._scaled[figure.stored]
