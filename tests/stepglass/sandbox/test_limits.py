import time

import pytest


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("x = 'a' * 10**9", "MemoryLimit"),
        ("f = open('big', 'w')\nwhile True: f.write('a' * 10**6)", "DiskLimit"),
        ("for i in range(30):\n    with open(str(i), 'w') as f: f.write('a' * 10**6)", "DiskLimit"),
        ("while True: print('a' * 1000)", "OutputLimit"),
        ("echo('a' * 70 * 10**6)", "SizeLimit"),
        ("x = []\nfor i in range(150): x = [x]\nfinal_answer(x)", "NestingLimit"),
        ("x = []\nfor i in range(2000): x = [x]\necho(x)", "NestingLimit"),
    ],
)
def test_a_limit_is_named_and_costs_no_variables(either, code, kind):
    either.do("kept = 1")
    failure = either.failure(code)
    assert failure.kind == kind
    assert "STEPGLASS_" in failure.message
    assert len(either.printed) <= 2 * 2**20
    assert either.answer("final_answer(kept)") == 1


def test_too_many_threads(box):
    code = "import threading, time\nfor i in range(99): threading.Thread(target=time.sleep, args=[9]).start()"
    assert box.failure(code).kind == "ThreadLimit"
    code = "import _thread\nfor i in range(60): _thread.start_new_thread(time.sleep, (60,))\ntime.sleep(60)"
    assert box.failure(code).kind == "ThreadLimit"


def test_unnamed_files_count_as_disk(box):
    code = (
        "import tempfile, time\nfs = [tempfile.TemporaryFile() for i in range(3)]\n"
        "for f in fs: f.write(bytes(10**7))\ntime.sleep(60)"
    )
    assert box.failure(code).kind == "DiskLimit"


def test_a_full_folder_can_be_tidied(either):
    (either.folder / "upload").write_bytes(bytes(30 * 2**20))
    either.do("x = 1")
    either.do("from pathlib import Path\nPath('upload').unlink()")
    assert not (either.folder / "upload").exists()


@pytest.mark.parametrize("sandbox", ["auto", "monty"])
def test_time_counts_only_the_codes_own(host_with, drive, sandbox):
    box = drive(host_with(sandbox=sandbox, step_seconds=0.8))
    box.tools["slow"] = lambda: time.sleep(1)
    box.do("x = 1\nslow()")
    outcome = box.run("x = 2\nwhile True: pass")
    assert outcome.failure.kind == "TimeLimit"
    assert "0.8 s" in outcome.failure.message
    assert box.answer("final_answer(x)") == 1


def test_an_open_call_buys_no_time_for_computing(host_with, drive):
    box = drive(host_with(sandbox="auto", step_seconds=0.8))
    box.tools["slow"] = lambda: time.sleep(3)
    code = (
        "import threading\ndef wait():\n    while True: slow()\n"
        "threading.Thread(target=wait).start()\nwhile True: pass"
    )
    assert box.failure(code).kind == "TimeLimit"


@pytest.mark.parametrize(
    "data",
    [
        "b'x' * 100",
        "wire.HEADER.pack(wire.MAGIC, 16, 0) + b'\\xc1' * 16",
        "b''.join(wire.pack(['done', 1, 2]))",
    ],
)
def test_a_worker_that_sends_garbage_is_replaced(box, data):
    box.do("kept = 1\nfrom stepglass.sandbox.protocol import wire")
    box.do("from stepglass.sandbox.worker.channel import ServerChannel")
    failure = box.failure(
        f"import time\nServerChannel.current._receiver.channel.sendall({data})\ntime.sleep(60)"
    )
    assert "garbage" in failure.message
    assert box.answer("final_answer(kept)") == 1


def test_no_code_runs_between_steps(box):
    box.do(
        "import threading, time\ndef tick():\n    while True:\n"
        "        open('ticks', 'a').write('.')\n        time.sleep(0.005)\n"
        "threading.Thread(target=tick).start()\ntime.sleep(0.05)"
    )
    box.sandbox.preview("tick")  # comes after the save
    time.sleep(0.1)
    before = (box.folder / "ticks").read_text()
    time.sleep(0.2)
    assert (box.folder / "ticks").read_text() == before
