"""A manager with a tool-calling helper, which has several tools."""

import os
from pathlib import Path

from smolagents import CodeAgent, OpenAIModel, ToolCallingAgent, tool

from stepglass import GradioUI


@tool
def tide(port: str) -> str:
    """Gives the next high tide.

    Args:
        port: Its name
    """
    return {"Bergen": "06:10", "Hull": "09:45"}[port]


@tool
def first_line(file_path: str) -> str:
    """Reads the start of a log book.

    Args:
        file_path: Where it is
    """
    return Path(file_path).read_text().splitlines()[0]


model = OpenAIModel("theirs", api_base=os.environ["MODEL_URL"], api_key="key")
pilot = ToolCallingAgent(
    [tide, first_line], model, name="pilot", description="Knows tides.", stream_outputs=True
)
agent = CodeAgent([first_line], model, managed_agents=[pilot], additional_authorized_imports=["numpy"])

GradioUI(agent).launch()
