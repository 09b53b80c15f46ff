import itertools
import json
import re
import threading

import pytest
from playwright.sync_api import expect

from stepglass.core.errors import Refused
from stepglass.core.options import Access, Options
from stepglass.evaluation.plan import Plan
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.visitor import Visitor
from stepglass.web.evaluate.forms import TypedLimits
from stepglass.web.evaluate.runs import OWN, Evaluations
from stepglass.web.evaluate.view import of_run
from tests.scripted import code
from tests.serving import Server, send, visit, with_latency
from tests.stepglass.evaluation.course import TOKEN, solve, task_of
from tests.talk import eventually

ADA, BOB = Visitor("127.0.0.1", "browser:ada"), Visitor("127.0.0.1", "browser:bob")
SLOW = {"timeout": 60_000}


def field(page, name):
    return page.locator(f"#evaluate select[name={name}]")


def choose(page, name, words):
    select = field(page, name)
    select.select_option(select.locator("option", has_text=words).get_attribute("value"))


def press(page, name):
    page.locator("button:visible, summary:visible").filter(has_text=name).click()


def upload(form, file):
    form.locator("input[type=file]").set_input_files(file)
    expect(form.locator(".thumbnail-item")).to_contain_text(file.name)


def open_tab(page):
    page.get_by_role("tab", name="Evaluate").click()
    return page.locator("#evaluation")


@pytest.mark.slow
def test_the_course_flow_in_the_browser(browser, model, service, tmp_path):
    go_on, asked, sums = threading.Event(), [], itertools.count()

    def respond(request):
        asked.append(task := task_of(request))
        if task == "city":
            go_on.wait(100)
        return code("final_answer('<b id=bold>4')") if task == "sum" and next(sums) == 0 else solve(request)

    model.respond = respond
    (memo := tmp_path / "memo.txt").write_text("heron")
    with Server(model, tmp_path, HF_HOME=tmp_path, HF_TOKEN="") as server:
        page = visit(browser, server.url)
        panel = open_tab(page)
        choose(page, "source", "Agents Course")
        press(page, "Limits and files")
        page.locator("#new-run").get_by_label("Repeats").fill("3")
        press(page, "Start a run")
        expect(page.locator("#new-run .sg-alert")).to_contain_text("memo.txt cannot be had", **SLOW)
        assert not asked

        upload(page.locator("#new-run"), memo)
        press(page, "Start a run")
        expect(panel).to_contain_text("12 of 15 done", **SLOW)
        page.reload()
        expect(open_tab(page)).to_contain_text("12 of 15 done", **SLOW)

        page.goto("about:blank")  # or Gradio's own reload, once the server is back, races with ours
        server.kill()
        go_on.set()
        server.start()
        page.goto(server.url)
        expect(open_tab(page)).to_contain_text("not finished: 1", **SLOW)
        expect(panel).not_to_contain_text("running")
        press(page, "Resume")
        expect(panel).to_contain_text("Lyon", **SLOW)
        expect(panel).to_contain_text("Flips: 3 ×2 | <b id=bold>4 ×1")

        press(page, "Submit to the course")
        page.get_by_label("Hugging Face username").fill("ada")
        page.get_by_label("The Space with your code").fill("ada/agent")
        press(page, "Review the answers")
        expect(page.locator("#submission")).to_contain_text("leaderboard is public", **SLOW)
        assert not service.submissions and len(asked) == 18
        page.get_by_label("Hugging Face username").fill("bob")
        expect(page.get_by_role("button", name="Send these")).to_be_hidden()
        run = field(page, "run").input_value()
        address, who = f"{server.url}stepglass/evaluations/{run}", {"username": "ada", "space": "ada/agent"}
        reviewed = page.request.post(f"{address}/review", data=who).json()["digest"]
        changed = page.request.post(f"{address}/submit", data=who | {"username": "bob", "reviewed": reviewed})
        assert "Review them again" in changed.text() and not service.submissions
        press(page, "Review the answers")
        press(page, "Send these")
        expect(page.locator("#submission")).to_contain_text("100.0%", **SLOW)
        page.reload()
        expect(open_tab(page)).to_contain_text("The course's score: 100.0%", **SLOW)

        with page.expect_popup() as opened:
            panel.get_by_role("link", name="Open the report").click()
        opened.value.locator("#q2 > summary").click()
        expect(opened.value.locator("#q2 .sg-answer")).to_have_count(3, **SLOW)
        assert browser.new_context().request.get(opened.value.url).status == 404

        expect(panel.locator("td:first-child").get_by_role("link", name="Steps")).to_have_count(5)
        (link := panel.get_by_role("link", name="Steps").nth(3)).click()
        expect(page.locator("#timeline .sg-answer")).to_contain_text("heron", **SLOW)
        expect(page.locator("#conversations a")).to_have_count(0)
        page.go_back()
        expect(link).to_be_in_viewport()


