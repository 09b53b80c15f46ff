"""In the shape of the Agents Course's first agent: a tools package, prompts.yaml, and no main guard."""

import datetime
import os
import zoneinfo

import yaml
from smolagents import CodeAgent, OpenAIModel, tool
from tools.final_answer import FinalAnswerTool

from stepglass import GradioUI


@tool
def hours_ahead(timezone: str) -> float:
    """Says how far a time zone is ahead of UTC.

    Args:
        timezone: Such as Asia/Tokyo
    """
    return datetime.datetime.now(zoneinfo.ZoneInfo(timezone)).utcoffset().total_seconds() / 3600


with open("prompts.yaml") as stream:  # noqa: PTH123
    prompt_templates = yaml.safe_load(stream)

agent = CodeAgent(
    model=OpenAIModel("clerk-1", api_base=os.environ["MODEL_URL"], api_key="key", temperature=0.5),
    tools=[FinalAnswerTool(), hours_ahead],
    max_steps=6,
    verbosity_level=1,
    planning_interval=None,
    name=None,
    description=None,
    prompt_templates=prompt_templates,
)

GradioUI(agent).launch()
