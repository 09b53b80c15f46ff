"""Retry, Edit message, versions and Share in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.scripted import code
from tests.serving import attach, press, send, visit, with_latency
from tests.talk import whole

pytestmark = pytest.mark.slow
SETTINGS = {"models": "openai/second"}


def test_retry_and_edit_make_versions_of_one_chat(page, script, server):
    script.say(code("n = 0\nfinal_answer('ready')"))
    script.respond = lambda asked: code(
        f"n += 1\nfinal_answer(f'{{n}} {asked['model']} {len(script.requests)}')"
    )
    last, arrows = page.locator(".sg-answer").last, page.locator(".sg-arrows")
    send(page, "Begin.")
    expect(last).to_contain_text("ready")
    send(page, "Add one.")
    expect(last).to_contain_text("1 scripted 2")
    with_latency(page, 250)
    last.get_by_role("button", name="Retry").dblclick()
    expect(last).to_contain_text("1 scripted 3")
    press(last, "Other model")
    press(page, "openai/second")
    expect(last).to_contain_text("1 second 4")
    expect(arrows).to_have_text("‹3/3›")
    press(last, "Previous version")
    expect(last).to_contain_text("1 scripted 3")
    expect(arrows).to_have_text("‹2/3›")
    page.get_by_role("button", name="Edit message").last.click()
    page.get_by_label("Edited message").fill("Count on.")
    press(page, "Save and send")
    expect(last).to_contain_text("1 scripted 5")
    assert "Add one." not in whole(script.requests[-1])
    expect(page.locator(".sg-turn .sg-arrows")).to_have_text("‹2/2›")
    expect(page.locator("#conversations a")).to_have_text(["Begin."])
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    expect(page.locator("#welcome h1")).to_be_visible()
    assert not list(server.folder.glob("data/conversations/*"))


def test_a_retry_that_is_refused_leaves_no_version(page, script):
    script.say(code("final_answer(1)"))
    send(page, "Go.")
    press(page, "Other model")
    page.get_by_label("Any LiteLLM id").fill("groq/mine")
    press(page, "Use it")
    expect(page.locator("#trouble")).to_contain_text("not offered here")
    assert page.request.get(page.url.replace("?c=", "stepglass/") + "/versions").json() == []


def test_drafts_of_code_outlast_a_reload(page, script):
    script.say(code("final_answer(1)"))
    send(page, "Go.")
    expect(page.locator(".sg-answer")).to_be_visible()
    press(page, "Edit")
    page.get_by_label("Code", exact=True).fill("x = 'step'")
    page.get_by_label("Your own Python").fill("x = 'cell'")
    page.reload()
    expect(page.get_by_label("Code", exact=True)).to_have_value("x = 'step'")
    expect(page.get_by_label("Your own Python")).to_have_value("x = 'cell'")


def test_a_shared_link_is_a_snapshot_that_can_be_revoked(page, script, browser, server, tmp_path):
    (memo := tmp_path / "memo.txt").write_text("heron")
    script.say(code("print('working notes')\nfinal_answer('the result')"), code("final_answer('afterwards')"))
    attach(page, memo)
    send(page, "Go.")
    expect(page.locator(".sg-answer")).to_be_visible()
    press(page, "Share")
    expect(page.locator("#sharing")).to_contain_text("files attached")
    expect(page.locator("#sharing")).to_contain_text("Its title is Go.")
    links = page.locator("#sharing li input")
    press(page, "Create link")
    expect(links).to_have_count(1)
    page.get_by_label("With the steps").check()
    press(page, "Create link")
    expect(links).to_have_count(2)
    full, bare = (link.input_value() for link in links.all())
    press(page, "Close")
    send(page, "More.")
    expect(page.locator(".sg-answer")).to_have_count(2)

    stranger = visit(browser, page.url)
    expect(stranger.get_by_text("conversation is private")).to_be_visible()
    owned = page.url.replace("?c=", "stepglass/")
    assert stranger.request.get(f"{owned}/links").status == 400
    assert stranger.request.post(f"{owned}/links", data={"steps": True}).status == 404
    assert stranger.request.delete(f"{owned}/links/{full.rpartition('/')[2]}").status == 400
    for link in (full, bare):
        stranger.goto(link)
        expect(stranger.locator(".sg-answer .sg-prose")).to_have_text(["the result"])
        assert ("working notes" in stranger.content()) == (link == full)
        assert (
            page.url.partition("c=")[2] not in stranger.content() and not stranger.locator("button").count()
        )
    press(page, "Share")
    page.get_by_role("button", name="Revoke").first.click()
    expect(links).to_have_count(1)
    assert [stranger.request.get(link).status for link in (full, bare)] == [404, 200]
    assert page.request.delete(page.url.replace("?c=", "stepglass/chats/")).ok
    assert stranger.request.get(bare).status == 404
