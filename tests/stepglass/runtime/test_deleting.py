import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import sqlalchemy as sa

from stepglass.core.errors import Refused
from tests.scripted import Say, code
from tests.talk import ask, cell


def stored(app):
    return b"".join(path.read_bytes() for path in app.settings.data.rglob("*") if path.is_file())


def test_deleted_text_is_in_no_file(make_app, model):
    app = make_app()
    chat, kept = app.create("local"), app.create("local")
    model.respond = lambda _: code("final_answer(1)")
    ask(chat, "The heron's secret. " * 1000), ask(kept, "The crane's.")
    assert b"heron" in stored(app)
    app.delete(chat.id)
    assert b"heron" not in stored(app) and b"crane" in stored(app)


def test_deleting_works_on_a_full_disk(make_app):
    app = make_app()
    chat = app.create("local")
    cell(chat, "open('big', 'w').write('heron')")
    chat.release_worker()

    @sa.event.listens_for(app.store._engine, "do_execute")
    def full(cursor, statement, *_):
        if not statement.startswith("SELECT") and (chat.files.work.root / "big").exists():
            raise sqlite3.OperationalError("database or disk is full")

    with pytest.raises(Refused, match="Delete a conversation"):
        app.create("local")
    app.delete(chat.id)
    assert not app.store.record(chat.id) and b"heron" not in stored(app)
    assert (app.settings.data / "ballast").stat().st_size


def test_a_deleted_conversation_starts_no_run(make_app):
    app = make_app()
    chat = app.create("local")
    app.delete(chat.id)
    with pytest.raises(Refused, match="no such conversation"):
        chat.ask("Go.")
    assert not chat.files.root.exists()


def test_deleting_while_sending_leaves_nothing_and_logs_nothing(make_app, model, caplog):
    app = make_app()
    model.respond = lambda _: Say(code("final_answer(1)"), delay=0.01)

    def send(id):
        with suppress(Refused):
            for _ in range(3):
                ask(app.open(id))

    with ThreadPoolExecutor(1) as pool:
        for number in range(15):
            id = app.create("local").id
            sending = pool.submit(send, id)
            threading.Event().wait(number * 0.002)
            app.delete(id)
            sending.result()
    assert not list((app.settings.data / "conversations").iterdir()) and not caplog.records


def test_a_follower_does_not_wait_for_the_store(make_app, model):
    app = make_app()
    chat, writing, followed = app.create("local"), threading.Event(), threading.Event()
    in_time = []

    @sa.event.listens_for(app.store._engine, "do_execute")
    def hold(cursor, statement, *_):
        if statement.startswith("INSERT INTO events") and not writing.is_set():
            writing.set()
            in_time.append(followed.wait(5))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(cell, chat, "1")
        writing.wait()
        with chat.feed.following(0, print):
            followed.set()
    assert in_time == [True]


def test_reading_does_not_wait_for_a_write(make_app):
    app = make_app()
    id = app.create("local").id
    with ThreadPoolExecutor(1) as pool, app.store.transaction() as db:
        db.exec_driver_sql("DELETE FROM ledger")
        assert pool.submit(app.open, id).result(10).id == id
