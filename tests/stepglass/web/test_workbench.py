import json

import pytest
from playwright.sync_api import expect

from tests.scripted import Say, Scripted, code
from tests.serving import send, visit
from tests.stepglass.web.test_chat import HOLD, release
from tests.stepglass_tools.remote.apps import running
from tests.talk import whole

pytestmark = pytest.mark.slow
SETTINGS = {"allow_hosts": "127.0.0.1"}


def choose(page, label, option):
    page.locator("#choices").get_by_label(label).select_option(label=option)


def test_a_reload_in_mid_run_picks_it_up(page, script, server):
    script.say(code(f"print('before')\n{HOLD}\nprint('after')"), code("final_answer('done')"))
    send(page, "Go.")
    expect(page.locator(".sg-log")).to_have_text("before")
    page.reload()
    expect(page.locator(".sg-step.running .sg-log")).to_have_text("before")
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    release(server, page)
    expect(page.locator(".sg-answer")).to_contain_text("done")
    expect(page.locator(".sg-log").first).to_have_text("before after")


def test_after_kill_9_the_conversation_goes_on(page, script, server):
    script.say(code("x = 20\nopen('n.txt', 'w').write('22')"), code(f"print('held')\n{HOLD}"))
    send(page, "Remember the heron.")
    expect(page.locator(".sg-step.running .sg-log")).to_have_text("held")
    server.kill()
    expect(page.get_by_text("connection to the server is lost")).to_be_visible()
    server.start()
    page.reload()
    expect(page.locator(".sg-ended")).to_contain_text("cut off")
    script.say(code("final_answer(x + int(open('n.txt').read()))"))
    page.get_by_role("button", name="Continue").click()
    expect(page.locator(".sg-answer .words")).to_have_text("42")
    assert "heron" in whole(script.requests[-1])


def test_a_message_sent_while_the_server_is_down_is_kept(page, script):
    page.context.set_offline(True)
    send(page, "Keep me.")
    expect(page.get_by_text("is not answering")).to_be_visible()
    page.context.set_offline(False)
    page.reload()
    expect(page.locator("#message textarea")).to_have_value("Keep me.")
    page.locator("#header .sg-chip").first.wait_for()
    script.say(code("final_answer('arrived')"))
    page.locator("#message textarea").press("Enter")
    expect(page.locator(".sg-answer")).to_contain_text("arrived")


def test_a_stranger_is_refused_and_the_private_link_opens_all(page, script, browser, server):
    script.say(code("open('mine.txt', 'w').write('private')\nfinal_answer('mine.txt')"))
    send(page, "My own affairs.")
    file = server.url + page.locator(".sg-answer .sg-file").get_attribute("href")
    assert page.request.get(file).text() == "private"
    stranger = visit(browser, page.url)
    expect(stranger.get_by_text("belongs to someone else")).to_be_visible()
    base = file.split("/media/")[0]
    for url in (file, f"{base}/events", f"{base}/file/mine.txt", f"{base}/export.md", f"{base}/files"):
        assert stranger.request.get(url).status == 404
    assert stranger.request.post(f"{base}/act", data={"do": "continue"}).status == 404
    owner = visit(browser, server.private_link)
    owner.get_by_text("My own affairs.").click()
    expect(owner.locator(".sg-answer")).to_contain_text("mine.txt")
    assert "key=" not in owner.url


def test_editing_a_step_makes_a_branch(page, script):
    script.say(code("n = 1"), code("n += 1"), code("final_answer(n)"), code("final_answer(n)"))
    send(page, "Count.")
    expect(page.locator(".sg-answer .words")).to_have_text("2")
    page.get_by_role("button", name="Edit", exact=True).nth(1).click()
    page.get_by_label("Code").fill("n += 100")
    page.get_by_role("button", name="Run as a new version").dblclick()
    expect(page.locator(".sg-answer .words")).to_have_text("101")
    expect(page.locator("#conversations a")).to_have_text(["Count."])
    page.get_by_role("button", name="Previous version").click()
    expect(page.locator(".sg-answer .words")).to_have_text("2")


def test_steps_wait_for_approval(page, script):
    script.say(code("print('unwanted')"), code("x = 1"), code("final_answer(x)"))
    page.get_by_label("Ask before running").check()
    send(page, "Go.")
    steps = page.locator(".sg-step")
    steps.nth(0).get_by_role("button", name="Reject").click()
    steps.nth(1).locator(".sg-approve").get_by_role("button", name="Edit").click()
    page.get_by_label("Code").fill("x = 5")
    expect(page.get_by_role("button", name="Run", exact=True)).to_be_hidden()
    page.get_by_role("button", name="Run edited").click()
    steps.nth(2).get_by_role("button", name="Run", exact=True).click()
    expect(page.locator(".sg-answer .words")).to_have_text("5")
    expect(steps.nth(0).locator(".sg-log")).to_be_hidden()


def test_a_second_tab_does_not_turn_approval_off(page, script):
    script.say(code("final_answer(1)"), code("final_answer(2)"))
    send(page, "Go.")
    expect(page.locator(".sg-answer")).to_be_visible()
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator(".sg-answer")).to_be_visible()
    with page.expect_response(f"**/{page.url.partition('c=')[2]}/settings"):
        page.get_by_label("Ask before running").check()
    send(other, "Again.")
    expect(other.get_by_text("Run this code?")).to_be_visible()


