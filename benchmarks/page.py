"""The page in Chromium, in a new conversation and after 200 and 2,000 steps."""

import statistics
import time

from playwright.sync_api import Page, sync_playwright

from benchmarks.rig import heading, median_of, met, row, serving
from tests.scripted import Say, Scripted, code
from tests.serving import launch_browser, send, visit

CLOCK = "import time\nfor _ in range(20):\n    time.sleep(0.13)\n    print(f'at {time.time()}')"
STEP = "rows = [n * n for n in range(5)]\nfor row in rows:\n    print('row', row)"
WATCH = """() => {
    const seen = (window.seen = {delays: [], frames: 0, sizes: []});
    new MutationObserver((changes) => {
        for (const change of changes)
            for (const node of change.addedNodes)
                for (const [, at] of node.textContent.matchAll(/^at ([\\d.]+)$/gm))
                    requestAnimationFrame(() => seen.delays.push(Date.now() / 1000 - at));
    }).observe(document.querySelector("#timeline"), {childList: true, subtree: true});
    (function count() { seen.frames++; requestAnimationFrame(count); })();
    const parse = JSON.parse;
    JSON.parse = (text, ...rest) => {
        if (text.includes?.(".draft")) seen.sizes.push(text.length);
        return parse(text, ...rest);
    };
}"""
# When the page first shows something to read, and when it has all of its steps.
TIMES = """window.times = {};
(function look() {
    const shown = document.querySelector(".sg-answer:last-child, body:not(.sg-open) #welcome h1");
    if (shown) requestAnimationFrame(() => (times.first ??= performance.now() / 1000));
    if (times.first && !document.querySelector("#earlier").textContent) times.all = performance.now() / 1000;
    else requestAnimationFrame(look);
})();"""


def finish(page: Page, text: str) -> None:
    send(page, text)
    page.locator(".sg-answer:last-child .words", has_text=text).wait_for(timeout=300_000)


def log_delay(page: Page, model: Scripted, label: str) -> float:
    page.evaluate("seen.delays = []")
    model.say(code(f"{CLOCK}\nfinal_answer([{label!r}])"))
    finish(page, label)
    return statistics.median(page.evaluate("seen.delays"))


def streaming(page: Page, model: Scripted, label: str) -> tuple[float, float]:
    """Frames a second and bytes an update, at 100 tokens a second."""
    model.say(Say(code(f"final_answer([{label!r}])", "abc " * 600), pace=0.01))
    send(page, label)
    page.locator(".sg-step.running .sg-draft", has_text="abc").wait_for()
    before, began = page.evaluate("(seen.sizes = [], seen.frames)"), time.perf_counter()
    time.sleep(4)
    frames, sizes = page.evaluate("[seen.frames, seen.sizes]")
    rate = (frames - before) / (time.perf_counter() - began)
    page.locator(".sg-answer:last-child .words", has_text=label).wait_for()
    return rate, statistics.median(sizes)


def reopening(page: Page) -> float:
    page.get_by_role("button", name="New chat").click()
    page.locator("#welcome h1").wait_for()
    time.sleep(0.5)
    return page.evaluate("""() => new Promise((done) => {
        const began = performance.now();
        document.querySelector("#conversations a").click();
        (function look() {
            const drawn = document.querySelectorAll(".sg-step").length > 200;
            requestAnimationFrame(drawn ? () => done((performance.now() - began) / 1000) : look);
        })();
    })""")


def reloading(page: Page, address: str) -> dict[str, float]:
    page.goto("about:blank")
    page.goto(address)
    return dict(page.wait_for_function("times.all && times", timeout=120_000).json_value())


def reloads(page: Page, addresses: dict[str, str]) -> None:
    """In turns, so that a change of load meets all alike."""
    page.add_init_script(TIMES)
    rounds = [{name: reloading(page, address) for name, address in addresses.items()} for _ in range(7)]

    def median(name: str, moment: str) -> float:
        return statistics.median(times[name][moment] for times in rounds)

    empty = median("0", "first")
    for name in list(addresses)[1:]:
        first, whole = median(name, "first"), median(name, "all")
        found = f"{first:.2f} s to the answer, {whole:.1f} s to every step; an empty page takes {empty:.2f} s"
        ratio = first / empty
        row(f"Page: reloading on {name} steps", "", found, f"{ratio:.2f}×", "1.3×", met(ratio <= 1.3))


def measure() -> None:
    limits = {"max_steps": 2000, "run_steps": 3000, "run_tokens": 10**9, "window": 8192}
    with Scripted() as model, serving(model, **limits) as served, sync_playwright() as playwright:
        page = visit(launch_browser(playwright), served.url)
        page.context.unroute_all()  # routing turns the browser's cache off
        page.evaluate(WATCH)
        early, (_, early_bytes) = log_delay(page, model, "first"), streaming(page, model, "second")
        model.say(*[code(STEP)] * 197, code("final_answer(['long'])"))
        finish(page, "long")
        late, (frames, late_bytes) = log_delay(page, model, "third"), streaming(page, model, "fourth")
        found = f"{early:.3f} s; {late:.3f} s at step 200"
        row("Page: a printed line shows", "", found, "", "0.1 s", met(max(early, late) <= 0.1))
        found = f"{frames:.0f} frames a second; {late_bytes:.0f} bytes an update ({early_bytes:.0f} when new)"
        row(
            "Page: streaming after 200 steps",
            "",
            found,
            "",
            "50",
            met(frames >= 50 and late_bytes < early_bytes * 1.5),
        )
        seconds = median_of(5, lambda: reopening(page))
        row("Page: reopening that conversation", "", f"{seconds:.2f} s", "", "1 s", met(seconds < 1))
        addresses = {"0": f"{served.url}?c=", "200": page.url}
        page.get_by_role("button", name="New chat").click()
        model.say(*[code(STEP)] * 1999, code("final_answer(['longest'])"))
        finish(page, "longest")
        reloads(page, addresses | {"2,000": page.url})


if __name__ == "__main__":
    heading("", "Stock", "Stepglass", "Ratio", "Goal", "Met")
    measure()
