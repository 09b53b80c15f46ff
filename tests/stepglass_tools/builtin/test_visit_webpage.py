from dataclasses import replace

import pytest

from stepglass_tools.base.context import using
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.folder import WorkFolder
from stepglass_tools.builtin.visit_webpage import visit_webpage
from tests.stepglass_tools.website import Reply

PAGE = """<html lang="en"><title>Lines</title><body><nav>Menu</nav>
<main><p>Trains run <a href="daily">daily</a>.</p>
<table><tr><th>Line<th>km<tr><td>Tokaido<td>1,515<tr><td>Sanyo<td>553</table></main></html>"""


def test_a_page_arrives_with_tables_and_links_from_where_it_really_is(tool_context, site):
    site.pages = {"/old": Reply(status=301, headers={"location": "/new/"}), "/new/": PAGE}
    page = visit_webpage(f" {site.url}/old#top ")
    assert page.title == "Lines"
    assert page.tables[0]["km"].tolist() == [1515, 553]
    assert page.links["daily"] == f"{site.url}/new/daily"
    assert site.requests[0].headers["user-agent"].startswith("Stepglass/")


def test_a_download_is_read_by_its_given_name(tool_context, site):
    disposition = {"content-disposition": 'attachment; filename="../sales.csv"'}
    site.pages["/get"] = Reply(b"item;sold\ntea;3\ncake;4\n", headers=disposition)
    assert visit_webpage(site.url + "/get").tables[0]["sold"].sum() == 7
    assert tool_context.folder.names() == ["sales.csv"]


def test_a_picture_is_saved_for_the_code(tool_context, site):
    site.pages["/photo"] = Reply(b"pixels", headers={"content-type": "image/png"})
    assert "'photo.png'" in visit_webpage(site.url + "/photo").text
    assert tool_context.folder.find("photo.png").read_bytes() == b"pixels"


def test_a_conversation_fetches_once_and_gets_copies(tool_context, site, tmp_path):
    site.pages["/"] = PAGE
    visit_webpage(site.url).tables.clear()
    assert visit_webpage(site.url).tables[0]["km"].sum() == 2068
    assert len(site.requests) == 1
    with using(replace(tool_context, folder=WorkFolder(tmp_path))):
        visit_webpage(site.url)
    assert len(site.requests) == 2


def test_a_failure_is_not_remembered(tool_context, site):
    with pytest.raises(ToolError, match="404"):
        visit_webpage(site.url)
    site.pages["/"] = PAGE
    assert visit_webpage(site.url).title == "Lines"


def test_loopback_is_refused_by_default(tool_context, site):
    tool_context.options.allow_hosts = ""
    with pytest.raises(ToolError, match="not a public address"):
        visit_webpage(site.url)
    assert site.connections == 0


@pytest.mark.parametrize("url", ["", None, "file:///notes.txt", "http://", "http://[oops", "http://a:b/"])
def test_what_is_no_address(tool_context, url):
    with pytest.raises(ToolError, match="address"):
        visit_webpage(url)
