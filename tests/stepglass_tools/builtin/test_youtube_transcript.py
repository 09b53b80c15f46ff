import json

import pytest

from stepglass_tools.base.errors import ToolError
from stepglass_tools.builtin.youtube_transcript import youtube_transcript

VIDEO = "abcDEF_12-x"
PLAYER = "/youtubei/v1/player"


def track(code, kind=""):
    url = f"https://www.youtube.com/api/timedtext?track={code}{kind}"
    return {"baseUrl": url, "name": {"runs": [{"text": code}]}, "languageCode": code, "kind": kind}


@pytest.fixture(autouse=True)
def youtube(tool_context, site):
    tool_context.options.youtube_url = site.url
    tracks = {"captionTracks": [track("en"), track("ja", "asr"), track("ja")]}
    site.pages = {
        "/watch": '<script>{"INNERTUBE_API_KEY": "k"}</script>',
        PLAYER: {
            "playabilityStatus": {"status": "OK"},
            "captions": {"playerCaptionsTracklistRenderer": tracks},
        },
        "/api/timedtext": lambda request: (
            f'<transcript><text start="0">{request.query["track"]}</text>'
            '<text start="1">お茶 &amp;amp;\ncake</text></transcript>'
        ),
    }


@pytest.mark.parametrize(
    "url",
    [
        VIDEO,
        f"https://www.youtube.com/watch?list=1&v={VIDEO}&t=5s",
        f"youtu.be/{VIDEO}?si=x",
        f"https://m.youtube.com/shorts/{VIDEO}",
    ],
)
def test_written_captions_in_the_spoken_language_come_first(site, url):
    assert youtube_transcript(url) == "ja\nお茶 & cake"
    assert json.loads(site.requests[1].body)["videoId"] == VIDEO


def test_another_language():
    assert youtube_transcript(VIDEO, "en-US").startswith("en\n")
    with pytest.raises(ToolError, match="in: en, ja"):
        youtube_transcript(VIDEO, "fr")


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        ({"status": "OK"}, "has no captions"),
        ({"status": "ERROR", "reason": "This video is unavailable"}, "does not exist"),
        (
            {"status": "LOGIN_REQUIRED", "reason": "Sign in to confirm you’re not a bot"},
            "blocks this machine",
        ),
    ],
)
def test_failures(site, status, cause):
    site.pages[PLAYER] = {"playabilityStatus": status}
    with pytest.raises(ToolError, match=cause):
        youtube_transcript(VIDEO)


def test_a_channel_is_no_video():
    with pytest.raises(ToolError, match="names no YouTube video"):
        youtube_transcript("https://www.youtube.com/@somebody")
