"""The Gradio page. Its HTML components hold no state: the script fills them from the routes below."""

import os
from collections.abc import Callable
from pathlib import Path

import gradio as gr
from fastapi import APIRouter

from stepglass.render.assets import asset
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.page.history import history_routes
from stepglass.web.page.sending import sending_routes
from stepglass.web.page.settings import settings_routes
from stepglass.web.page.sharing import sharing_routes
from stepglass.web.page.spaces import spaces_routes
from stepglass.web.programs.ask import add_ask
from stepglass.web.programs.chat import add_chat
from stepglass.web.programs.turns import Turns

STATIC = Path(__file__).parent / "static"


def _read(*patterns: str) -> str:
    return "".join(path.read_text("utf-8") for pattern in patterns for path in sorted(STATIC.glob(pattern)))


SCRIPT = asset("frames.js") + asset("timeline.js") + _read("parts/*.js", "page.js")
STYLES = asset("timeline.css") + _read("styles/*.css")


def page_routes(policy: AccessPolicy) -> list[APIRouter]:
    parts = sharing_routes, history_routes, settings_routes, sending_routes, spaces_routes
    return [part(policy) for part in parts]


def _part(name: str, script: str = "") -> None:
    gr.HTML(_read(f"html/{name}.html"), js_on_load=script, elem_classes="sg-part", apply_default_css=False)


def build_page(policy: AccessPolicy, add_tab: Callable[[AccessPolicy], None] | None) -> gr.Blocks:
    with gr.Blocks(title="Stepglass", fill_height=True, fill_width=True, delete_cache=(600, 3600)) as page:
        add_ask(policy)
        add_chat(Turns(policy))
        with gr.Sidebar(open=False, width=270, elem_id="history"):
            _part("history")
            if os.getenv("SPACE_ID") and os.getenv("OAUTH_CLIENT_ID") and not policy.app.settings.password:
                gr.LoginButton(size="md")
        with gr.Tabs(elem_id="views"):
            with gr.Tab("Chat", elem_id="chat"):
                _part("chat", SCRIPT)
            with gr.Tab("Evaluate", elem_id="evaluate"):
                _part("evaluate", 'dispatchEvent(new Event("sg-evaluate"))')
            if add_tab:  # last: Gradio draws a tab twice if it follows a gr.State
                add_tab(policy)
        with gr.Sidebar(open=False, width=360, position="right", elem_id="workbench"):
            _part("workbench")
    for event in page.fns.values():
        if event.api_name == "_check_login_status":  # the sign-in button's, which Gradio makes public
            event.api_visibility = "private"
    # On ZeroGPU the default size is 1, and the second of two events at once would be refused.
    return page.queue(max_size=10_000) if os.getenv("SPACE_ID") else page
