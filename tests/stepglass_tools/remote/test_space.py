import contextvars
import threading
import time
import wave
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from stepglass_tools.base.context import using
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.folder import WorkFolder
from stepglass_tools.base.stop import Stop, Stopped
from stepglass_tools.remote.space import Space
from tests.stepglass_tools.remote.apps import running

GRADIO_5 = Path(__file__).parents[3] / ".venv/gradio5/bin/python"
pytestmark = pytest.mark.usefixtures("tool_context")


@pytest.fixture(scope="module", params=["gradio6", "gradio5"])
def url(request):
    if request.param == "gradio5" and not GRADIO_5.exists():
        pytest.skip("`make test` creates .venv/gradio5")
    with running(GRADIO_5) if request.param == "gradio5" else running() as address:
        yield address


def load(address, trusted=True, token=None):
    space = Space("app", address, trusted=trusted, token=token, allow_hosts="")
    assert space.wait(60)
    return space


@pytest.fixture(scope="module")
def kit(url):
    space = load(url + "/?view=api", token="hf_owner")
    assert not space.error
    return SimpleNamespace(**{name.removeprefix("app_"): f for name, f in space.functions.items()})


def test_signatures(kit):
    assert kit.greet.signature == (
        "(name: str, tone: Literal['Hello', 'Hi'] = 'Hello', times: Annotated[int, '1..5'] = 1, "
        "loud: bool = False, title: str = None) -> str"
    )
    assert kit.greet.description == "Greets somebody."
    assert kit.mirror.signature == "(image: Image | Path) -> tuple[Image, str]"
    assert kit.upper.signature == "(files: list[Path]) -> tuple[Path, Any]"
    assert "Returns (quotient, rest)" in kit.divide.description


def test_plain_values(kit):
    assert kit.greet("Ann") == "Hello Ann"
    assert kit.greet("安", "Hi", times=np.int64(2), title="Dr") == "Hi Dr 安 Hi Dr 安"
    assert kit.divide(7, 2) == (3, 1)
    assert kit.echo({"path": "a", "rows": [np.nan, Path("b")]}) == {"path": "a", "rows": [None, "b"]}
    assert kit.classify()["label"] == "cat"
    assert kit.direct() == "unqueued"


def test_tables(kit):
    table = pd.DataFrame({"n": [1, 2], "code": ["007", "010"]}, pd.Index(["a", "b"], name="key"))
    doubled = {"key": ["a", "b"], "n": [1, 2], "code": ["007", "010"], "twice": [2, 4]}
    assert kit.double(table).to_dict("list") == doubled
    assert kit.double([["key", "n"], ["a", 4]]).to_dict("list") == {"key": ["a"], "n": [4], "twice": [8]}


def test_pictures(kit, tool_context):
    picture = Image.new("RGB", (3, 2), "red")
    picture.putpixel((0, 0), (0, 0, 255))
    picture.save(tool_context.folder.root / "a.png")
    mirrored, size = kit.mirror(picture)
    assert (mirrored.getpixel((2, 0)), size) == ((0, 0, 255), "(3, 2)")
    assert kit.sizes(["a.png", (np.zeros((5, 4, 3), "uint8"), "dark")]) == [[3, 2], [4, 5]]
    assert kit.edit(Path("a.png")) == [3, 2]
    red, blue = kit.tiles(["red", "blue"])
    assert (red.getpixel((0, 0)), blue.info["caption"]) == ((255, 0, 0), "blue")


def test_audio_video_and_files(kit, tool_context):
    folder = tool_context.folder
    with folder.open(kit.reverse((8000, np.array([1, 2, 3], "int16")))) as file, wave.open(file) as sound:
        assert np.frombuffer(sound.readframes(9), "int16").tolist() == [3, 2, 1]
    assert kit.clip(folder.add("film.mp4", b"frames")) == "film.mp4"
    path, names = kit.upper([folder.add("a.txt", b"one "), Path(folder.add("b.txt", b"two"))])
    assert (folder.find(path).read_text(), names) == ("ONE TWO", ["a.txt", "b.txt"])
    assert not path.is_absolute()
    assert kit.upper("a.txt")[1] == ["a.txt"]


