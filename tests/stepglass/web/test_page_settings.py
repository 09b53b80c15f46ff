"""Team, model, approval, keys and Spaces in a real browser: the page shows what the server holds."""

import pytest
from playwright.sync_api import expect

from tests.scripted import Scripted, code
from tests.serving import free_port, press, send, with_latency
from tests.stepglass.web.test_chat import HOLD, release
from tests.stepglass.web.test_workbench import choose
from tests.stepglass_tools.remote.apps import running
from tests.stepglass_tools.website import Site

pytestmark = pytest.mark.slow
SETTINGS = {"allow_hosts": "127.0.0.1", "models": "openai/second"}


def use_key(page, key, endpoint=None):
    page.get_by_role("tab", name="Settings").click()
    page.get_by_label("API key").fill(key)
    if endpoint is not None:
        page.get_by_label("Endpoint").fill(endpoint)
    press(page, "Use key")
    expect(page.locator("#key [aria-busy]")).to_have_count(0)


def test_a_key_outlasts_a_second_press_and_its_endpoint_a_reload(page, script):
    with Scripted(respond=lambda _: code("final_answer('theirs')")) as theirs:
        use_key(page, "first-key", theirs.url)
        use_key(page, "")
        send(page, "One.")
        expect(page.locator(".sg-answer")).to_have_count(1)
        page.reload()
        expect(page.get_by_label("Endpoint")).to_have_value(theirs.url)
        use_key(page, "second-key")
        send(page, "Two.")
        expect(page.locator(".sg-answer")).to_have_count(2)
    assert ["first-key" in str(one["headers"]) for one in theirs.requests] == [True, False]
    assert "second-key" in str(theirs.requests[1]["headers"]) and not script.requests
    use_key(page, "", script.url)
    expect(page.get_by_text("Enter the key again")).to_be_visible()


def test_a_key_that_a_restart_has_lost_is_not_replaced_by_the_owners(page, server, script):
    use_key(page, "my-key", script.url)
    server.kill()
    server.start()
    page.reload()
    send(page, "Private.")
    expect(page.get_by_text("Your own key is no longer held")).to_be_visible()
    assert not script.requests
    script.say(code("final_answer(1)"))
    page.get_by_role("tab", name="Settings").click()
    with page.expect_response("**/key"):
        press(page, "Forget key")
    send(page, "Public.")
    expect(page.locator(".sg-answer")).to_have_count(1)


def test_choices_wait_while_a_new_chats_first_message_is_on_its_way(page, script):
    script.say(code("final_answer(1)"))
    held = []
    page.route("**/stepglass/send", lambda route: held.append(route))
    with page.expect_request("**/stepglass/send"):
        send(page, "Go.")
    expect(page.get_by_label("Ask before running")).to_be_disabled()
    held[0].continue_()
    expect(page.get_by_label("Ask before running")).to_be_enabled()


def test_approval_in_a_new_chat_outlasts_a_reload(page, script):
    script.say(code("final_answer(1)"))
    page.get_by_label("Ask before running").check()
    page.reload()
    send(page, "Go.")
    expect(page.get_by_text("Run this code?")).to_be_visible()
    expect(page.get_by_label("Ask before running")).to_be_checked()


def test_with_latency_one_chats_settings_never_reach_another(page, script):
    script.respond = lambda _: code("final_answer(1)")
    send(page, "Apples")
    expect(page.locator(".sg-answer")).to_be_visible()
    press(page, "New chat")
    choose(page, "Model", "openai/second")
    send(page, "Pears")
    expect(page.locator(".sg-answer")).to_be_visible()
    with_latency(page, 250)
    page.get_by_label("Ask before running").check()
    for title in ("Apples", "Pears", "Apples", "Pears"):
        page.get_by_role("link", name=title).click()
    send(page, "More.")
    press(page, "Run")
    expect(page.locator(".sg-answer")).to_have_count(2)
    assert script.requests[-1]["model"] == "second"
    page.get_by_role("link", name="Apples").click()
    expect(page.locator("#choices [name=model]")).to_have_value("openai/scripted")
    expect(page.get_by_label("Ask before running")).not_to_be_checked()


def test_a_change_that_is_not_saved_is_not_shown(page, script):
    script.say(code("final_answer(1)"))
    send(page, "Go.")
    expect(page.locator(".sg-answer")).to_be_visible()
    page.context.set_offline(True)
    page.get_by_label("Ask before running").click()
    expect(page.get_by_text("setting was not changed")).to_be_visible()
    expect(page.get_by_label("Ask before running")).not_to_be_checked()


def test_any_model_can_be_typed(page):
    choose(page, "Model", "Another model…")
    page.get_by_label("Any LiteLLM id").fill("groq/mine")
    press(page, "Use it")
    expect(page.locator("#header")).to_contain_text("groq/mine · needs your key")


def test_a_change_of_team_in_mid_run_shows_who_takes_the_next_turn(page, script, server):
    choose(page, "Team", "desk")
    script.say(code("transfer_to_agent('translator')"), code(f"{HOLD}\nfinal_answer('Bonjour')"))
    send(page, "Hello in French?")
    expect(page.get_by_text("translator has the floor")).to_be_visible()
    choose(page, "Team", "research")
    release(server, page)
    expect(page.locator(".sg-answer")).to_contain_text("Bonjour")
    expect(page.locator("#active-agent")).to_be_empty()


def test_only_the_space_that_was_listed_is_added(page):
    page.get_by_role("tab", name="Spaces").click()
    address = page.get_by_placeholder("owner/name")
    with running() as url:
        address.fill(f"{url}/single/")
        press(page, "Show endpoints")
        expect(page.locator("#endpoints label")).to_have_count(1)
        address.fill(f"{url}/other/")
        expect(page.get_by_role("button", name="Add to this chat")).to_be_hidden()


def test_a_spaces_errors_name_its_address_and_no_exception(page):
    page.get_by_role("tab", name="Spaces").click()
    with Site() as site:
        site.pages["/config"] = "<p>Hello</p>"
        for address in (site.url, f"http://127.0.0.1:{free_port()}"):
            page.get_by_placeholder("owner/name").fill(address)
            press(page, "Show endpoints")
            expect(page.locator("#spaces .sg-alert")).to_contain_text(address)
            assert "Err" not in page.locator("#spaces .sg-alert").inner_text()
