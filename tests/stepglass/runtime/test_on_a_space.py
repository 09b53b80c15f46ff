import sqlite3
from contextlib import closing
from contextvars import ContextVar
from types import SimpleNamespace

import psutil
import pytest

from stepglass.core import events as ev
from stepglass.models import complete
from stepglass.teams.conversation_tools import ConversationTools
from tests.scripted import code
from tests.talk import ask, of, whole


def test_a_model_call_sees_the_variables_of_the_request(chat, model, monkeypatch):
    visit, seen, attempt = ContextVar("visit", default=None), [], complete._attempt
    monkeypatch.setattr(complete, "_attempt", lambda *given: seen.append(visit.get()) or attempt(*given))
    for visitor in ("first", "second"):
        visit.set(visitor)
        model.say(code("final_answer(1)"))
        ask(chat)
    assert seen == ["first", "second"]


def test_a_missing_tool_is_named_in_each_run_and_forgotten_when_it_is_back(chat, model, monkeypatch):
    def without_painter(self, options, agent, token, stop, notify):
        notify("painter is not available.")
        return []

    model.respond = lambda body: code("final_answer(1)")
    with monkeypatch.context() as patch:
        patch.setattr(ConversationTools, "tools", without_painter)
        assert [len(of(ask(chat), "notice")) for _ in range(2)] == [1, 1]
    ask(chat)
    assert [whole(request).count("not available") for request in model.requests] == [1, 1, 0]
    stored = '{"type": "notice", "text": "painter is not available. It is asleep."}'
    assert ev.read_event(stored).remembered == "this_run"


@pytest.mark.parametrize("kind, journal", [("fuse.hf-mount", "delete"), ("nfs4", "delete"), ("ext4", "wal")])
def test_there_is_no_write_ahead_log_on_a_mounted_bucket(make_app, tmp_path, monkeypatch, kind, journal):
    mounts = [SimpleNamespace(mountpoint=str(at), fstype=fs) for at, fs in (("/", "nfs"), (tmp_path, kind))]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    make_app().create("local")
    with closing(sqlite3.connect(tmp_path / "data" / "stepglass.db")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == (journal,)
