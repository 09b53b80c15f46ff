import re

import pytest
from playwright.sync_api import expect

from tests.scripted import Say, code
from tests.serving import attach, send, visit
from tests.talk import whole

pytestmark = pytest.mark.slow
# Keeps a step running until the test lets it go.
HOLD = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)"


def release(server, page):
    id = page.url.split("c=")[1]
    (server.folder / "data" / "conversations" / id / "work" / "go").touch()


def test_a_three_step_task_recovers_from_an_error_and_plots(page, script):
    source = "import pandas as pd\n\ndf = pd.DataFrame({'市': ['東京'], 'n': [3]})\nif True:\n\tdf['m']"
    script.say(
        Say(code(source, "Look **first**."), reasoning="private musing"),
        code("import matplotlib.pyplot as plt\nplt.bar(df['市'], df.n)\nplt.show()\ndf"),
        code("final_answer(df.n.sum())"),
    )
    page.get_by_role("button", name="Plot the sine").click()
    expect(page.locator(".sg-answer .words")).to_have_text("3")
    first, second, _ = page.locator(".sg-step").all()
    assert first.locator(".sg-code code").text_content() == source
    expect(first.locator(".sg-error .trace")).to_be_visible()
    expect(first.locator(".line.failing")).to_have_text("df['m']")
    expect(first.locator(".sg-meta")).to_have_text(re.compile(r"\d s · tokens: \d+ in"))
    expect(page.get_by_text("private musing")).to_be_hidden()
    expect(second.locator("td").first).to_have_text("東京")
    expect(second.locator("img")).not_to_have_js_property("naturalWidth", 0)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    first.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == source


def test_the_words_of_an_answer_show_once(page, script):
    script.say("It is the **median**.", code("final_answer('Half lie below it.')"))
    for message, words in (("What is that?", "It is the median."), ("Explain.", "Half lie below it.")):
        send(page, message)
        expect(page.locator(".sg-answer").last).to_contain_text(words)
        assert page.locator(".sg-scroller").inner_text().count(words) == 1


def test_logs_are_live_and_the_readers_place_stays_put(page, script, server):
    script.say(*[code("print('row\\n' * 12)")] * 5, code(f"print('early', end='')\n{HOLD}\nprint(' late')"))
    script.say(code("final_answer('done')"))
    send(page, "Go.")
    expect(page.locator(".sg-step.running .sg-log")).to_have_text("early")
    page.locator(".sg-step > summary").first.click()
    place = page.locator(".sg-scroller").evaluate("node => node.scrollTop")
    release(server, page)
    expect(page.locator(".sg-answer")).to_be_attached()
    expect(page.locator(".sg-log").nth(5)).to_have_text("early late")
    assert page.locator(".sg-scroller").evaluate("node => node.scrollTop") == place
    assert page.locator(".sg-step").first.get_attribute("open") is None


def test_the_thought_streams_and_stop_ends_it(page, script):
    script.say(code("x = 41"), Say("Thinking aloud " * 500, pace=0.05), code("final_answer(x + 1)"))
    send(page, "Go.")
    expect(page.locator(".sg-step.running .sg-draft")).to_contain_text("Thinking aloud")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".sg-ended")).to_contain_text("Stopped")
    send(page, "Go on.")
    expect(page.locator(".sg-answer .words")).to_have_text("42")
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()


def test_stop_ends_running_code(page, script):
    script.say(code("print('spinning')\nwhile True: pass"), code("final_answer('continued')"))
    send(page, "Go.")
    expect(page.locator(".sg-log")).to_have_text("spinning")
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Continue").click()
    expect(page.locator(".sg-answer")).to_contain_text("continued")


def test_an_upload_keeps_its_name_and_a_file_comes_back(page, script, tmp_path):
    (file := tmp_path / "売上 (2026).csv").write_text("n\n1\n2\n")
    script.say(code(f"import shutil\nshutil.copy({file.name!r}, '結果.csv')\nfinal_answer('結果.csv')"))
    attach(page, file)
    send(page, "写して")
    expect(page.locator(".sg-user .sg-file")).to_contain_text(file.name)
    with page.expect_download() as download:
        page.locator(".sg-answer .sg-file").click()
    assert download.value.path().read_text() == "n\n1\n2\n"
    assert page.locator(".sg-answer .sg-file").get_attribute("download") == "結果.csv"


