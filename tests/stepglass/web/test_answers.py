"""Rich answers in a real browser: in the page, and in the HTML export opened offline."""

import pytest
from gradio_client import Client
from playwright.sync_api import expect

from tests.scripted import Scripted, code
from tests.serving import attach, send

pytestmark = pytest.mark.slow
REPORT = r"""import numpy as np, pandas as pd, matplotlib.pyplot as plt, plotly.express as px
sales = pd.DataFrame({"year": [2022, 2023, 2024], "revenue": [1234567890.12, 1534567890.5, 1834567890.75]})
for done in (10, 50, 100): print(f"\r\x1b[32m{done}%\x1b[0m", end="")
display(sales.style.background_gradient().format({"revenue": "{:,.0f}"}))
print(pd.DataFrame(np.ones((2, 25))).to_string())
sales.to_excel("report.xlsx")
final_answer([
    "## Sales\nSales **rose** from $5 to $10 a unit, at a rate \\(g\\) where\n"
    "$$g = \\sqrt[n]{\\frac{r_n}{r_0}} - 1$$",
    px.bar(sales, x="year", y="revenue"), sales.plot(x="year", figsize=(6, 2.5)),
    sales.set_index("year"), "report.xlsx"])"""


def check_report(page):
    answer = page.locator(".sg-answer")
    expect(answer.locator(".sg-prose")).to_contain_text("from $5 to $10")
    expect(answer.locator("math mfrac")).to_be_visible()
    answer.locator("sg-frame").scroll_into_view_if_needed()
    chart = answer.frame_locator("iframe")
    expect(chart.locator(".bars .point")).to_have_count(3)
    chart.locator(".nsewdrag").hover()
    expect(chart.locator(".hovertext")).to_contain_text("2023")
    expect(answer.locator("img")).not_to_have_js_property("naturalWidth", 0)
    expect(answer.locator("td").nth(1)).to_have_text("1234567890.12")
    with page.expect_download() as download:
        answer.get_by_text("report.xlsx").click()
    assert (
        download.value.suggested_filename == "report.xlsx" and download.value.path().read_bytes()[:2] == b"PK"
    )


def test_a_report_in_the_page_and_offline(page, script, browser, tmp_path):
    script.say(code(REPORT))
    send(page, "Report on sales.")
    check_report(page)
    page.locator(".sg-step sg-frame").scroll_into_view_if_needed()
    expect(page.locator(".sg-step").frame_locator("iframe").locator("td").nth(1)).to_have_text(
        "1,234,567,890"
    )
    first, wide = page.locator(".sg-log").all()
    expect(first).to_have_text("100%")
    assert wide.evaluate("log => log.scrollWidth > log.clientWidth")
    with page.expect_download() as download:
        page.get_by_role("link", name="HTML", exact=True).click()
    download.value.save_as(tmp_path / "report.html")
    offline = browser.new_context(offline=True).new_page()
    offline.goto((tmp_path / "report.html").as_uri())
    check_report(offline)
    assert not offline.locator(".sg-step").count()


PROBE = """<p>waiting</p><img src="{url}"><script>
let reach = "own origin";
try {{ parent.document.title = reach = "parent" }} catch {{}}
fetch("{url}", {{method: "POST", body: "{{}}"}}).catch(() => document.querySelector("p").textContent = reach);
onclick = () => location = "{url}";
</script>"""


def test_a_frames_script_runs_with_no_origin_and_no_network(page, script, browser, tmp_path):
    with Scripted() as canary:
        reached = []
        # Chromium may connect ahead of a navigation that it then blocks, so this counts what is sent.
        canary.finish_request = lambda connection, _: reached.extend(connection.recv(1))
        script.say(
            code(f"open('page.html', 'w').write({PROBE.format(url=canary.url)!r})\nfinal_answer('page.html')")
        )
        send(page, "A page.")
        expect(page.locator(".sg-answer")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("link", name="HTML with steps").click()
        download.value.save_as(tmp_path / "page.html")
        export = browser.new_context().new_page()
        export.goto((tmp_path / "page.html").as_uri())
        for shown in (page, export):
            words = shown.locator(".sg-answer").frame_locator("iframe").locator("p")
            expect(words).to_have_text("own origin")
            with shown.expect_console_message(
                lambda message: "Framing" in message.text or "frame-src" in message.text
            ):
                words.click()
        assert not reached
    page.locator("#files").get_by_text("page.html").click()
    expect(page.locator("#viewer").frame_locator("iframe").locator("p")).to_have_text("own origin")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("pd.DataFrame({'sum': [1234567890.12]})", "          sum\n1234567890.12"),
        ("'ab' * 150_000", "ab" * 150_000),
    ],
    ids=["digits", "long"],
)
def test_ask_gives_all_of_it(server, script, value, text):
    script.say(code(f"import pandas as pd\nfinal_answer({value})"))
    assert Client(server.url, verbose=False).predict("Go.", api_name="/ask") == text


def test_the_files_list_offers_earlier_versions(page, script, tmp_path):
    (tmp_path / "sales.csv").write_text("mine")
    script.say(code("open('sales.csv', 'w').write('overwritten')\nfinal_answer(1)"))
    attach(page, tmp_path / "sales.csv")
    send(page, "Tidy it.")
    expect(page.locator("#files")).to_contain_text("11 B")
    page.locator("#files").get_by_text("sales.csv").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="As attached to message 1").click()
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("sales.csv", "mine")


def test_a_damaged_file_is_not_given_as_the_answers(page, script, server):
    answering = code("open('sum.txt', 'w').write('total 4711')\nfinal_answer('sum.txt')")
    script.say(answering, answering)
    send(page, "Sum.")
    link = page.locator(".sg-answer a[download]")
    url = link.evaluate("link => link.href")
    [kept] = server.folder.glob(f"data/conversations/*/media/{url.rpartition('/')[2]}")
    kept.write_text("total 4712")
    assert "damaged" in page.request.get(url).text()
    assert "no longer saved" in page.request.get(url.partition("/media/")[0] + "/export.md").text()
    send(page, "Again.")
    expect(link).to_have_count(2)
    assert page.request.get(url).text() == "total 4711"
