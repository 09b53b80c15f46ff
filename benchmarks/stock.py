"""Stock smolagents with a GradioUI. Arguments: its package, and the model's class, id and endpoint."""

import sys
from importlib import import_module

import smolagents

if __name__ == "__main__":
    ui, kind, id, endpoint = sys.argv[1:]
    place = {"model_id": id, "api_base": endpoint}
    if kind == "InferenceClientModel":
        place = {"model_id": endpoint}
    model = getattr(smolagents, kind)(**place, api_key="key")
    agent = smolagents.CodeAgent(tools=[], model=model, stream_outputs=True, max_steps=200)
    import_module(ui).GradioUI(agent, reset_agent_memory=True).create_app().launch()
