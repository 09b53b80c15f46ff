import pytest
from ddgs.engines.duckduckgo import Duckduckgo
from pydantic import SecretStr

import stepglass_tools.builtin.web_search
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.options import ToolOptions
from stepglass_tools.builtin.web_search import web_search
from tests.stepglass_tools.website import Reply

RESULTS = """<div class="result__body"><h2>東京から大阪</h2>
<a href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fexample.org%2Froute&rut=1">約<b>500</b> km</a></div>"""


@pytest.fixture
def engine(tool_context, site, monkeypatch):
    """The real ddgs, with DuckDuckGo's address on loopback."""
    monkeypatch.setattr(Duckduckgo, "search_url", site.url + "/html/")
    monkeypatch.setattr(stepglass_tools.builtin.web_search, "PAUSES", (0, 0.01, 0.01))
    monkeypatch.delenv("DDGS_PROXY", raising=False)
    tool_context.options.search_engines = "duckduckgo"
    return site


@pytest.fixture
def brave(tool_context, site):
    tool_context.options.brave_api_key, tool_context.options.brave_url = SecretStr("the-key"), site.url
    tool_context.options.allow_hosts = ""
    return site


def test_hits_after_a_throttled_reply_and_then_from_the_cache(engine):
    replies = [Reply(status=202), RESULTS]
    engine.pages["/html/"] = lambda request: replies.pop(0)
    (hit,) = web_search("東京 大阪 距離")
    assert (hit.title, hit.url, hit["snippet"]) == ("東京から大阪", "https://example.org/route", "約500 km")
    assert web_search("東京  大阪 距離") == [hit]
    assert [request.query["q"] for request in engine.requests] == ["東京 大阪 距離"] * 2


def test_no_results_is_an_error(engine):
    engine.pages["/html/"] = "<p>Nothing</p>"
    with pytest.raises(ToolError, match="No results for 'xq'"):
        web_search("xq")


def test_the_default_engines_exist_and_others_are_refused(engine, tool_context):
    from ddgs.engines import ENGINES

    assert set(ToolOptions().search_engines.split(",")) <= set(ENGINES["text"])
    tool_context.options.search_engines = "altavista"
    with pytest.raises(ToolError, match="STEPGLASS_SEARCH_ENGINES"):
        web_search("trains")


def test_brave(brave):
    row = {
        "title": "Tea &amp; cake",
        "url": "https://example.org",
        "description": "<strong>Tea</strong> &lt; 3",
    }
    brave.pages["/"] = {"web": {"results": [row]}}
    assert web_search("tea") == [{"title": "Tea & cake", "url": "https://example.org", "snippet": "Tea < 3"}]
    assert brave.requests[0].headers["x-subscription-token"] == "the-key"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply({}, 422), "STEPGLASS_BRAVE_API_KEY"),
        ({"type": "search"}, "No results"),
        ("<p>Oops</p>", "JSON"),
        (Reply(status=302, headers={"location": "/elsewhere"}), "302"),
    ],
)
def test_brave_fails_without_giving_the_key_away(brave, reply, cause):
    brave.pages["/"] = reply
    with pytest.raises(ToolError, match=cause) as error:
        web_search("tea")
    assert "the-key" not in str(error.value)
    assert len(brave.requests) == 1
