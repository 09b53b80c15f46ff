"""youtube-transcript-api, with its requests sent through our own capped and guarded fetch."""

import io
from typing import Any
from xml.etree.ElementTree import ParseError

import requests
import youtube_transcript_api as library

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.net.fetch import fetch

BLOCKED = "YouTube blocks this machine, as it does most cloud hosts"
CAUSES = {
    library.TranscriptsDisabled: "it has no captions",
    library.VideoUnavailable: "it does not exist or was removed",
    library.AgeRestricted: "it is age-restricted",
    library.VideoUnplayable: "it is private or cannot be played here",
    library.RequestBlocked: BLOCKED,
    library.IpBlocked: BLOCKED,
    library.PoTokenRequired: BLOCKED,
}


def captions(video: str, language: str | None) -> str:
    session = requests.Session()
    session.adapters.clear()
    session.mount("", _Guarded())
    try:
        tracks = list(library.YouTubeTranscriptApi(http_client=session).list(video))
        # The automatic track tells which language is spoken. Tracks that people wrote come first.
        spoken = [track.language_code for track in tracks if track.is_generated]
        for wanted in [str(language)] if language else [*spoken, "en", *(t.language_code for t in tracks)]:
            for track in tracks:
                if track.language_code.partition("-")[0] == wanted.lower().partition("-")[0] and (
                    text := "\n".join(" ".join(line.text.split()) for line in track.fetch()).strip()
                ):
                    return text
        cause = f"its captions are empty or in: {', '.join(track.language_code for track in tracks)}"
    except (library.YouTubeTranscriptApiException, ParseError, KeyError, ValueError) as error:
        cause = CAUSES.get(type(error), "YouTube's reply could not be read")
    raise ToolError(f"No transcript for the video {video}: {cause}. Search the web for what it says.")


class _Guarded(requests.adapters.BaseAdapter):
    """Sends a session's requests through our fetch."""

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        site = current().options.youtube_url.rstrip("/")
        url = str(request.url).replace("https://www.youtube.com", site, 1)
        headers = {name: value for name, value in request.headers.items() if name != "Accept-Encoding"}
        reply = fetch(url, method=str(request.method), service=site, headers=headers, content=request.body)
        response = requests.Response()
        response.status_code, response.encoding, response.raw = 200, "utf-8", io.BytesIO(reply.content)
        return response

    def close(self) -> None:
        pass
