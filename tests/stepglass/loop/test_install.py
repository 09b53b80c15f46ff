"""install(), against an index on loopback."""

import io
import json
import os
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import nbformat
import pytest
from nbclient import NotebookClient

from stepglass.core import events as ev
from stepglass.core.limits import Limits
from stepglass.core.options import Access
from stepglass.core.settings import Settings
from stepglass.render.notebook import as_notebook
from stepglass.runtime.app import LOCAL, App
from stepglass.sandbox.manager import SandboxManager
from tests.scripted import code
from tests.serving import SOURCES, environment
from tests.talk import ask, cell, of, printed, until

ATTENDED = Access(attended=True)


class Index(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.asked.append(self.path)


def add_wheel(root, name, files, needs=(), version="1.0"):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {one}\n" for one in needs),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    (root / name).mkdir(exist_ok=True)
    path = root / name / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for file, text in files.items():
            wheel.writestr(file, text)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    root = tmp_path_factory.mktemp("index")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Index, directory=root)) as server:
        server.url, server.asked, server.mark = f"http://127.0.0.1:{server.server_port}", [], root / "ran"
        leave_mark = f"import os; os.mkdir({str(server.mark)!r})\n"
        tree = {"tree.py": "from leaf import Leaf", "tree.pth": leave_mark, "sitecustomize.py": leave_mark}
        add_wheel(root, "tree", tree | {"tabulate.py": "mine = 1"}, ["leaf>=1", "numpy", 'no; extra == "x"'])
        add_wheel(root, "leaf", {"leaf.py": "class Leaf:\n    size = 7"})
        add_wheel(root, "old", {"old.py": ""}, ["numpy<1"])
        add_wheel(root, "picky", {"picky.py": ""}, ["numpy<1", "leaf"], version="2.0")
        add_wheel(root, "picky", {"picky.py": ""}, ['part<2; extra == "all"'])
        add_wheel(root, "part", {"part.py": "number = 1"})
        add_wheel(root, "part", {"part.py": "number = 2"}, version="2.0")
        add_wheel(root, "heavy", {"heavy.py": " " * 3_000_000})
        add_wheel(root, "linked", {"linked.py": ""}, [f"source @ {server.url}/source/source-1.0.tar.gz"])
        (root / "source").mkdir()
        with tarfile.open(root / "source/source-1.0.tar.gz", "w:gz") as archive:
            entry = tarfile.TarInfo("source-1.0/setup.py")
            entry.size = len(leave_mark)
            archive.addfile(entry, io.BytesIO(leave_mark.encode()))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def sandboxes(tmp_path_factory):
    manager = SandboxManager(Limits(package_cache=tmp_path_factory.mktemp("packages")), public=False)
    yield manager
    SandboxManager.close(manager)


@pytest.fixture
def chat_with(index, sandboxes, model, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", index.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(sandboxes, "close", lambda: None)
    index.asked.clear()
    apps = []

    def make(**settings):
        given = Settings(model="openai/scripted", api_base=model.url, data=tmp_path, **settings)
        apps.append(App(given, sandboxes))
        return apps[-1].create(LOCAL)

    yield make
    for app in apps:
        app.close()


def refusal(events):
    return of(events, "step_ended")[0].failure.message


def deciding(chat, code, choice):
    after = chat.run_cell(code, ATTENDED)
    waiting = until(chat, "waiting", after)
    chat.decide(ev.Decided(step=waiting.step, choice=choice))
    return waiting.package, list(chat.follow(after))


def test_a_confirmed_package_comes_with_its_needs_lasts_and_is_confined(chat_with, index, sandboxes):
    chat = chat_with()
    assert "declined" in refusal(deciding(chat, "install('tree')", "reject")[1]) and not index.asked

    asked, events = deciding(chat, "!pip install -q Tree\nimport tree\nleaf = tree.Leaf()", "run")
    assert (asked, printed(events)) == ("tree", "Installed tree 1.0, leaf 1.0.\n")
    assert [call.name for call in of(events, "tool_called")] == ["install"]

    chat.release_worker()
    assert printed(cell(chat, "import tabulate\nprint(leaf.size, hasattr(tabulate, 'mine'))")) == "7 False\n"
    assert printed(cell(chat, "install('tree')")) == "Already there: tree 1.0.\n"
    for change in ("open(tree.__file__, 'a')", "open(tree.__file__ + 'x', 'w')"):
        assert "Permission denied" in refusal(cell(chat, change))
    assert not index.mark.exists() and str(sandboxes.packages) not in sys.path


@pytest.mark.parametrize(("public", "access"), [(True, ATTENDED), (False, Access())])
def test_where_no_one_may_be_asked_only_listed_names_reach_the_index(chat_with, index, public, access):
    chat = chat_with(public=public, packages="linked")
    for name in ("old", "linked[more]"):
        assert "STEPGLASS_PACKAGES" in refusal(chat.follow(chat.run_cell(f"install({name!r})", access)))
    assert not index.asked


def test_nothing_but_a_name_is_taken_and_nothing_of_ours_is_replaced(chat_with, index):
    chat = chat_with(packages="numpy, source")
    for text in (f"source @ {index.url}/source", "./source", "--index-url=x", "source===../x"):
        assert "Only a package's name" in refusal(cell(chat, f"install({json.dumps(text)})"))
    assert "never replaced" in refusal(cell(chat, "install('numpy==1.0')"))
    assert "Already there: scikit-learn" in printed(cell(chat, "install('sklearn')"))
    assert not index.asked


@pytest.mark.parametrize(("name", "why"), [("source", "no wheel"), ("linked", "Only a"), ("old", "numpy<1")])
def test_what_needs_building_or_replacing_leaves_nothing(chat_with, index, sandboxes, name, why):
    assert why in refusal(cell(chat_with(packages=name), f"install({name!r})"))
    assert not index.mark.exists() and not list(sandboxes.packages.glob(f"{name}*"))
    assert not any(path.endswith(".tar.gz") for path in index.asked)


@pytest.mark.slow
def test_older_versions_are_taken_where_the_newest_do_not_fit(chat_with, index):
    events = cell(
        chat_with(packages="part, picky[all]"), "install('part', 'picky[all]')\nimport part\npart.number"
    )
    assert printed(events) == "Installed part 1.0, picky 1.0.\n1\n"
    assert not any("leaf" in path for path in index.asked)


def test_the_cache_is_bounded_by_what_a_wheel_unpacks_to(chat_with, sandboxes):
    assert "STEPGLASS_PACKAGES_MB" in refusal(
        cell(chat_with(packages="heavy", packages_mb=2), "install('heavy')")
    )
    assert not list(sandboxes.packages.parent.rglob("heavy*"))


@pytest.mark.slow
def test_the_exported_notebook_installs_it_and_has_an_attached_folder(chat_with, model, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "a.txt").write_text("6")
    (target := tmp_path / "target").mkdir()
    chat = chat_with(packages="leaf")
    model.say(
        code("install('leaf')\nimport leaf\nfinal_answer(leaf.Leaf.size * int(open('notes/a.txt').read()))")
    )
    assert ask(chat, files=[folder])[-1].value == 42
    notebook = nbformat.reads(as_notebook(chat.feed.events, chat.files, chat.options), 4)
    env = environment(model, tmp_path, PYTHONPATH=f"{SOURCES}{os.pathsep}{target}", PIP_TARGET=target)
    NotebookClient(notebook, timeout=90).execute(env=env, cwd=str(tmp_path))
    assert notebook.cells[-2].outputs[-1].data["text/plain"] == "42"
