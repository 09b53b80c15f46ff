import pytest
from playwright.sync_api import expect, sync_playwright

from tests.scripted import Scripted
from tests.serving import Server, launch_browser, visit

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture(scope="module")
def server(request, tmp_path_factory):
    """One server for a module, with the module's SETTINGS."""
    settings = getattr(request.module, "SETTINGS", {})
    with Scripted() as model, Server(model, tmp_path_factory.mktemp("server"), **settings) as server:
        yield server


@pytest.fixture
def script(server):
    server.model.replies, server.model.respond = [], None
    server.model.requests.clear()
    return server.model


@pytest.fixture
def page(browser, server):
    page, errors = visit(browser, server.url), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    for context in browser.contexts:
        context.close()
    assert not errors
