"""In the shape of the course's last unit: a class around the agent, and a page with a sign-in button."""

import os

import gradio as gr
from smolagents import CodeAgent, OpenAIModel


class BasicAgent:
    def __init__(self):
        self.agent = CodeAgent([], OpenAIModel("m", os.environ["MODEL_URL"], "key"))

    def __call__(self, question: str) -> str:
        try:
            return str(self.agent.run(f"Be brief. {question}")).removeprefix("FINAL ANSWER: ")
        except Exception as error:
            return f"AGENT ERROR: {error}"


ready = BasicAgent()

with gr.Blocks() as demo:
    gr.LoginButton()

if __name__ == "__main__":
    demo.launch()
