"""One request, capped in size and time, whose failures say what to do next."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from typing import Any

import httpx

from stepglass_tools.base.cache import remembered
from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.net.network import public_client, within
from stepglass_tools.net.retry import retry_after

PAUSES = (1.0, 3.0)  # before each further try, where the server names no time
LONGEST_PAUSE = 20
LARGEST_FILE = 200_000_000
ADVICE = {
    401: "It needs a login or a key. Use another source.",
    403: "It refuses this program. Use another source.",
    404: "Check the address, or search for the page.",
    429: "It limits requests. Use another source, or try again later.",
}


class BadStatus(ToolError):
    def __init__(self, url: str, status: int) -> None:
        advice = ADVICE.get(status, "Use another source, or try again later.")
        super().__init__(f"{url[:200]} answered {status} {httpx.codes.get_reason_phrase(status)}. {advice}")
        self.status = status


@dataclass(frozen=True)
class Fetched:
    content: bytes
    url: str  # after redirects
    name: str
    media_type: str

    def json(self) -> Any:
        try:
            return json.loads(self.content)
        except ValueError:
            raise ToolError(
                f"{httpx.URL(self.url).host} did not answer with JSON. Try again later."
            ) from None


def contact() -> str:
    """Whom sites can reach about our requests. Wikimedia knows one by its form: an e-mail or a full URL."""
    given = current().options.contact.strip() or os.environ.get("SPACE_HOST", "").partition(",")[0]
    return f"https://{given}" if re.fullmatch(r"[\w-]+(\.[\w-]+)+(/\S*)?", given) else given


def fetch(
    url: str, *, method: str = "GET", service: str = "", longest_pause: float = LONGEST_PAUSE, **request: Any
) -> Fetched:
    """`service` is an address from the owner's settings: its host may be a private one."""
    context = current()
    options = context.options
    about = "; ".join(filter(None, ["a code agent", contact()]))
    agent = {"user-agent": f"Stepglass/0.1 ({about}) httpx/{httpx.__version__}"}
    allowed = f"{options.allow_hosts},{httpx.URL(service).netloc.decode()}"
    with explained(url), public_client(allowed, headers=agent) as client:
        for usual in (*PAUSES, None):
            with (
                within(options.fetch_seconds, context.stop),
                client.stream(method, url, **request) as response,
            ):
                if response.is_success:
                    content = read_capped(response, options.fetch_mb)
                    kind = response.headers.get("content-type", "")
                    return Fetched(content, str(response.url), _name(response), kind)
            if usual is None or response.status_code not in (429, 502, 503, 504):
                break
            pause = usual if (asked := retry_after(response.headers)) is None else asked
            if pause > longest_pause:
                break
            context.progress(f"{response.url.host} is busy: trying again in {pause:.0f} s")
            context.stop.sleep(pause)
    raise BadStatus(url, response.status_code)


def bytes_of(source: object) -> bytes:
    """The content of a file in the working folder, or of a URL."""
    if not isinstance(source, str | os.PathLike):
        raise ToolError(f"Give a file's name or a URL, not {type(source).__name__}.")
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        return remembered(("bytes", source), lambda: fetch(source).content)
    with current().folder.open(source) as file:
        if os.fstat(file.fileno()).st_size > LARGEST_FILE:
            raise ToolError(f"{source} is over {LARGEST_FILE / 1e6:g} MB. Use a smaller file.")
        return file.read()


def read_capped(response: httpx.Response, megabytes: float) -> bytes:
    most = megabytes * 1e6
    too_large = ToolError(
        f"The reply of {response.url.host} is over {megabytes:g} MB (STEPGLASS_FETCH_MB). "
        "Look for a smaller file."
    )
    if int(response.headers.get("content-length", 0)) > most:
        raise too_large
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > most:
            raise too_large
    return bytes(content)


@contextmanager
def explained(place: str) -> Iterator[None]:
    """Turns the failures of httpx into ToolError."""
    place = place[:200]
    try:
        yield
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError) as error:
        raise ToolError(f"{place} is not, or does not lead to, an http(s) address: {error}") from error
    except httpx.TimeoutException as error:
        raise ToolError(f"{place} took too long. Try again later, or use another source.") from error
    except httpx.TooManyRedirects as error:
        raise ToolError(f"{place} redirects without end. Use another source.") from error
    except httpx.LocalProtocolError:
        # Its text would quote the header, which may be a key.
        raise ToolError(f"A key or header for {place} has a line break or a stray space.") from None
    except httpx.HTTPError as error:
        raise ToolError(f"Could not reach {place}: {error}. Check the address, or try later.") from error


def _name(response: httpx.Response) -> str:
    header = Message()
    header["content-disposition"] = response.headers.get("content-disposition", "")
    return header.get_filename() or response.url.path.rpartition("/")[2] or "page"
