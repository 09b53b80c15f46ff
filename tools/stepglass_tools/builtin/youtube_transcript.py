import re

from stepglass_tools.base.errors import ToolError

VIDEO = re.compile(r"(?:^|[?&]v=|youtu\.be/|/(?:shorts|embed|live|v)/)([A-Za-z0-9_-]{11})(?:$|[?&#/])")


def youtube_transcript(url: str, language: str | None = None) -> str:
    """A YouTube video's captions."""
    from stepglass_tools.base.cache import remembered
    from stepglass_tools.net.youtube import captions

    if not (video := VIDEO.search(str(url).strip())):
        raise ToolError(f"{str(url)[:200]!r} names no YouTube video. Give the address of one video.")
    return remembered(("youtube", video[1], language), lambda: captions(video[1], language))
