from typing import Any

from smolagents.tools import Tool


class FinalAnswerTool(Tool):
    name, description, output_type = "final_answer", "Hands in the result.", "any"
    inputs = {"answer": {"type": "any", "description": "The result"}}  # noqa: RUF012

    def __init__(self):
        self.is_initialized = False

    def forward(self, answer: Any) -> Any:
        return answer