def test_cells_variables_files_and_export(page, script):
    page.get_by_label("Your own Python").fill(
        "import pandas as pd\ndf = pd.DataFrame({'n': [7, 8]})\ndf.to_csv('t.csv')"
    )
    page.get_by_role("button", name="Run cell").click()
    for listing, says in (("#variables", "DataFrame · 2 × 1"), ("#files", "t.csv")):
        page.locator(listing).get_by_text(says).click()
        expect(page.locator("#viewer td").last).to_have_text("8")
        page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.get_by_role("link", name="Notebook").click()
    assert "df.to_csv" in json.loads(download.value.path().read_text())["cells"][-1]["source"]


def test_search_rename_and_delete(page, script, server):
    script.respond = lambda request: code(f"final_answer('reply {len(script.requests)}')")
    for text in ("Apples", "Pears"):
        page.get_by_role("button", name="New chat").click()
        expect(page.locator("#welcome h1")).to_be_visible()
        send(page, text)
        expect(page.locator(".sg-answer")).to_be_visible()
    listed, row = page.locator("#conversations a"), page.locator("#conversations li").first
    expect(listed).to_have_text(["Pears", "Apples"])
    row.get_by_role("button", name="Rename").click()
    page.get_by_label("Title").fill("Fruit")
    page.keyboard.press("Enter")
    expect(listed).to_have_text(["Fruit", "Apples"])
    folder = server.folder / "data" / "conversations" / page.url.split("c=")[1]
    page.once("dialog", lambda dialog: dialog.accept())
    row.get_by_role("button", name="Delete").click()
    expect(listed).to_have_text(["Apples"])
    assert not folder.exists()
    page.get_by_placeholder("Search").fill("REPLY 2")
    expect(listed).to_have_count(0)
    page.get_by_placeholder("Search").fill("REPLY 1")
    expect(listed).to_have_count(1)


def test_a_helpers_logs_are_nested_and_live(page, script, server):
    choose(page, "Team", "research")
    script.say(
        "1. Ask.",
        code("final_answer(researcher('Dig.'))"),
        code(f"print('digging')\n{HOLD}\nfinal_answer(9)"),
    )
    send(page, "Go.")
    expect(page.locator(".sg-step.plan")).to_contain_text("Ask.")
    expect(page.locator(".sg-step.running .sg-helper .sg-step.running .sg-log")).to_have_text("digging")
    release(server, page)
    expect(page.locator(".sg-answer .words")).to_have_text("9")
    page.get_by_role("tab", name="Workbench").click()
    expect(page.locator(".sg-agents b")).to_have_text(["manager", "researcher"])


def test_the_floor_shows_and_can_be_given_back(page, script):
    choose(page, "Team", "desk")
    script.say(code("transfer_to_agent('translator')"), "Bonjour")
    send(page, "Hello in French?")
    expect(page.locator(".sg-answer")).to_contain_text("Bonjour")
    page.reload()
    expect(page.get_by_text("translator has the floor")).to_be_visible()
    page.get_by_role("button", name="Back to desk").click()
    expect(page.get_by_text("has the floor")).to_be_hidden()


def test_a_visitors_key_is_used_and_neither_stored_nor_shown(page, script, server):
    with Scripted(Say(code("final_answer('theirs')"))) as theirs:
        page.get_by_role("tab", name="Settings").click()
        page.get_by_label("API key").fill("visitor-key-8910")
        page.get_by_label("Endpoint").fill(theirs.url)
        page.get_by_role("button", name="Use key").click()
        expect(page.locator("#header")).to_contain_text("your key")
        expect(page.get_by_label("API key")).to_have_value("")
        send(page, "Go.")
        expect(page.locator(".sg-answer")).to_contain_text("theirs")
    assert "visitor-key-8910" in str(theirs.requests[0]["headers"]) and not script.requests
    assert not any(b"visitor-key" in path.read_bytes() for path in server.folder.rglob("*") if path.is_file())
    assert "visitor-key" not in json.dumps(page.context.storage_state(indexed_db=True))


def test_a_space_is_added_used_and_removed(page, script):
    with running() as url:
        page.get_by_role("tab", name="Spaces").click()
        page.get_by_placeholder("owner/name").fill(f"{url}/single/")
        page.get_by_role("button", name="Show endpoints").click()
        name = page.locator("#endpoints label").inner_text().split("(")[0].strip()
        page.get_by_role("button", name="Add to this chat").click()
        added = page.get_by_role("button", name=f"Remove {url}/single/")
        expect(added).to_be_visible()
        script.say(code(f"final_answer({name}('hey'))"), code("final_answer('gone')"))
        send(page, "Shout.")
        expect(page.locator(".sg-answer")).to_contain_text("HEY")
    expect(page.locator(".sg-call")).to_contain_text(f"{name}('hey')")
    added.click()
    expect(added).to_be_hidden()
    send(page, "Again.")
    expect(page.locator(".sg-answer").last).to_contain_text("gone")
    assert f"{name}(text" in whole(script.requests[0]) and f"{name}(text" not in whole(script.requests[-1])
