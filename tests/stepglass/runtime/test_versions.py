import pytest

from stepglass.core.errors import Refused
from stepglass.core.family import versions_in
from tests.scripted import code
from tests.stepglass.loop.custom.conftest import app_of, theirs  # noqa: F401
from tests.stepglass.runtime.test_steering import HOLD, chat, release  # noqa: F401
from tests.talk import ask, cell, of, until, whole


def run(branch, source=None):
    return list(branch.follow(branch.resume(source)))[-1].text


def versions(app, one):
    family = {other.id: other.lineage for other in app.store.family(app.store.record(one.id).family)}
    return [(found.ids, found.current) for found in versions_in(one.feed.events, one.id, family)]


def test_retry_and_edit_start_from_the_moment_of_their_message(chat, model, tmp_path):  # noqa: F811
    app = chat._services
    (memo := tmp_path / "memo.txt").write_text("heron")
    spoil = code("n += 1\ntext = open('memo.txt').read()\nopen('memo.txt', 'w')\nfinal_answer(f'{n} {text}')")
    model.say(code("n = 1\nfinal_answer(n)"), *[spoil] * 3)
    ask(chat, "Begin.")
    [message] = of(ask(chat, "Add one.", [memo]), "message")
    retried = app.branch_at_message(chat, message.seq, "local")
    assert run(retried) == "2 heron" and whole(model.requests[-1]) == whole(model.requests[-2])
    edited = app.branch_at_message(retried, message.seq, "local", "Count on.")
    assert run(edited) == "2 heron"
    assert "Add one." not in (told := whole(model.requests[-1])) and "Count on." in told
    assert versions(app, chat) == [([chat.id, edited.id], 0), ([chat.id, retried.id], 0)]
    assert versions(app, edited) == [([retried.id, edited.id], 1)]
    assert [record.id for record in app.store.records(["local"])] == [edited.id]
    assert [record.id for record in app.store.records(["local"], "add ONE")] == [retried.id]
    with pytest.raises(Refused, match="not a message"):
        app.branch_at_message(chat, message.seq + 1, "local")


def test_retry_keeps_what_was_said_in_mid_run(make_app, model):
    app = make_app()
    first = app.create("local")
    model.say(code(HOLD), code("final_answer(1)"), code("final_answer(2)"))
    until(first, "output", first.ask("Count sheep."))
    after = first.steer("Goats instead.")
    release(first)
    list(first.follow(after))
    run(app.branch_at_message(first, 1, "local"))
    assert model.last_text().endswith("Count sheep.\n\nGoats instead.")


def test_edits_of_an_edit_are_versions_of_one_step(make_app):
    app = make_app()
    chats = [app.create("ann")]
    cell(chats[0], "x = 0")
    for number in (1, 2):
        chats.append(app.branch(chats[-1], of(chats[-1].feed.events, "step_started")[-1].seq, "ann"))
        run(chats[-1], f"x = {number}")
    assert versions(app, chats[1]) == [([one.id for one in chats], 1)]
    others = app.branch(chats[0], of(chats[0].feed.events, "step_started")[0].seq, "bob")
    assert app.store.record(others.id).family == others.id


def test_search_finds_titles_and_file_names_in_any_case(make_app, model, tmp_path):
    app = make_app()
    (file := tmp_path / "Übersicht.txt").write_text("a")
    model.say(code("open('Größen.txt', 'w')\nfinal_answer(['Done.', 'Größen.txt'])"))
    ask(one := app.create("ann"), "Go.", [file])
    app.store.rename(one.id, "Équipe")
    for words in ("éQUIPE", "übersicht", "GRÖSSEN"):
        assert [record.id for record in app.store.records(["ann"], words)] == [one.id]


def test_a_title_follows_an_edited_first_message_unless_it_was_chosen(make_app, model):
    app = make_app()
    talk = app.create("local")
    model.say(code("final_answer(1)"))
    first = ask(talk, "My password is sesame.")[0]
    assert app.store.record(app.branch_at_message(talk, first.seq, "local", "Sum it.").id).title == "Sum it."
    app.store.rename(talk.id, "Sums")
    assert app.store.record(app.branch_at_message(talk, first.seq, "local", "Sum it.").id).title == "Sums"
