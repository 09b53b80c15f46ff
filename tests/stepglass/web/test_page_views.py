"""The viewer, the lists and the timeline's layout in a real browser."""

import pytest
from playwright.sync_api import expect

from stepglass.core.options import Options
from stepglass.core.settings import Settings
from stepglass.core.store import DAY, Store, conversations
from tests.scripted import code
from tests.serving import press, send, visit
from tests.stepglass.web.test_chat import HOLD, release
from tests.stepglass.web.test_workbench import choose

pytestmark = pytest.mark.slow
SETTINGS = {"max_steps": 300}


def run_cell(page, source):
    done = page.locator(".sg-step.finished").count()
    page.get_by_label("Your own Python").fill(source)
    press(page, "Run cell")
    expect(page.locator(".sg-step.finished")).to_have_count(done + 1)


def test_tables_page_and_sort_as_a_whole(page, script):
    script.say(
        code(
            "import pandas as pd\n"
            "df = pd.DataFrame({'code': [f'{n:04}' for n in range(1000)], 'note': '=1+1'})\n"
            "df['n'] = range(1000)\n"
            "with pd.ExcelWriter('book.xlsx') as book:\n"
            "    df[['n']].to_excel(book, sheet_name='All', index=False)\n"
            "    pd.DataFrame({'city': ['Lyon'], 'n': [1]}).to_excel(book, sheet_name='Towns', index=False)\n"
            "final_answer(df)"
        )
    )
    send(page, "Go.")
    viewer = page.locator("#viewer")
    first = viewer.locator("tbody tr").first.locator("td")
    for opener, row in (
        (page.get_by_role("button", name="Open table"), ["0899", "=1+1", "899"]),
        (page.locator("#variables").get_by_text("df", exact=True), ["0899", "=1+1", "899"]),
        (page.locator("#files").get_by_text("book.xlsx"), ["899"]),
    ):
        opener.click()
        for order in ("ascending", "descending"):
            press(viewer, "n")
            expect(viewer.locator(f"th[aria-sort={order}]")).to_be_visible()
        press(viewer, "Next rows")
        expect(first).to_have_text(row)
        expect(viewer).to_contain_text("101–200 of 1,000 rows")
        assert viewer.bounding_box()["width"] >= page.locator("#timeline").bounding_box()["width"]
        if len(row) > 1:
            press(viewer, "Close")
    press(viewer, "Towns")
    expect(first).to_have_text(["Lyon", "1"])


def test_a_files_whole_numbers_stay_whole_beside_a_blank(page):
    run_cell(page, "open('t.csv', 'w').write('town,n,share\\nLyon,10,0.5\\nNice,,\\nMetz,9,2.0\\n')")
    page.locator("#files").get_by_text("t.csv").click()
    expect(page.locator("#viewer td")).to_have_text(["Lyon", "10", "0.5", "Nice", "", "", "Metz", "9", "2.0"])


def test_a_chat_that_waits_for_approval_has_its_own_mark(page, script):
    script.say(code(HOLD))
    page.get_by_label("Ask before running").check()
    send(page, "Go.")
    mark = page.locator("#conversations li > [role=img]")
    expect(mark).to_have_accessible_name("Waiting for your approval")
    press(page, "Run")
    expect(mark).to_have_accessible_name("Running")
    press(page, "Stop")
    expect(mark).to_have_count(0)


def test_a_dict_unfolds_while_a_step_waits_for_approval(page, script):
    run_cell(page, "found = {'z': 1, 'a': {'deep': ['<b>text']}}")
    script.say(code("del found"))
    page.get_by_label("Ask before running").check()
    send(page, "Go.")
    expect(page.get_by_text("Run this code?")).to_be_visible()
    page.locator("#variables").get_by_text("found").click()
    keys = page.locator("#viewer summary b")
    expect(keys).to_have_text(["z", "a"])
    for key in ("a", "deep", "0"):
        keys.get_by_text(key, exact=True).click()
    expect(page.locator("#viewer .sg-plain")).to_have_text("<b>text")


def test_a_redrawn_picture_is_shown_as_it_is_now(page):
    for width in (10, 20):
        run_cell(page, f"from PIL import Image\nImage.new('RGB', ({width}, 5)).save('p.png')")
        page.locator("#files").get_by_text("p.png").click()
        expect(page.locator("#viewer img")).to_have_js_property("naturalWidth", width)
        press(page, "Close")


