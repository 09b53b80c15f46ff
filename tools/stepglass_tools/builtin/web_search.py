import html
import re

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.hit import Hit

HITS = 8
PAUSES = (0.0, 1.0, 3.0)


def web_search(query: str) -> list[Hit]:
    """Searches the web. Each hit has title, url and snippet."""
    from stepglass_tools.base.cache import remembered

    if not isinstance(query, str) or not query.strip():
        raise ToolError(
            "web_search needs one query, as text. For several, use parallel(web_search, queries)."
        )
    query = " ".join(query.split())
    search = _brave if current().options.brave_api_key else _keyless
    return remembered(("search", query), lambda: search(query))


def _keyless(query: str) -> list[Hit]:
    """One engine at a time: given several, ddgs waits for the slowest."""
    from ddgs import DDGS
    from ddgs.engines import ENGINES
    from ddgs.exceptions import DDGSException

    context = current()
    engines = context.options.search_engines.replace(",", " ").split()
    if not engines or not set(engines) <= set(ENGINES["text"]):
        raise ToolError(f"STEPGLASS_SEARCH_ENGINES must name some of: {', '.join(ENGINES['text'])}.")
    causes = []
    for pause in PAUSES:
        if pause:
            context.progress(f"No results yet: trying again in {pause:.0f} s")
        context.stop.sleep(pause)
        for engine in engines:
            context.stop.check()
            try:
                rows = DDGS().text(query, backend=engine, max_results=HITS)
            except DDGSException as error:
                causes.append(str(error))
                continue
            hits = [Hit(title=row["title"], url=row["href"], snippet=row["body"]) for row in rows]
            if hits := [hit for hit in hits if hit.url.startswith("http")]:
                return hits
            causes.append("No results")
    if not any(cause.startswith("No results") for cause in causes):
        raise ToolError(f"No search engine could be reached: {causes[0][:200]}. Use another source.")
    # ddgs reports a throttled search as an empty one.
    raise ToolError(f"No results for {query[:200]!r}, or searches are throttled. Try fewer or other words.")


def _brave(query: str) -> list[Hit]:
    from stepglass_tools.net.fetch import BadStatus, fetch

    options = current().options
    assert options.brave_api_key
    if len(query) > 400 or len(query.split()) > 50:
        raise ToolError("Brave takes at most 400 characters and 50 words. Shorten the query.")
    try:
        reply = fetch(
            options.brave_url,
            service=options.brave_url,
            params={"q": query, "count": HITS, "result_filter": "web"},
            headers={
                "accept": "application/json",
                "x-subscription-token": options.brave_api_key.get_secret_value(),
            },
            follow_redirects=False,  # The key would go along.
        ).json()
    except BadStatus as error:
        if error.status in (401, 402, 403, 422):
            raise ToolError(
                f"Brave refused the search ({error.status}). The owner should check STEPGLASS_BRAVE_API_KEY."
            ) from None
        raise
    rows = (reply.get("web") or {}).get("results")
    if not rows:
        raise ToolError(f"No results for {query!r}. Try fewer or other words.")
    return [
        Hit(title=_text(row["title"]), url=row["url"], snippet=_text(row.get("description"))) for row in rows
    ]


def _text(marked: str | None) -> str:
    return html.unescape(re.sub(r"</?strong>", "", marked or ""))
