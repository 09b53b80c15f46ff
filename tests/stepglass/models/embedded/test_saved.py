import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file

from stepglass.models.contract import ChatTurn, ModelChoice
from stepglass.models.embedded import decoding, int8, saved
from stepglass.models.embedded.model import EmbeddedModel
from stepglass.models.embedded.saved import SavedTensors
from tests.stepglass.models.embedded.conftest import TINY, reply


@pytest.fixture(autouse=True)
def assets(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", tmp_path / "assets")
    monkeypatch.setattr(saved, "LEAVE_FREE", 0)
    return tmp_path / "assets"


@pytest.fixture
def get(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "model.safetensors").write_text("weights")

    def get(fresh, source=""):
        return SavedTensors(folder).get("a", source, lambda: {"x": torch.full([1000], fresh)})["x"].max()

    return get


def test_they_are_made_once_for_a_source_and_its_weights(get, tmp_path):
    assert (get(1.0), get(2.0), get(3.0, "other")) == (1, 1, 3)
    (tmp_path / "model/model.safetensors").write_text("new weights")
    assert get(4.0, "other") == 4


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-9] + b"A" * 9, lambda _: b""])
def test_damaged_ones_are_made_anew(get, assets, damage):
    get(1.0)
    (file,) = assets.rglob("a.*")
    file.write_bytes(damage(file.read_bytes()))
    assert (get(2.0), get(3.0)) == (2, 2)


def test_a_disk_that_is_nearly_full_or_cannot_be_written_is_done_without(get, assets, monkeypatch):
    assets.write_text("not a folder")
    assert (get(1.0), get(2.0)) == (1, 2)
    assets.unlink()
    monkeypatch.setattr(saved, "LEAVE_FREE", float("inf"))
    assert get(3.0) == 3 and not list(assets.rglob("a.*"))


@pytest.mark.slow
def test_a_second_start_rounds_nothing_reads_only_the_message_and_replies_the_same(assets, monkeypatch):
    choice = ModelChoice(TINY, options={"max_tokens": 12})
    opening = ChatTurn("system", "You live in Lyon, and your name is Odile. " * 5, is_fixed=True)
    turns = [opening, ChatTurn("user", "Where do you live?")]
    first, _ = reply(EmbeddedModel(choice), turns)
    read, forward = [], decoding._forward
    monkeypatch.setattr(decoding, "_forward", lambda *given: read.extend(given[2]) or forward(*given))
    monkeypatch.setattr(int8, "_rounded", None)
    again, last = reply(model := EmbeddedModel(choice), turns)
    assert again == first and "Odile" in first and last.usage.cached > 50
    assert model._engine.chat.decode(read).startswith("user\nWhere do you live?")
    (file,) = assets.rglob("opening.*")
    assert load_file(file)["keys"].shape[3] == last.usage.cached  # and so nothing of the message
