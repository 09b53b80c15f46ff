from playwright.sync_api import expect, sync_playwright

from stepglass.evaluation.report.page import write_report
from tests.scripted import code
from tests.serving import launch_browser

MARKUP = "</script><!--<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"


def test_the_report_stands_alone_and_keeps_text_inert(evaluate, questions, model, make_app, tmp_path):
    draw = f"from PIL import Image\nprint({MARKUP!r})\nImage.new('RGB', (33, 20), 'red')"
    model.say(
        code(draw, MARKUP), code("{}['gone']"), code(f"final_answer({MARKUP!r})"), code("final_answer(2)")
    )
    app = make_app()
    record = evaluate(questions((MARKUP, MARKUP + "x"), ("Two?", "2")), app=app, parallel=1).record
    for attempt in record.attempts():
        app.delete(attempt.conversation)
    alone = write_report(record).rename(tmp_path / "alone.html")

    with sync_playwright() as playwright:
        page, fetched, errors = launch_browser(playwright).new_page(), [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(alone.as_uri())
        expect(page.locator(".figures")).to_contain_text("1 of 4 (25%): KeyError 1")
        expect(page.locator(".group").first).to_contain_text("1 of 2 (50%)")
        page.locator(".chart rect.wrong").click()
        expect(page.locator("#q1 .sg-step")).to_have_count(3)
        expect(page.locator("#q1 .sg-log").first).to_contain_text(MARKUP)
        expect(page.locator("#q1 .sg-error")).to_contain_text("gone")
        expect(page.locator("#q1 img")).to_have_js_property("naturalWidth", 33)
        assert page.title().startswith("Stepglass") and not errors
        assert [url for url in fetched if not url.startswith("data:")] == [alone.as_uri()]