def test_nothing_from_a_model_takes_effect(page, script, server):
    bait = f"{server.url}bait"
    html = f"<img src={bait} onerror=document.title=1><script>document.title=1</script> $5 and $10"
    answer = f"{html} ![x]({bait}) [y](javascript:alert(1))"
    frame = f"import pandas as pd\ndisplay(pd.DataFrame({{{html!r}: [{html!r}]}}))\nopen('<b>.txt', 'w')"
    script.say(code(f"print({html!r})\nprint('```')\n{frame}\nraise ValueError({html!r})", answer))
    script.say(code(f"final_answer({answer!r})"))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    send(page, html)
    expect(page.locator(".sg-answer")).to_contain_text(html)
    assert page.locator(".sg-log").first.text_content().startswith(f"{html}\n```\n")
    expect(page.locator("#files b")).to_have_text("<b>.txt")
    assert page.locator(".sg img, .sg script, .sg a[href^=javascript], #conversations img").count() == 0
    assert page.title() == "Stepglass" and bait not in asked


def test_enter_does_not_send_while_composing(page, script):
    script.say(code("final_answer('はい')"))
    box = page.locator("#message textarea")
    box.fill("とうきょう")
    for kind in ("keydown", "keypress"):
        for marks in ({"isComposing": True}, {"keyCode": 229}):
            box.dispatch_event(kind, {"key": "Enter", "bubbles": True} | marks)
    page.wait_for_timeout(300)
    send(page, "東京")
    expect(page.locator(".sg-answer")).to_contain_text("はい")
    expect(page.locator(".sg-user")).to_have_text(["東京"])


def test_two_visitors_and_a_new_chat_share_nothing(page, script, browser, server):
    script.say(code(f"secret = 1\nprint('held')\n{HOLD}"), *[code("final_answer('secret' in globals())")] * 2)
    send(page, "The first visitor's words.")
    expect(page.locator(".sg-log")).to_have_text("held")
    other = visit(browser, server.url)
    send(other, "The second.")
    expect(other.locator(".sg-answer .words")).to_have_text("False")
    expect(other.locator("#conversations a")).to_have_text(["The second."])
    page.get_by_role("button", name="New chat").click()
    expect(page.locator("#welcome h1")).to_be_visible()
    send(page, "Afresh.")
    expect(page.locator(".sg-answer .words")).to_have_text("False")
    assert "first visitor" not in whole(script.requests[-1])


def test_typing_goes_on_while_a_message_is_sent_and_a_refusal_gives_it_back(page, script):
    held = []
    page.route("**/stepglass/send", lambda route: held.append(route), times=1)
    send(page, "x" * 200_001)
    box = page.locator("#message textarea")
    expect(box).to_have_value("")
    box.press_sequentially("more")
    expect(page.get_by_role("progressbar")).to_be_visible()
    held[0].continue_()
    expect(page.get_by_text("the limit is 200,000")).to_be_visible()
    expect(box).to_have_value("x" * 200_001 + "\nmore")


def test_back_returns_to_the_last_chat(page, script):
    script.say(code("final_answer('kept')"))
    send(page, "Go.")
    expect(page.locator(".sg-answer")).to_be_visible()
    page.get_by_role("button", name="New chat").click()
    expect(page.locator("#welcome h1")).to_be_visible()
    page.go_back()
    expect(page.locator(".sg-answer")).to_contain_text("kept")


def test_a_phone_needs_no_sideways_scrolling(browser, server, script):
    page = visit(browser, server.url, viewport={"width": 375, "height": 700}, color_scheme="dark")
    script.say(code(f"print('{'w' * 300}')\nfinal_answer('{'w' * 300}')"))
    send(page, "w" * 300)
    expect(page.locator(".sg-answer")).to_be_in_viewport()
    expect(page.locator("#message textarea")).to_be_in_viewport(ratio=1)
    assert page.locator(".sg-scroller").evaluate("node => node.scrollWidth") <= 375