def test_long_lists_filter_and_say_that_there_is_more(page):
    run_cell(page, "for n in range(550):\n    globals()[f'v{n}'] = n\n    open(f'f{n:03}.txt', 'w').close()")
    press(page, "Show more files")
    expect(page.locator("#files .sg-entry")).to_have_count(400)
    page.get_by_label("Filter variables").fill("549")
    expect(page.locator(".sg-entry b")).to_have_text(["v549", "f549.txt"])
    page.get_by_role("button", name="Show all variables").click()
    expect(page.locator("#viewer")).to_contain_text("1–100 of 551 entries")


def test_chats_are_listed_by_day_marked_while_running_and_all_reachable(page, script, server):
    script.say(code(f"{HOLD}\nfinal_answer(1)"))
    send(page, "Busy")
    expect(page.get_by_role("img", name="Running")).to_be_visible()
    store = Store(Settings(data=server.folder / "data"))
    owner = store.record(page.url.partition("c=")[2]).owner
    for number in range(210):
        store.create(f"old{number}", owner, Options(), f"Old {number}")
    with store.transaction() as db:
        old = conversations.update().where(conversations.c.id.startswith("old"))
        db.execute(old.values(updated=conversations.c.updated - DAY))
    store.close()
    release(server, page)
    press(page, "New chat")
    expect(page.locator("#message textarea")).to_be_focused()
    expect(page.get_by_role("img", name="Running")).to_be_hidden()
    expect(page.locator("#conversations h2")).to_have_text(["Today", "Yesterday"])
    for listed in (200, 211):
        press(page, "Show older chats")
        expect(page.locator("#conversations a")).to_have_count(listed)


def test_finished_steps_fold_if_the_user_wants(page, script, server):
    script.say(code("print('seen')", "Look first."), code(f"{HOLD}\nfinal_answer(1)"))
    page.get_by_role("tab", name="Settings").click()
    page.get_by_label("Fold the steps").check()
    send(page, "Go.")
    expect(page.locator(".sg-step[open]")).to_have_count(2)
    release(server, page)
    for _ in range(2):
        expect(page.locator(".sg-gist").first).to_have_text("Look first.")
        expect(page.locator(".sg-step[open]")).to_have_count(0)
        page.reload()


def test_stopped_steps_and_helpers_do_not_show_as_finished(page, script):
    choose(page, "Team", "research")
    script.say("1. Ask.", code("parallel(researcher, ['a', 'b', 'c'])"))
    script.respond = lambda _: code(f"print('digging')\n{HOLD}")
    send(page, "Go.")
    expect(page.locator(".sg-helper .sg-log")).to_have_text(["digging"] * 3)
    press(page, "Stop")
    expect(page.locator(".sg-step.code.cut")).to_have_count(4)
    page.reload()
    expect(page.locator(".sg-step.code.cut")).to_have_count(4)


def test_a_long_chat_opens_at_its_end_and_then_fills_in(page, script):
    script.say(*[code(f"x = {number}") for number in range(250)], code("final_answer(x)"))
    send(page, "Go.")
    expect(page.locator(".sg-answer")).to_be_visible(timeout=100_000)
    drawn, spent = page.locator("#timeline").text_content(), page.locator("#spent").text_content()
    held = []
    page.route("**/earlier?*", lambda route: held.append(route), times=1)
    page.reload()
    expect(page.locator(".sg-answer")).to_be_in_viewport()
    expect(page.locator("#spent")).to_have_text(spent)
    assert page.locator(".sg-step").count() < 50
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.locator(".sg-step.finished")).to_have_count(251)
    expect(page.locator("#earlier")).to_be_empty()
    assert page.locator("#timeline").text_content() == drawn
    expect(page.locator(".sg-answer")).to_be_in_viewport()


def test_at_800_px_the_chat_has_the_width_and_closed_sidebars_take_no_tab_stops(page, browser, server):
    page = visit(browser, server.url, viewport={"width": 800, "height": 700})
    for _ in range(30):
        page.keyboard.press("Tab")
        assert not page.locator(".sidebar-content :focus").count()
    for sidebar in ("Conversations", "Workbench"):
        press(page, sidebar)
    expect(page.get_by_label("Your own Python")).to_be_visible()
    assert page.locator("#timeline, #welcome").first.bounding_box()["width"] > 700


def test_at_390_px_each_pager_has_a_line_and_the_model_has_room(page, browser, server, script):
    script.say(code("import numpy, pandas\nfinal_answer(pandas.DataFrame(numpy.ones((1250, 120))))"))
    page = visit(browser, server.url, viewport={"width": 390, "height": 760})
    send(page, "Go.")
    press(page, "Open table")
    for unit in ("rows", "columns"):
        first, last = (page.get_by_label(f"{end} {unit}").bounding_box() for end in ("First", "Last"))
        assert first["y"] == last["y"] and first["height"] >= 32
    assert page.locator("#choices [name=model]").bounding_box()["width"] > 200