@pytest.mark.slow
def test_own_questions_resume_run_again_and_compare(page, script, server, tmp_path):
    script.respond = lambda _: code("final_answer('Lyon')")
    send(page, "A chat of the usual team.")
    expect(page.locator(".sg-answer")).to_be_visible()
    (mine := tmp_path / "cities.csv").write_text("Question,Final answer\nWhich city?,Lyon\n")
    (other := tmp_path / "metadata.csv").write_text("Question,Final answer\nWhich river?,Saône\n")
    panel, new, old = open_tab(page), page.locator("#new-run"), page.locator("#old-run")

    def plans():
        return [json.loads(path.read_text())["plan"] for path in sorted(server.folder.rglob("order.json"))]

    named = {"source": OWN, "limits": {}, "files": [{"path": str(mine), "name": mine.name}]}
    assert page.request.post(f"{server.url}stepglass/evaluations", data=named).status == 410  # not uploaded
    choose(page, "source", "Your own")
    upload(new, mine)
    new.get_by_label("Dollars").fill("3")
    press(page, "Start a run")
    label = field(page, "run").locator(":checked")
    expect(label).to_have_text(re.compile("cities.csv.*assistant.*1 of 1"), **SLOW)
    new.get_by_label("Repeats").fill("5")
    new.get_by_label("Seconds").fill("7")
    press(page, "Change this run's limits")
    upload(old, other)
    press(page, "Resume")
    expect(old.locator(".sg-alert")).to_contain_text("does not lack metadata.csv")
    old.get_by_label("Remove metadata.csv").click()
    expect(old.get_by_label("Dollars")).to_have_value("3")
    old.get_by_label("Dollars").fill("")
    press(page, "Resume")
    expect(old.locator("[aria-busy=true]")).to_have_count(0)
    assert [plans()[0][limit] for limit in ("repeat", "time_limit", "max_cost")] == [1, 600, None]

    choose(page, "team", "shorts")
    press(page, "Run again")
    expect(label).to_have_text(re.compile("cities.csv.*shorts.*of 1"), **SLOW)
    choose(page, "other", "assistant")
    expect(panel).to_contain_text("From A to B")
    expect(panel.locator(".questions")).to_contain_text("Which city?")
    page.get_by_role("link", name="A chat of").click()
    expect(page.locator("#choices [name=team]")).to_have_value("")
    expect(page.locator("#timeline .sg-answer")).to_be_visible()
    open_tab(page)
    press(page, "New chat")
    expect(page.locator("#message textarea")).to_be_focused()


@pytest.mark.slow
def test_late_replies_overwrite_neither_typing_nor_a_newer_choice(page, script, server, tmp_path):
    go_on = threading.Event()
    script.respond = lambda _: go_on.wait(100) and code("final_answer('Lyon')")
    with_latency(page, 250)
    panel, new, old = open_tab(page), page.locator("#new-run"), page.locator("#old-run")
    label = field(page, "run").locator(":checked")

    def start(name, seconds):
        (file := tmp_path / name).write_text(f"Question,Final answer\nWhat is in {name}?,Lyon\n")
        upload(new, file)
        new.get_by_label("Seconds").fill(seconds)
        press(page, "Start a run")

    choose(page, "source", "Your own")
    start("a.csv", "soon")
    expect(new.locator(".sg-alert")).to_contain_text("Seconds must be a plain number")
    start("a.csv", "111")
    expect(label).to_have_text(re.compile("a.csv.*running"))
    press(page, "Halt the run")
    expect(panel).to_contain_text("not finished: 1")
    assert "running" not in label.text_content()

    # The second run keeps replies coming while the first is open.
    start("b.csv", "222")
    expect(label).to_have_text(re.compile("b.csv.*running"))
    choose(page, "run", "a.csv")
    press(page, "Change this run's limits")
    expect(old.get_by_label("Seconds")).to_have_value("111")
    old.get_by_label("Seconds").fill("333")
    go_on.set()
    expect(field(page, "run")).to_contain_text(re.compile("b.csv.*1 of 1"), **SLOW)
    expect(old.get_by_label("Seconds")).to_have_value("333")
    expect(new.get_by_label("Seconds")).to_have_value("222")

    held = []
    page.route("**/stepglass/evaluations?*", lambda route: held.append(route), times=1)
    choose(page, "run", "b.csv")
    eventually(lambda: page.wait_for_timeout(20) or held)
    expect(old.get_by_role("button", name="Resume")).to_be_disabled()
    choose(page, "run", "a.csv")
    expect(old.get_by_role("button", name="Resume")).to_be_enabled()
    with page.expect_request_finished(lambda request: request == held[0].request):
        held[0].continue_()
    press(page, "Resume")
    expect(label).to_have_text(re.compile("a.csv.*1 of 1"), **SLOW)

    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Delete the run")
    expect(label).to_contain_text("b.csv")
    expect(old.get_by_label("Seconds")).to_have_value("222")
    choose(page, "model", "Another model")
    page.get_by_label("Any LiteLLM id").fill("openai/mine")
    press(page, "Use it")
    expect(field(page, "model")).to_have_value("openai/mine")
    expect(page.locator("#choices [name=model]")).to_have_value("openai/scripted")


