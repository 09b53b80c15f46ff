import io

import pytest
from PIL import Image, ImageDraw, ImageFont

from stepglass.models.contract import DEFAULT_VISION_MODEL, ModelChoice, ModelError
from stepglass.models.embedded.model import EmbeddedModel
from tests.stepglass.models.embedded.conftest import reply

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def vision():
    return EmbeddedModel(ModelChoice(DEFAULT_VISION_MODEL, options={"max_tokens": 12}))


def sign(word):
    picture = Image.new("RGBA", (400, 200))  # black on transparent black
    ImageDraw.Draw(picture).text((40, 60), word, "black", ImageFont.load_default(72))
    picture.save(data := io.BytesIO(), "PNG")
    return data.getvalue()


@pytest.mark.parametrize("word", ["HOTEL", "RIVER"])
def test_it_reads_each_picture_anew(vision, word):
    assert vision.sees_pictures
    text, _ = reply(vision, "What word is written in the <image>?", pictures=(sign(word),))
    assert word in text.upper()


def test_it_answers_without_a_picture(vision):
    assert "Paris" in reply(vision, "What is the capital of France?")[0]


def test_a_broken_picture_is_named(vision):
    with pytest.raises(ModelError, match="could not be read"):
        reply(vision, "What is this?", pictures=(sign("CUT")[:200],))
