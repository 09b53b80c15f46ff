import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from stepglass_tools.base.context import using
from stepglass_tools.base.errors import ToolError
from stepglass_tools.builtin.ask_about_image import ask_about_image
from stepglass_tools.builtin.ask_model import ask_model


@pytest.fixture
def asked(tool_context):
    calls = []

    def ask(prompt, pictures):
        calls.append((prompt, [Image.open(io.BytesIO(picture)) for picture in pictures]))
        return "An answer."

    with using(replace(tool_context, ask=ask)):
        yield calls


def test_ask_model(asked):
    assert ask_model("Why?") == "An answer."
    with pytest.raises(ToolError, match="as text"):
        ask_model(["Why?"])
    assert asked == [("Why?", [])]


def test_a_photo_arrives_upright_and_scaled_down(asked, tool_context):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (4096, 1024)).save(tool_context.folder.root / "photo.jpg", exif=exif)
    assert ask_about_image("photo.jpg", "What?") == "An answer."
    assert asked[0][1][0].size == (512, 2048)


@pytest.mark.parametrize(
    ("image", "corner"),
    [
        (Image.new("RGBA", (2, 2), (0, 0, 0, 0)), (255, 255, 255)),
        (np.full((2, 2, 3), (1.0, 0.0, 0.0)), (255, 0, 0)),
        (Image.fromarray(np.array([[20_000, 0], [0, 60_000]], "uint16")), (85, 85, 85)),
    ],
)
def test_pictures_look_as_they_should(asked, image, corner):
    ask_about_image(image, "What?")
    assert asked[0][1][0].getpixel((0, 0)) == corner


def test_a_url_and_a_list(asked, site):
    buffer = io.BytesIO()
    Image.new("P", (3, 3)).save(buffer, "GIF")
    site.pages["/a.gif"] = buffer.getvalue()
    ask_about_image([site.url + "/a.gif", Image.new("L", (5, 5))], "Same?")
    assert [picture.size for picture in asked[0][1]] == [(3, 3), (5, 5)]


@pytest.mark.parametrize(
    ("image", "cause"), [("notes.txt", "no whole PNG"), ("../x.png", "outside"), (7, "not int")]
)
def test_what_is_no_picture(asked, tool_context, image, cause):
    tool_context.folder.add("notes.txt", b"words")
    with pytest.raises(ToolError, match=cause):
        ask_about_image(image, "What?")
    assert not asked