def test_only_file_parameters_upload_and_only_from_the_working_folder(kit, tool_context, tmp_path):
    assert kit.greet(tool_context.folder.add("a.txt", b"one")) == "Hello a.txt"
    outside = tmp_path / "outside.txt"
    outside.write_text("private")
    (tool_context.folder.root / "link.txt").symlink_to(outside)
    for name in (outside, "../outside.txt", "link.txt"):
        with pytest.raises(ToolError, match="outside the working folder"):
            kit.upper(name)
    with pytest.raises(ToolError, match="not as dict"):
        kit.upper({"path": str(outside), "meta": {"_type": "gradio.FileData"}})


def test_generators_give_the_last_value_of_each_output(kit):
    assert kit.count(4) == "1 2 3 4"
    assert kit.stages() == ("first", "second")


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Too tall", "failed: Too tall"),
        ("You have exceeded your GPU quota", "out of quota"),
    ],
)
def test_failures(kit, message, cause):
    with pytest.raises(ToolError, match=cause):
        kit.fail(message)


def test_wrong_arguments(kit):
    with pytest.raises(ToolError, match=r"missing name\. Call it as app_greet\(name"):
        kit.greet()
    with pytest.raises(ToolError, match="Howdy"):
        kit.greet("Ann", "Howdy")


def test_state_is_kept_for_each_conversation(url, kit, tool_context, tmp_path):
    chat = load(url + "/chat").functions["app"]
    assert (chat("a"), chat("b")) == ("a after 0 messages", "b after 2 messages")
    assert (kit.add(2), kit.add(3)) == (2, 5)
    with using(replace(tool_context, folder=WorkFolder(tmp_path))):
        assert (chat("c"), kit.add(1)) == ("c after 0 messages", 1)


def test_a_chat_with_files(url, tool_context):
    chat = load(url + "/multimodal").functions["app"]
    name = tool_context.folder.add("a.txt", b"one")
    assert chat(name) == "a.txt: []"
    assert chat({"text": "See", "files": [name]}) == "See: ['a.txt']"


def test_calls_side_by_side(kit):
    with ThreadPoolExecutor(8) as pool:
        calls = [(kit.greet, str(n)) for n in range(5)] + [(kit.add, 1)] * 3
        futures = [pool.submit(contextvars.copy_context().run, *call) for call in calls]
    results = [future.result() for future in futures]
    assert results[:5] == [f"Hello {n}" for n in range(5)]
    assert sorted(results[5:]) == [1, 2, 3]


def test_progress_shows_and_stop_cancels_the_job(kit, tool_context, shown):
    stop = Stop()

    def progress(line):
        shown.append(line)
        if line.startswith("Working"):
            threading.Thread(target=stop.set).start()

    assert kit.add(2) == 2
    with using(replace(tool_context, stop=stop, progress=progress)), pytest.raises(Stopped):
        kit.slow(600)
    assert shown[0].startswith("Place 1 in the queue")
    assert shown[-1].endswith("/12000")
    assert kit.add(3) == 5
    assert kit.slow(0) == "done"  # One job runs at a time, so the first has gone.
    ticks = kit.ticks()
    time.sleep(0.2)
    assert kit.ticks() <= ticks + 1


def test_a_job_that_takes_too_long_is_cancelled(kit, tool_context):
    tool_context.options.space_seconds = 0.5
    with pytest.raises(ToolError, match="took"):
        kit.slow(600)
    tool_context.options.space_seconds = 60
    assert kit.slow(0) == "done"


def test_no_token_reaches_another_host(kit):
    headers = kit.headers()
    assert headers["x-gradio-user"] == "api"
    assert "hf_owner" not in str(headers)


def test_apps_that_cannot_be_used(url):
    assert "needs a login" in load(url + "/locked").error
    assert "not a public address" in load(url, trusted=False).error
