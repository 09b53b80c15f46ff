import threading
import time
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.hit import Hit


def refuse(value):
    raise ToolError("Try another page.")


def test_a_tools_error_can_be_caught(either):
    either.tools["refuse"] = refuse
    code = "try:\n    refuse(1)\nexcept ToolError as error:\n    final_answer(str(error))"
    assert either.answer(code) == "Try another page."
    failure = either.failure("x = 1\nrefuse(x)")
    assert (failure.kind, failure.message, failure.line) == ("ToolError", "Try another page.", 2)


def test_bad_arguments_show_the_signature(either):
    failure = either.failure("echo(1, 2)")
    assert failure.kind == "TypeError"
    assert "echo(value)" in failure.hint


def test_tools_change_between_steps_and_stay_shadowed(either):
    either.do("echo = [1]")
    either.tools["later"] = lambda: 5
    assert either.answer("final_answer([echo, later()])") == [[1], 5]
    assert "hides" in either.failure("echo(1)").hint
    del either.tools["later"]
    assert "later" in either.failure("later()").message


def test_parallel_is_side_by_side_in_order_and_capped(either):
    barrier, inside, counts = threading.Barrier(8), set(), []

    def meet(value):
        inside.add(value)
        barrier.wait(20)
        counts.append(len(inside))
        inside.remove(value)
        return value * 2

    either.tools["meet"] = meet
    assert either.answer("final_answer(parallel(meet, range(16)))") == list(range(0, 32, 2))
    assert max(counts) == 8


def test_transfer_ends_the_step_only_when_accepted(either):
    assert either.failure("transfer_to_agent('desk')").kind == "NameError"
    either.tools["transfer_to_agent"] = lambda name: None if name == "desk" else refuse(name)
    assert either.failure("transfer_to_agent('dusk')").kind == "ToolError"
    outcome = either.do("transfer_to_agent(name='desk')\nprint('after')")
    assert (outcome.transfer, outcome.rendering, either.printed) == ("desk", None, "")


def test_documents_and_hits_work_also_after_a_restore(either):
    asked = []
    either.tools |= {
        "read": lambda: Document("Title", "one\ntwo three", None, "a.pdf"),
        "search": lambda: [Hit(title="t", url="u", snippet="s")],
        "_tables_of": lambda source: asked.append(source) or [pd.DataFrame({"a": [1, 2]})],
    }
    either.do("page, hits = read(), search()\nprint(page)")
    assert "Document 'Title'" in either.printed
    assert asked == []
    either.sandbox.release()
    code = (
        "final_answer([page.title, page.find('TWO'), f'{len(page.tables)}', "
        "hits[0].url, hits[0]['title'], page])"
    )
    *facts, page = either.answer(code)
    assert facts == ["Title", ["two three"], "1", "u", "t"]
    assert page.tables[0].a.tolist() == [1, 2]
    assert asked == ["a.pdf"]


def test_images_and_paths_pass_from_tool_to_tool(either):
    (either.folder / "a.txt").write_text("text")
    either.tools["make"] = lambda: (Image.new("RGB", (3, 2), "red"), Path("a.txt"))
    code = (
        "image, path = make()\nimage.save('b.png')\ndisplay(image)\n"
        "final_answer([echo(image), echo(path), open(path).read()])"
    )
    image, path, text = either.answer(code)
    assert (image.getpixel((2, 1)), path, text) == ((255, 0, 0), Path("a.txt"), "text")
    assert Image.open(either.folder / "b.png").size == (3, 2)
    assert len(either.shown) == 1


def test_monty_gets_tables_as_rows(monty):
    monty.tools["table"] = lambda: pd.DataFrame({"a": [1, 2], "b": ["x", None]})
    assert monty.answer("final_answer(table())") == [["a", "b"], [1, "x"], [2, None]]


@pytest.mark.parametrize("call", ["wait(1)", "parallel(wait, [1, 2])"])
def test_stop_abandons_a_call(either, call):
    never = threading.Event()

    def wait(value):
        either.stopped_at = time.monotonic()
        either.stop.set()
        never.wait(60)

    either.tools["wait"] = wait
    either.do("kept = 1")
    assert either.run(call).stopped
    assert time.monotonic() - either.stopped_at < 10
    never.set()
    assert either.answer("final_answer(echo(kept))") == 1
