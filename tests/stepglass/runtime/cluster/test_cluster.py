"""These share one cluster, and the last one kills a node of it."""

import json
import os
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from gradio_client import Client

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.options import Options
from stepglass.core.settings import Settings
from stepglass.models.hosted.providers import PROVIDERS
from tests.scripted import Scripted, code, text_of
from tests.serving import Server, environment
from tests.stepglass.runtime.cluster.cluster import postgres, two_nodes
from tests.talk import ask, of, until, whole

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(300)]
WHERE = code("import os\nmine = os.getpid()\nfinal_answer(mine)")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with postgres() as url, two_nodes() as (address, head, other), Scripted() as model:
        from stepglass.runtime.cluster.app import ClusterApp

        folder, shared = tmp_path_factory.mktemp("cluster"), {"ray": address, "database_url": url}
        settings = Settings(model="openai/scripted", api_base=model.url, data=folder / "data", **shared)
        with closing(ClusterApp(settings)) as app:
            yield SimpleNamespace(
                app=app, model=model, head=head, other=other, folder=folder, settings=shared
            )


def one_on_each(cluster):
    found = {}
    for _ in range(10):
        cluster.model.say(WHERE)
        chat = cluster.app.create("local")
        worker = int(ask(chat)[-1].text)
        found[
            cluster.head if cluster.head.holds(worker) else cluster.other.holds(worker) and cluster.other
        ] = chat
        if len(found) == 2:
            break
    return found[cluster.head], found[cluster.other]


def test_conversations_run_confined_on_both_nodes_with_live_events_stop_and_files(cluster, tmp_path):
    (note := tmp_path / "メモ.txt").write_text("kept")
    for chat in one_on_each(cluster):
        cluster.model.say(
            code(f"open({str(note)!r})"), code("print(open('メモ.txt').read())\nwhile True: pass")
        )
        after = chat.ask("Read.", [note])
        assert until(chat, "output", after).text.strip() == "kept"
        with pytest.raises(Refused, match="still working"):
            chat.ask("Again.")
        chat.stop()
        events = list(chat.follow(after))
        assert (
            events[-1].reason == "stopped" and of(events, "step_ended")[0].failure.kind == "PermissionError"
        )
        assert chat.preview("mine")[0].text.isdigit()
        assert cluster.app.store.load(chat.id) == chat.feed.events


def test_approval_branching_search_and_deleting(cluster):
    app, chat = cluster.app, cluster.app.create("ann", Options(approve=True))
    cluster.model.say(code("final_answer('Éclair\\0')"))
    waiting = until(chat, "waiting", chat.ask("Go."))
    chat.decide(ev.Decided(step=waiting.step, choice="run"))
    assert list(chat.follow())[-1].text == "Éclair\0"
    assert [record.id for record in app.store.records(["ann"], "éCLAIR")] == [chat.id]
    branch = app.branch(chat, waiting.step, "ann")
    assert list(branch.follow(branch.resume("final_answer(2)")))[-1].text == "2"
    cluster.model.say(code("pass"))
    until(chat, "waiting", chat.ask("Be running when deleted."))
    app.delete(chat.id)
    assert not chat.files.root.exists() and not app.store.load(chat.id)


def test_a_branch_has_the_variables_and_files_of_its_moment(cluster):
    chat = cluster.app.create("ann")
    cluster.model.say(
        *(code(f"n = {n}\nopen('n', 'w').write('{n}')") for n in (1, 2)), code("final_answer(n)")
    )
    second = of(ask(chat), "step_started")[1].seq
    branch = cluster.app.branch(chat, second, "ann")
    events = list(branch.follow(branch.resume("final_answer([n, open('n').read()])")))
    assert events[-1].value == [1, "1"] and of(events, "step_started")[0].number == 2


def test_the_public_api_runs_on_the_cluster(cluster):
    cluster.model.say(code("final_answer(6 * 7)"))
    with Server(cluster.model, cluster.folder, public="true", visitor_runs=1, **cluster.settings) as server:
        client = Client(server.url, verbose=False)
        assert client.predict("Go.", api_name="/ask") == "42"
        with pytest.raises(Exception, match="1 runs an hour"):
            client.predict("Go.", api_name="/ask")


def test_an_evaluation_spreads_over_both_nodes(cluster, tmp_path):
    rows = [{"task_id": f"q{n}", "Question": f"Double {n}!", "Final answer": str(2 * n)} for n in range(8)]
    (tmp_path / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    nodes = set()

    def respond(request):
        if len(request["messages"]) == 2:
            return code("import os\nprint(os.getpid())")
        nodes.add(cluster.head.holds(int(text_of(request["messages"][-1]).split()[-1])))
        return code(f"final_answer(2 * {whole(request).split('Double ')[1].split('!')[0]})")

    with Scripted(respond=respond) as model:
        command = [sys.executable, "-m", "agent", "eval", tmp_path, "--out", tmp_path / "out"]
        subprocess.run(command, env=environment(model, cluster.folder, **cluster.settings), check=True)
    results = [json.loads(line) for line in (tmp_path / "out" / "results.jsonl").read_text().splitlines()]
    assert [result["correct"] for result in results] == [True] * 8 and nodes == {True, False}


def test_keys_travel_with_their_endpoints(cluster):
    from stepglass.runtime.cluster.nodes import PROVIDER_VARIABLE

    needed = [name for provider in PROVIDERS.values() for name in (*provider.keys, *provider.bases)]
    assert all(map(PROVIDER_VARIABLE.fullmatch, [*needed, "GROQ_API_BASE", "HF_ENDPOINT", "AWS_REGION_NAME"]))
    assert not any(map(PROVIDER_VARIABLE.fullmatch, ["PATH", "HOME", "RAY_AUTH_TOKEN"]))


def test_the_default_imports_none_of_this():
    probe = "import sys, stepglass.web.page.layout; "
    probe += "print(*{'ray', 'psycopg', 'stepglass.runtime.cluster'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True, env=os.environ).strip() == ""


def test_a_dead_nodes_conversations_go_on_elsewhere_and_lose_nothing(cluster):
    (safe, running), (_, idle) = one_on_each(cluster), one_on_each(cluster)
    cluster.model.say(code("x = 41\nopen('kept', 'w').write('1')"), code("print('held')\nwhile True: pass"))
    after = running.ask("Remember the heron.")
    until(running, "output", after, lambda event: "held" in event.text)
    stored = cluster.app.store.load(running.id)
    cluster.model.say(code("final_answer(x + int(open('kept').read()))"))
    cluster.other.kill()
    assert list(running.follow(after))[-1].text == "42"
    assert "heron" in whole(cluster.model.requests[-1]) and "cut off" in cluster.model.last_text()
    assert running.feed.events[: len(stored)] == stored
    assert cluster.app.store.load(running.id) == running.feed.events
    for chat in (safe, idle):
        before = chat.feed.events[-1].text
        cluster.model.say(code("final_answer(mine)"))
        assert ask(chat)[-1].text == before
