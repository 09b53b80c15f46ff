import sqlite3

import psutil
import pytest
import sqlalchemy as sa

from stepglass.core import events as ev
from stepglass.core import store
from stepglass.core.errors import Refused
from stepglass.core.options import Access, Options
from tests.scripted import Say, Scripted, code
from tests.stepglass_tools.remote.apps import running
from tests.stepglass_tools.website import Site
from tests.talk import ask, eventually, of, printed, until, whole


def test_variables_last_across_a_failed_step_and_turns(chat, model):
    model.say(
        code("x = 20\nprint('before')\n1 / 0"), code("final_answer(x + 1)"), code("final_answer(x * 2)")
    )
    events = ask(chat)
    failure = of(events, "step_ended")[0].failure
    assert (failure.kind, failure.line) == ("ZeroDivisionError", 3)
    assert '"<step 1>", line 3' in failure.traceback
    assert "before" in model.last_text() and "1 / 0" in model.last_text()
    assert events[-1].text == "21"
    assert ask(chat, "And doubled?")[-1].text == "40"
    assert "Answer given: 21" in whole(model.requests[-1])


def test_conversations_share_nothing_and_do_not_wait(make_app, model):
    app = make_app()
    first, second = app.create("a"), app.create("b")
    model.say(code("secret = 1\nopen('mine', 'w')\nprint('up')\nwhile True: pass"))
    first.ask("Go.")
    until(first, "output")
    model.say(code("import os\nfinal_answer(['secret' in globals(), os.listdir().count('mine')])"))
    assert ask(second)[-1].text == "[False, 0]"
    assert first.busy


def test_no_key_reaches_the_sandbox_or_the_store(make_app, model, monkeypatch, tmp_path):
    monkeypatch.setenv("SOME_API_KEY", "leaky-key-4567")
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "lookup.py").write_text(
        'import os\ndef lookup(word: str) -> str:\n    "Looks up."\n'
        '    raise OSError("GET /?key=" + os.environ["SOME_API_KEY"])\n'
    )
    app = make_app(tools=tmp_path / "own")
    model.say(code("import os\nprint(os.environ)\nlookup('a')"), Say("Wrong key owner-key-0123", status=401))
    events = ask(app.create("local"))
    assert "key=[hidden]" in of(events, "tool_returned")[0].error
    assert events[-1].reason == "failed"
    kept = b"".join(path.read_bytes() for path in app.settings.data.rglob("*") if path.is_file())
    assert b"GET /?key=" in kept and b"leaky-key" not in kept and b"owner-key" not in kept


@pytest.mark.parametrize("reply", [code("y = 2\nprint('up')\nwhile True: pass"), Say("Hm " * 999, pace=0.1)])
def test_stop_leaves_the_conversation_usable(chat, model, reply):
    model.say(code("x = 7"), reply)
    chat.ask("Go.")
    until(chat, "output") if isinstance(reply, str) else until(chat, "delta", where=lambda e: "Hm" in e.text)
    chat.stop()
    assert list(chat.follow())[-1].reason == "stopped"
    assert len(of(chat.feed.events, "usage")) == 2
    model.say(code("final_answer(x)"))
    assert ask(chat)[-1].text == "7"


def test_a_run_that_failed_for_its_key_can_be_continued(chat, model):
    model.say(code("x = 5"), Say("No credit.", status=402), code("final_answer(x)"))
    assert ask(chat)[-1].reason == "failed"
    assert list(chat.follow(chat.resume()))[-1].text == "5"


def test_one_run_at_a_time(chat, model):
    model.say(Say(code("final_answer(1)"), delay=30))
    chat.ask("Go.")
    with pytest.raises(Refused, match="still working"):
        chat.ask("Again.")


def test_bad_messages_are_refused_and_leave_no_trace(make_app, tmp_path):
    chat = make_app(message_chars=10, upload_mb=1).create("local")
    (tmp_path / "big").write_bytes(bytes(2**20 + 1))
    for text, files, cause in [
        (" ", [], "empty"),
        ("x" * 11, [], "limit is 10"),
        ("a", [tmp_path / "absent.csv"], "no file"),
        ("a", [tmp_path], "1 MB"),
        ("a", [tmp_path / "big"], "1 MB"),
    ]:
        with pytest.raises(Refused, match=cause):
            chat.ask(text, files)
    assert not chat.feed.events


def test_attachments_keep_their_names_and_never_overwrite(chat, model, tmp_path):
    (file := tmp_path / "売上 2026.csv").write_text("市;数\n東京;3\n")
    model.say(code("final_answer(open('売上 2026.csv').read())"), code("final_answer(1)"))
    assert ask(chat, "合計は?", [file])[-1].text == "市;数\n東京;3\n"
    assert "市;数" in model.last_text()
    [again] = ask(chat, "", [file])[0].files
    assert (again.name, again.table) == ("売上 2026-2.csv", "市,数\n東京,3")


