import html
import re
import threading
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

from stepglass_tools.base.context import current
from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.reading import read_download

ARTICLE_URL = re.compile(r"https?://([a-z-]+)(?:\.m)?\.wikipedia\.org/wiki/([^?#]+).*")
LONGEST_PAUSE = 65  # seconds; its limits are by the minute

_at_once = threading.Semaphore(3)  # Wikimedia's rule


def wikipedia(title: str, language: str = "en", as_of: str | None = None) -> Document:
    """Reads the article with this title, or the best match. as_of: a date such as "2022-12-31"."""
    from stepglass_tools.base.cache import remembered

    if not isinstance(title, str) or not title.strip():
        raise ToolError("wikipedia needs a title or search words, as text.")
    title = title.strip()
    if url := ARTICLE_URL.fullmatch(title):
        language, title = url[1], unquote(url[2])
    site = current().options.wikipedia_url.replace("{language}", code := _code(language)).rstrip("/")
    moment = _moment(as_of) if as_of else None
    return remembered(("wikipedia", site, code, title, moment), lambda: _article(site, code, title, moment))


def _article(site: str, language: str, title: str, moment: str | None) -> Document:
    page, note = _page(site, title, moment), ""
    if page is None:
        found = _get(site, "/w/rest.php/v1/search/page", q=title, limit=5).get("pages", [])
        titles = [hit["title"] for hit in found]
        if not titles or (page := _page(site, titles[0], moment)) is None:
            raise ToolError(
                f"Wikipedia ({language}) has nothing on {title[:200]!r}. Try other words or another language."
            )
        if titles[0].casefold() != title.replace("_", " ").casefold():
            others = f" Other matches: {'; '.join(titles[1:])}." if titles[1:] else ""
            note = f"No article is named {title!r}; this is the best match.{others}\n"
    if moment:
        note += f"The revision of {page['timestamp']}.\n"
    # The language tells the table reader how numbers are written.
    head = f'<!doctype html><html lang="{language}"><head><title>{html.escape(page["title"])}</title></head>'
    content = f"{head}<body><main>{page['text']}</main></body></html>".encode()
    document = read_download(
        content, "article.html", "text/html; charset=utf-8", f"{site}/wiki/{quote(page['title'])}"
    )
    document.title, document.text = page["title"], note + document.text
    return document


def _page(site: str, title: str, moment: str | None) -> dict[str, Any] | None:
    """The article's `title` and HTML `text`, or None if there is none of that title."""
    if re.search(r"[|<>\[\]{}]", title) or len(title.encode()) > 255:
        return None
    shape = {"action": "parse", "prop": "text", "disableeditsection": 1, "disabletoc": 1}
    if not moment:
        return _act(site, **shape, page=title, redirects=1).get("parse")
    history = {
        "prop": "revisions",
        "rvprop": "ids|timestamp",
        "rvstart": moment,
        "rvdir": "older",
        "rvlimit": 1,
    }
    pages = _act(site, action="query", titles=title, redirects=1, **history).get("query", {}).get("pages")
    if not pages or pages[0].get("missing") or pages[0].get("invalid"):
        return None
    if not pages[0].get("revisions"):
        raise ToolError(
            f"The article {pages[0]['title']!r} did not exist yet on {moment[:10]}. Try a later date."
        )
    revision = pages[0]["revisions"][0]
    return _act(site, **shape, oldid=revision["revid"])["parse"] | {"timestamp": revision["timestamp"]}


def _act(site: str, **query: Any) -> dict[str, Any]:
    reply = _get(site, "/w/api.php", format="json", formatversion=2, **query)
    # The action API's errors come with status 200.
    if (error := reply.get("error")) and error.get("code") not in ("missingtitle", "invalidtitle"):
        raise ToolError(f"Wikipedia refused: {error.get('info')} Try again later, or use another source.")
    return reply


def _get(site: str, path: str, **query: Any) -> dict[str, Any]:
    from stepglass_tools.base.locks import holding
    from stepglass_tools.net.fetch import BadStatus, contact, fetch

    try:
        with holding(_at_once):
            return fetch(site + path, service=site, longest_pause=LONGEST_PAUSE, params=query).json()
    except BadStatus as error:
        if error.status not in (403, 429) or contact():
            raise
        raise ToolError(
            f"Wikipedia refused ({error.status}): it allows about 10 requests a minute to a program that "
            "names no contact. Tell the user to set STEPGLASS_CONTACT to their e-mail address or web page."
        ) from None


def _code(language: object) -> str:
    code = str(language or "en").strip().lower().replace("_", "-")
    if not re.fullmatch(r"simple|[a-z]{2,3}(-[a-z]{2,9}){0,2}", code):
        raise ToolError(f"{str(language)[:40]!r} is no language code. Use one such as 'en', 'de' or 'ja'.")
    return re.sub(r"^([a-z]{2})-[a-z]{2}$", r"\1", code)  # pt-br is read on pt


def _moment(as_of: object) -> str:
    """A year, a month or a day stands for its end."""
    from dateutil.parser import parse

    text = re.sub(r"[年月]", "-", str(as_of)).strip(" 日-")
    end = datetime(1, 12, 31, 23, 59, 59)
    try:
        orders = [False] if text[:4].isdigit() else [False, True]
        (moment,) = {parse(text, default=end, dayfirst=dayfirst) for dayfirst in orders}
        if moment.year < 1900:
            raise ValueError
    except (ValueError, OverflowError):
        raise ToolError(
            f"as_of={text[:40]!r} is not one clear date. Write it as '2022-12-31' or '2022'."
        ) from None
    return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%dT%H:%M:%SZ}"
