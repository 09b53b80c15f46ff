"""A callback that changes the plan, and a check of the answer."""

import os

from smolagents import CodeAgent, OpenAIModel, PlanningStep

from stepglass import GradioUI


def amend_plan(step, agent):
    step.plan += f"\nUse at most {agent.max_steps} steps."


def is_a_number(answer, memory, agent):
    return isinstance(answer, int)


model = OpenAIModel("theirs", api_base=os.environ["MODEL_URL"], api_key="key")
agent = CodeAgent(
    tools=[],
    model=model,
    max_steps=3,
    planning_interval=5,
    step_callbacks={PlanningStep: amend_plan},
    final_answer_checks=[is_a_number],
)

GradioUI(agent).launch()