def test_a_new_server_finds_memory_files_and_variables(make_app, model):
    app = make_app()
    chat = app.create("local")
    model.say(code("def twice(n): return 2 * n\nopen('kept.txt', 'w').write('4')\nfinal_answer('noted')"))
    ask(chat, "Remember the heron.")
    chat.release_worker()
    again = make_app().open(chat.id)
    assert again.feed.events == chat.feed.events
    model.say(code("final_answer(twice(int(open('kept.txt').read())))"))
    assert ask(again)[-1].text == "8"
    assert "heron" in whole(model.requests[-1])


def test_a_run_in_another_process_is_not_marked_as_cut_off(make_app, chat, model):
    model.say(Say("…", delay=30))
    chat.ask("Go.")
    with pytest.raises(Refused, match="another process"):
        make_app().open(chat.id)


def test_a_full_disk_gives_a_clear_error_and_corrupts_nothing(make_app, model):
    app = make_app()
    chat = app.create("local")
    pages = [1]

    @sa.event.listens_for(app.store._engine, "begin")
    def cap(connection):
        connection.exec_driver_sql(f"PRAGMA max_page_count={pages[0]}")

    model.say(code("x = 3\nprint('a' * 25000)"))
    last = ask(chat)[-1]
    assert last.reason == "failed" and "disk is full" in last.text
    pages[0] = 100_000
    model.say(code("final_answer('again')"))
    assert ask(chat)[-1].text == "again"
    assert app.store.load(chat.id) == chat.feed.events


def test_a_store_from_a_newer_version_is_refused_and_an_older_one_is_migrated(make_app, monkeypatch):
    app = make_app()
    chat = app.create("local")
    add_column = lambda db: db.exec_driver_sql("ALTER TABLE conversations ADD COLUMN later TEXT")  # noqa: E731
    with monkeypatch.context() as later:
        later.setattr(store, "MIGRATIONS", [*store.MIGRATIONS, add_column])
        assert make_app().store.record(chat.id)
    assert (
        sqlite3.connect(app.settings.data / "stepglass.db")
        .execute("SELECT later FROM conversations")
        .fetchall()
    )
    with pytest.raises(Refused, match="newer Stepglass"):
        make_app()


def test_search_rename_and_delete(make_app, model):
    app = make_app()
    one, other = app.create("ann"), app.create("bob")
    model.respond = lambda _: code("final_answer('ÉCLAIR at 100%')")
    ask(one, "Name a\npastry"), ask(other, "Another")
    assert [record.title for record in app.store.records(["ann"], "éclair")] == ["Name a pastry"]
    assert not app.store.records(["ann"], "%%")
    app.store.rename(one.id, "Sweets")
    assert [record.id for record in app.store.records(None, "sweets")] == [one.id]
    app.delete(one.id)
    assert not one.files.root.exists() and not app.store.load(one.id) and app.store.load(other.id)


def test_editing_a_step_branches_with_the_variables_from_just_before_it(make_app, model):
    app = make_app()
    chat = app.create("local")
    model.say(code("n = [ask_model('Pick.')]"), "7", code("n.append('old')"), code("final_answer(n)"))
    original = ask(chat)
    branch = app.branch(chat, of(original, "step_started")[1].seq, "local")
    model.say(code("final_answer(n)"))
    events = list(branch.follow(branch.resume("n.append('new')")))
    assert events[-1].text == "['7', 'new']"
    assert not of(events, "tool_called") and "old" not in whole(model.requests[-1]).split("Go.")[1]
    assert app.store.load(chat.id) == [event for event in original if event.stored]
    model.say(code("final_answer(n)"))
    assert ask(chat)[-1].text == "['7', 'old']"


def test_a_branch_says_when_its_variables_are_gone(make_app, model):
    app = make_app()
    chat = app.create("local")
    model.say(code("n = 1"), code("final_answer(n)"))
    second = of(ask(chat), "step_started")[1].seq
    chat.release_worker()
    for path in chat.files.states.iterdir():
        path.unlink()
    assert "no longer saved" in of(app.branch(chat, second, "local").feed.events, "notice")[0].text


def test_the_agent_sees_a_cell_that_the_user_ran(chat, model):
    events = list(chat.follow(chat.run_cell("rate = 3\nrate * 14")))
    assert printed(events) == "42\n" and events[-1].reason == "done" and not model.requests
    model.say(code("final_answer(rate)"))
    assert ask(chat)[-1].text == "3"
    assert "rate * 14" in model.last_text() and "42" in model.last_text()


def test_each_step_waits_for_run_edit_or_reject(make_app, model):
    chat = make_app().create("local", Options(approve=True))
    model.say(code("open('no', 'w')"), code("x = 1"), code("final_answer(x)"))
    seen = chat.ask("Go.")
    for choice, source in [("reject", ""), ("edit", "x = 2"), ("run", "")]:
        waiting = until(chat, "waiting", seen)
        chat.decide(ev.Decided(step=waiting.step, choice=choice, code=source))
        seen = waiting.seq
    assert list(chat.follow())[-1].text == "2"
    assert not chat.files.work.names()
    told = whole(model.requests[-1])
    assert "refused to run" in told and "x = 2" in told and "x = 1" not in told


