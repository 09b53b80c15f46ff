"""A shared folder can be read in place, and nothing more."""

import pytest
from starlette.testclient import TestClient

from stepglass.core.settings import Settings, load_settings
from stepglass.runtime.app import LOCAL
from stepglass.sandbox.contract import SandboxError
from stepglass.sandbox.manager import SandboxManager
from stepglass.web.http.downloads import download
from stepglass_tools.base.folder import WorkFolder
from tests.scripted import code
from tests.talk import ask, cell, of, printed, whole

CHANGES = [
    "open('sales/a.csv', 'a')",
    "open('sales/new.csv', 'w')",
    "os.remove('sales/a.csv')",
    "os.rename('sales/a.csv', 'mine.csv')",
    "os.truncate('sales/a.csv', 0)",
    "os.open('sales/a.csv', os.O_RDONLY | os.O_TRUNC)",
    "os.mkdir('sales/more')",
]
WAYS_OUT = ["sales/out/secret.txt", "sales/secret.txt", "sales/../private/secret.txt"]


@pytest.fixture
def sales(tmp_path):
    folder, private = tmp_path / "sales", tmp_path / "private"
    folder.mkdir(), private.mkdir()
    (folder / "a.csv").write_text("city,n\nOslo,3\n")
    (folder / "big.bin").write_bytes(bytes(3 * 2**20))
    (private / "secret.txt").write_text("hidden-words")
    (folder / "out").symlink_to(private)
    (folder / "secret.txt").symlink_to(private / "secret.txt")
    return folder


def test_code_and_tools_read_it_in_place_and_can_neither_change_nor_leave_it(make_app, model, sales):
    app = make_app(sandbox="auto", folders=[sales], disk_mb=1)
    chat = app.create(LOCAL)
    model.say(
        code("import os\nprint(open('sales/a.csv').read(), read_file('sales/a.csv').tables[0].n.sum())"),
        code("final_answer(1)"),
    )
    events = ask(chat)
    assert not of(events, "step_ended")[0].failure
    assert printed(events) == "city,n\nOslo,3\n 3\n"
    assert "sales/ is read-only, and holds 2 files: a.csv (14 B), big.bin" in whole(model.requests[0])
    for attempt in [
        *CHANGES,
        *(f"print({how}({name!r}))" for name in WAYS_OUT for how in ("open", "read_file")),
    ]:
        assert of(cell(chat, attempt), "step_ended")[0].failure.kind in (
            "PermissionError",
            "ToolError",
            "OSError",
        )
    assert (sales / "a.csv").read_text() == "city,n\nOslo,3\n" and len(list(sales.iterdir())) == 4
    assert chat.files.size() < 2**20

    branch = app.branch(chat, of(events, "step_started")[1].seq, LOCAL)
    assert not of(branch.feed.events, "notice")
    assert printed(cell(branch, "os.chdir('sales')\nprint(len(read_file('a.csv').tables))")) == "1\n"
    app.delete(chat.id)
    assert (sales / "a.csv").exists()


def test_a_link_that_is_moved_into_a_checked_path_is_not_followed(sales, tmp_path, monkeypatch):
    work = tmp_path / "work"
    work.mkdir()
    (work / "moved").symlink_to(sales)
    monkeypatch.setattr(WorkFolder, "find", lambda *_: work / "moved/out/secret.txt")
    with pytest.raises(OSError):
        WorkFolder(work, shared=(sales,)).open("moved/out/secret.txt")


def test_a_download_is_the_file_that_was_checked(sales, tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "mine").mkdir()
    (work / "mine/secret.txt").write_text("my own")
    response = download(WorkFolder(work, shared=(sales,)), "mine/secret.txt")
    (work / "mine").rename(work / "gone")
    (work / "mine").symlink_to(sales)
    assert TestClient(response).get("/").text == "my own"


def test_a_folder_that_would_open_keys_or_conversations_is_refused(sales, tmp_path, monkeypatch):
    monkeypatch.chdir(sales)
    (sales / ".env").touch()
    for folder, data, why in [
        (sales, tmp_path / "data", r"could read .*\.env"),
        (tmp_path / "private", tmp_path / "private/data", "could read .*data"),
        (tmp_path / "absent", tmp_path / "data", "no folder"),
    ]:
        with pytest.raises(SandboxError, match=why):
            SandboxManager(Settings(folders=[folder], data=data), public=False)


def test_the_owner_of_a_public_app_is_told_who_can_read_it(sales, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEPGLASS_FOLDERS", "sales, private")
    SandboxManager(load_settings(data=tmp_path / "data"), public=True).close()
    assert f"every visitor can read all of {sales}" in caplog.text


def test_limits_follow_the_machine_only_on_a_private_app_and_count_as_unset(monkeypatch):
    monkeypatch.setattr("stepglass.core.machine.memory_mb", lambda: 64_000)
    monkeypatch.setattr("stepglass.core.machine.free_disk_mb", lambda _: 400_000)
    private, public = Settings(), Settings(public=True)
    assert (private.memory_mb, private.disk_mb, private.upload_mb) == (32_000, 200_000, 100_000)
    assert (public.memory_mb, public.disk_mb, public.upload_mb) == (2048, 1024, 200)
    assert "memory_mb" not in private.model_fields_set and Settings(memory_mb=500).memory_mb == 500