@pytest.fixture
def public(make_app, service, model, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    model.respond = solve
    return Evaluations(AccessPolicy(make_app(public=True, allow_hosts="127.0.0.1")))


def bring_key(runs, visitor, model):
    runs.policy.keep_key(visitor, "openai/scripted", Access("visitor-key", model.url))


def finished(runs, visitor, id):
    folder = runs.folder(visitor, id)
    eventually(lambda: folder not in runs.running, 60)
    return runs.record(folder)


def test_a_guest_pays_for_their_own_run_and_nobody_else_sees_it(public, model, service):
    plan = Plan("course", skip_missing=True)
    with pytest.raises(Refused, match="your own credit"):
        public.start(ADA, plan, Options(), [])
    bring_key(public, ADA, model)
    id = public.start(ADA, plan, Options(approve=True), [])
    record = finished(public, ADA, id)
    assert [result.status for result in record.results()].count("answered") == 4
    assert all(
        "visitor-key" in (sent := str(one["headers"])) and "owner" not in sent for one in model.requests
    )
    assert not any(key for _, key in service.seen)
    assert public.folders(BOB) == []
    with pytest.raises(Refused, match="someone else"):
        public.delete(BOB, id)
    public.delete(ADA, id)
    assert not record.folder.exists() and not public.policy.app.store.record(
        record.attempts()[0].conversation
    )


def test_only_a_visitors_own_token_opens_the_gated_dataset(public):
    with pytest.raises(Refused, match="gated"):
        public.start(Visitor("", "browser:host", is_host=True), Plan("gaia"), Options(), [])
    host = Visitor("", account="hub:1", hub_token=TOKEN, is_host=True)
    assert all(
        one.correct
        for one in finished(public, host, public.start(host, Plan("gaia"), Options(), [])).results()
    )


def test_a_forgotten_key_halts_the_run_and_the_owner_never_pays(public, model):
    def respond(request):
        public.policy.forget_keys(ADA)
        return solve(request)

    model.respond = respond
    bring_key(public, ADA, model)
    record = finished(public, ADA, public.start(ADA, Plan("course", first=2, parallel=1), Options(), []))
    assert len(model.requests) == 1 and "your own credit" in public.order(record.folder).notes[-1]


def test_own_questions_are_uploaded_and_never_named(public, model, tmp_path):
    bring_key(public, ADA, model)
    (file := tmp_path / "metadata.csv").write_text("Question;Final answer\nWhich city?;lyon\n")
    with pytest.raises(Refused, match="from the list"):
        public.start(ADA, Plan(str(tmp_path)), Options(), [])
    assert finished(public, ADA, public.start(ADA, Plan(OWN), Options(), [file])).results()[0].correct


@pytest.mark.parametrize("typed", [{"tokens": "0.5"}, {"repeat": "1.5"}, {"tokens": "1,000"}])
def test_a_count_that_is_not_whole_is_refused(typed):
    with pytest.raises(Refused, match="plain whole number"):
        TypedLimits(**typed).applied_to(Plan("practice"))


def test_runs_are_compared_under_their_files_names_and_a_row_number_pairs_no_strangers(
    public, model, tmp_path
):
    bring_key(public, ADA, model)
    model.respond, folders = lambda _: code("final_answer('Lyon')"), []
    for name, rows in (
        ("a.csv", ["Which city?", "Where is silk made?"]),
        ("b.csv", ["Which city, then?", "Who won?"]),
    ):
        (file := tmp_path / name).write_text(
            "Question;Final answer\n" + "".join(f"{row};Lyon\n" for row in rows)
        )
        folders.append(finished(public, ADA, public.start(ADA, Plan(OWN), Options(), [file])).folder)
    shown = of_run(public, folders[1], None, folders[0])
    assert "only in A: 1, only in B: 1, same: 1" in shown and "a.csv" in shown and "b.csv" in shown
