"""What axe-core finds in the page, and a shared link behind a password."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.scripted import code
from tests.serving import Server, press, send, visit

pytestmark = pytest.mark.slow


def serious(page):
    page.wait_for_function("document.getAnimations().every((one) => one.playState !== 'running')")
    found = Axe().run(page).response["violations"]
    return [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious(page, browser, server, script, scheme):
    page = visit(browser, server.url, color_scheme=scheme, viewport={"width": 1400, "height": 1800})
    assert not serious(page)
    script.say(
        code("import pandas as pd  # a comment\nfor n in range(50): print(f'\\x1b[3{n % 8}mrow')\nmissing"),
        code("final_answer(['**Done.**', pd.DataFrame({'n': range(300)})])"),
    )
    send(page, "Go.")
    expect(page.locator(".sg-answer")).to_be_visible()
    expect(page.get_by_role("img", name="Running")).to_be_hidden()
    assert not serious(page)
    for opener, content in (
        ("Open table", "#viewer td"),
        ("Share", "#sharing form"),
        ("Other model", "#model-title"),
    ):
        press(page, opener)
        page.locator(content).first.wait_for()
        assert not serious(page)
        page.keyboard.press("Escape")
    for tab in ("Settings", "Spaces", "Evaluate"):
        page.get_by_role("tab", name=tab).click()
        assert not serious(page)
    script.respond = lambda _: code("final_answer(1)")
    page.locator("#evaluate").get_by_text("Limits and files").click()
    page.locator("#evaluate [name=level]").select_option("3")
    press(page, "Start a run")
    page.get_by_text("Change this run's limits").click(timeout=90_000)
    assert not serious(page)


def test_a_shared_link_asks_for_the_apps_password(browser, model, tmp_path):
    def logged_in(address):
        page = browser.new_context().new_page()
        page.context.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        page.goto(address)
        page.locator("input[type=text]").fill("any")
        page.locator("input[type=password]").fill("sesame")
        page.get_by_role("button", name="Login").click()
        return page

    model.say(code("final_answer('the result')"))
    with Server(model, tmp_path, password="sesame") as server:
        page = logged_in(server.url)
        page.locator("#header .sg-chip").first.wait_for()
        send(page, "Go.")
        expect(page.locator(".sg-answer")).to_be_visible()
        press(page, "Share")
        expect(page.locator("#sharing")).to_contain_text("this app's password")
        press(page, "Create link")
        link = page.locator("#sharing li input").input_value()
        direct = link.replace("?shared=", "stepglass/shared/")
        assert browser.new_context().request.get(direct).status == 401
        expect(logged_in(link).locator("[data-standalone] .sg-answer")).to_contain_text("the result")
        for context in browser.contexts:
            context.close()
