"""Small pieces that all parts of the page use."""

from typing import Any

import gradio as gr

PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "concurrency_limit": None}
# For what mirrors the page's state. By default Gradio drops an event while the last is under way.
LATEST: dict[str, Any] = PRIVATE | {"trigger_mode": "always_last"}
# The timeline's script may load after the first event, so the id waits for it.
SHOW = "(id) => { window.stepglass ? window.stepglass.show(id ?? '') : window.stepglassFirst = id; }"


def bare_html(elem_id: str, script: str = "") -> gr.HTML:
    return gr.HTML("", elem_id=elem_id, js_on_load=script, apply_default_css=False)
