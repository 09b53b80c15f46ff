"""Tools that give a picture and a sound."""

import os
import tempfile
import wave

from PIL import Image
from smolagents import CodeAgent, OpenAIModel, Tool, ToolCallingAgent

from stepglass import GradioUI


class Flag(Tool):
    name, description, output_type = "flag", "Paints a flag.", "image"
    inputs = {"colour": {"type": "string", "description": "Its colour"}}  # noqa: RUF012

    def forward(self, colour):
        return Image.new("RGB", (30, 20), colour)


class Horn(Tool):
    name, description, output_type = "horn", "Sounds the horn.", "audio"
    inputs = {}  # noqa: RUF012
    folder = tempfile.TemporaryDirectory()

    def forward(self):
        with wave.open(path := f"{self.folder.name}/horn.wav", "wb") as sound:
            sound.setparams((1, 2, 8000, 0, "NONE", ""))
            sound.writeframes(bytes(800))
        return path


model = OpenAIModel("theirs", api_base=os.environ["MODEL_URL"], api_key="key")
agent = CodeAgent([Flag(), Horn()], model)
caller = ToolCallingAgent([Flag()], model)

GradioUI(agent).launch()
