import datetime

import pytest

from stepglass_tools.base.errors import ToolError
from stepglass_tools.builtin.wikipedia import _moment, wikipedia
from tests.stepglass_tools.website import Reply

TABLE = "<table><tr><th>Ort<th>Fläche<tr><td>Nord<td>35.748<tr><td>Süd<td>1.209,5</table>"
REVISIONS = [
    (2, "2024-03-01T10:00:00Z", "<p>Heute 5 Linien.</p>"),
    (1, "2019-05-02T10:00:00Z", "<p>3 Linien.</p>"),
]


def action(request):
    query = request.query
    assert (query["format"], query["formatversion"]) == ("json", "2")
    title = query.get("page") or query.get("titles")
    known = title == "Bahn" or (title == "Eisenbahn" and "redirects" in query)
    if title == "Busy":
        return {"error": {"code": "ratelimited", "info": "Slow down."}}
    if query["action"] == "query":
        assert query["rvdir"] == "older"
        older = [{"revid": number, "timestamp": at} for number, at, _ in REVISIONS if at <= query["rvstart"]]
        page = {"title": "Bahn"} | ({"revisions": older[:1]} if older else {})
        return {"query": {"pages": [page if known else {"title": title, "missing": True}]}}
    if not known and "oldid" not in query:
        return {"error": {"code": "missingtitle", "info": "No such page."}}
    text = next(text for number, _, text in REVISIONS if str(number) == query.get("oldid", "2"))
    return {"parse": {"title": "Bahn", "text": f'<div class="mw-parser-output">{text}{TABLE}</div>'}}


@pytest.fixture(autouse=True)
def wiki(tool_context, site):
    tool_context.options.wikipedia_url = site.url + "/{language}"
    tool_context.options.allow_hosts, tool_context.options.contact = "", "me@example.org"
    site.pages["/de/w/api.php"] = action
    site.pages["/de/w/rest.php/v1/search/page"] = lambda request: {
        "pages": [{"title": "Bahn"}, {"title": "Tram"}] if "Zug" in request.query["q"] else []
    }


@pytest.mark.parametrize(
    "call", [("Bahn", "de"), ("Eisenbahn", "de-DE"), ("https://de.m.wikipedia.org/wiki/Bahn#Netz",)]
)
def test_an_article_takes_one_request_and_has_its_language_s_numbers(site, call):
    page = wikipedia(*call)
    assert page.title == "Bahn"
    assert "5 Linien" in page.text
    assert page.tables[0]["Fläche"].tolist() == [35748, 1209.5]
    (request,) = site.requests
    assert "me@example.org" in request.headers["user-agent"]


@pytest.mark.parametrize("as_of", [None, "2025"])
def test_a_best_match_says_that_it_is_one(as_of):
    page = wikipedia("Zug fahren", "de", as_of)
    assert page.text.startswith(
        "No article is named 'Zug fahren'; this is the best match. Other matches: Tram."
    )


def test_the_page_as_of_a_date():
    page = wikipedia("Eisenbahn", "de", as_of="2022")
    assert "3 Linien" in page.text
    assert "2019-05-02" in page.text


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (2022, "2022-12-31T23:59:59Z"),
        ("2020-02", "2020-02-29T23:59:59Z"),
        ("June 2022", "2022-06-30T23:59:59Z"),
        ("2022/03/04", "2022-03-04T23:59:59Z"),
        ("2022年3月4日", "2022-03-04T23:59:59Z"),
        ("31.12.2021", "2021-12-31T23:59:59Z"),
        ("March 4, 2022", "2022-03-04T23:59:59Z"),
        (datetime.date(2022, 3, 4), "2022-03-04T23:59:59Z"),
        ("2022-03-04T09:00:00+09:00", "2022-03-04T00:00:00Z"),
    ],
)
def test_dates(written, meant):
    assert _moment(written) == meant


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("Qwxz", "de"), "has nothing on"),
        (("Busy", "de"), "Slow down"),
        (("Bahn", "de", "2010-01-01"), "did not exist yet"),
        (("Bahn", "de", "03/04/2022"), "not one clear date"),
        (("Bahn", "de", "June"), "not one clear date"),
        (("Bahn", "de/../x"), "no language code"),
        ((" ",), "needs a title"),
    ],
)
def test_failures(call, cause):
    with pytest.raises(ToolError, match=cause):
        wikipedia(*call)


def test_a_wait_for_the_next_minute_is_sat_out(site, tool_context, monkeypatch):
    waits = []
    monkeypatch.setattr(tool_context.stop, "sleep", waits.append)
    busy = Reply("Too many requests", 429, {"retry-after": "39"})
    site.pages["/de/w/api.php"] = lambda request: action(request) if any(waits) else busy
    assert wikipedia("Bahn", "de").title == "Bahn" and sum(waits) == 39


def test_a_contact_is_asked_for_where_there_is_none_and_a_space_gives_its_own(
    site, tool_context, monkeypatch
):
    tool_context.options.contact = ""
    site.pages["/de/w/api.php"] = Reply("Too many requests", 429, {"retry-after": "900"})
    with pytest.raises(ToolError, match="set STEPGLASS_CONTACT"):
        wikipedia("Bahn", "de")
    monkeypatch.setenv("SPACE_HOST", "owner-agent.hf.space")
    with pytest.raises(ToolError, match="try again later"):
        wikipedia("Bahn", "de")
    assert "; https://owner-agent.hf.space)" in site.requests[-1].headers["user-agent"]