def test_idle_conversations_give_up_their_workers_and_resume(make_app, model):
    app = make_app(idle_seconds=0.2)
    chat = app.create("local")
    model.say(code("import os\nx = 9\nfinal_answer(os.getpid())"), code("final_answer(x)"))
    worker = int(ask(chat)[-1].text)
    eventually(lambda: not psutil.pid_exists(worker))
    assert ask(app.open(chat.id))[-1].text == "9"


def test_live_workers_are_capped(make_app, model):
    app = make_app(workers=1)
    model.say(Say("…", delay=30))
    app.create("a").ask("Go.")
    with pytest.raises(Refused, match="Every worker is busy"):
        app.create("b").ask("Go.")


def test_only_old_anonymous_conversations_expire(make_app):
    app = make_app(public=True, idle_seconds=0.1, expiry_days=1e-6)
    signed_in, anonymous = app.create("hub:1").id, app.create("browser:1").id
    eventually(lambda: not app.store.record(anonymous))
    assert app.store.record(signed_in)


def test_the_owners_key_goes_only_to_the_owners_endpoint_and_models(make_app, model):
    app = make_app(allow_hosts="127.0.0.1", public=True)
    chat = app.create("a", Options(model="openai/dear"))
    with pytest.raises(Refused, match="not offered here"):
        chat.ask("Go.")
    with Scripted(code("final_answer(1)")) as theirs:
        assert list(chat.follow(chat.ask("Go.", access=Access(api_base=theirs.url))))[-1].text == "1"
    assert "owner-key" not in str(theirs.requests) and not model.requests
    assert app.model_policy.owners("openrouter/other").api_key is None


def test_a_visitors_endpoint_is_held_to_public_addresses(chat, model):
    last = list(chat.follow(chat.ask("Go.", access=Access("theirs", model.url))))[-1]
    assert last.reason == "failed" and not model.requests


def test_a_late_follower_gets_the_reply_so_far(chat, model):
    text = code("final_answer(1)", "One word after another, slowly.")
    model.say(Say(text, pace=0.03))
    chat.ask("Go.")
    until(chat, "delta", where=lambda event: "," in event.text)
    late = list(chat.follow())
    assert "".join(event.text for event in of(late, "delta")) == text
    assert not of(chat.feed.events, "delta")


def test_a_japanese_question_goes_from_search_to_page_to_answer(make_app, model):
    with Site() as site:
        hit = {"title": "東海道本線", "url": f"{site.url}/line", "description": "駅の一覧"}
        site.pages["/search"] = {"web": {"results": [hit]}}
        site.pages["/line"] = (
            '<html lang="ja"><title>東海道本線</title><body><table><tr><th>駅<th>距離 (km)'
            "<tr><td>東京<td>0.0<tr><td>大阪<sup>[1]</sup><td>556.4</table>"
        )
        app = make_app(brave_api_key="key", brave_url=f"{site.url}/search", allow_hosts="127.0.0.1")
        model.say(
            code("hits = web_search('東京 大阪 距離')\nprint(hits)"),
            code("page = visit_webpage(hits[0].url)\nprint(page)"),
            code(
                "km = page.tables[0].set_index('駅').loc['大阪', '距離 (km)']\n"
                "final_answer(f'約{km / 10 / 24:.1f}日')"
            ),
        )
        events = ask(app.create("local"), "東京から大阪まで時速10kmで何日かかりますか。")
    assert events[-1].text == "約2.3日"
    assert [call.name for call in of(events, "tool_called")] == ["web_search", "visit_webpage"]
    assert site.requests[0].query["q"] == "東京 大阪 距離" and "距離 (km)" in model.last_text()


def test_an_upload_read_file_and_a_space_work_under_monty(make_app, model, tmp_path):
    (tmp_path / "words.csv").write_text("word;n\nheron;2\n")
    with running() as url:
        app = make_app(sandbox="monty", spaces=f"shout={url}/single/")
        model.say(
            code("rows = read_file('words.csv').tables[0]\nprint(rows)"),
            code("final_answer(shout(rows[1][0]))"),
        )
        events = ask(app.create("local"), "Shout it.", [tmp_path / "words.csv"])
    assert printed(events) == "[['word', 'n'], ['heron', 2]]\n" and "HERON" in events[-1].text
    assert "no numpy" in whole(model.requests[0])


def test_a_space_that_is_down_is_named_and_the_run_goes_on(make_app, model):
    with Site() as site:
        model.say(code("final_answer(1)"))
        events = ask(make_app(spaces=f"gone={site.url}").create("local"))
    assert "gone is not available" in of(events, "notice")[0].text and events[-1].text == "1"
