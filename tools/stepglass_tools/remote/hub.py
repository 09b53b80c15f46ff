"""From what a person pastes to a Gradio app's address, and who may see a Hub token."""

import os
import re
import sys
from collections.abc import Callable
from urllib.parse import urlsplit

import httpx

from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.schema import identifier
from stepglass_tools.net.fetch import explained
from stepglass_tools.net.network import public_client

SPACE_ID = r"[A-Za-z0-9][\w-]*/\w[\w.-]*"
HUB_PAGE = re.compile(rf"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/spaces/({SPACE_ID})(?:[/?#].*)?")
BROKEN = {
    "PAUSED": "is paused",
    "RUNTIME_ERROR": "has crashed",
    "BUILD_ERROR": "failed to build",
    "CONFIG_ERROR": "has a broken configuration",
    "NO_APP_FILE": "has no app",
    "DELETING": "is being deleted",
}
NOT_READY = {
    "SLEEPING": "was asleep and has been asked to wake",
    "BUILDING": "is still being built",
    "APP_STARTING": "is starting",
    "STOPPED": "is stopped",
}


def space_id(address: str) -> str | None:
    address = address.strip().rstrip("/")
    if page := HUB_PAGE.fullmatch(address):
        return page[1]
    return address if re.fullmatch(SPACE_ID, address) and not address.startswith("localhost/") else None


def app_url(address: str) -> str:
    address = re.split(r"[?#]", address.strip())[0]
    if "://" not in address:
        address = ("http://" if re.match(r"[^/]+:\d+(/|$)|localhost", address) else "https://") + address
    return address.rstrip("/") + "/"


def name_for(address: str) -> str:
    """A Python name to suggest for the app."""
    try:
        url = urlsplit(app_url(address))
    except ValueError:
        return "space"
    host = (url.hostname or "").removeprefix("www.").partition(".")[0]
    word = (space_id(address) or url.path).rstrip("/").rpartition("/")[2] or host
    return identifier(word.lower()) if re.search(r"[^\W\d]", word) and word != "localhost" else "space"


def look_up(space: str, label: str, token: str | None) -> tuple[str, str]:
    """The Space's address, and why it may not answer yet."""
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    # httpx drops this header at a redirect to another host.
    headers = {"authorization": f"Bearer {token}"} if token else {}
    with explained("the Hugging Face Hub"), public_client(httpx.URL(hub).netloc.decode()) as client:
        reply = client.get(f"{hub}/api/spaces/{space}", headers=headers)
    if reply.status_code in (401, 403, 404):
        mend = "that the token may read it" if token else "note that no token was given for it"
        raise ToolError(f"{label} ({space}) does not exist or is private. Check the name, and {mend}.")
    if not reply.is_success:
        raise ToolError(f"The Hub answered {reply.status_code} when asked for {space}. Try again later.")
    facts = reply.json()
    stage = (facts.get("runtime") or {}).get("stage", "")
    if stage in BROKEN:
        raise ToolError(f"{label} ({space}) {BROKEN[stage]}. Only its owner can mend that: use another.")
    if not facts.get("host") or facts.get("sdk") == "static":
        raise ToolError(f"{label} ({space}) is not a Gradio app. Use another.")
    return app_url(facts["host"]), NOT_READY.get(stage, "")


def is_hosted(url: httpx.URL) -> bool:
    return url.scheme == "https" and url.port is None and url.host.endswith(".hf.space")


def signing(token: str | None, host: str) -> Callable[[httpx.Request], None]:
    """A request hook, so that it decides again at each redirect. Only the Space's own host is signed for.

    Hugging Face takes X-HF-Authorization off before the app sees it. X-IP-Token comes with the
    visitor's own request, and makes ZeroGPU count the call against their quota.
    """
    gradio = sys.modules.get("gradio.context")
    visit = gradio.LocalContext.request.get(None) if gradio else None
    keys = {
        "x-hf-authorization": token and f"Bearer {token}",
        "x-ip-token": getattr(visit, "headers", {}).get("x-ip-token"),
    }

    def sign(request: httpx.Request) -> None:
        for header, value in keys.items():
            request.headers.pop(header, None)
            if value and is_hosted(request.url) and request.url.host == host:
                request.headers[header] = value

    return sign
