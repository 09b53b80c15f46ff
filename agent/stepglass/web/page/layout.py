"""The Gradio page: its layout, and sending a message. The sidebars have files of their own."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from stepglass.core.errors import Refused
from stepglass.render.assets import asset
from stepglass.runtime.conversation import check_message
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.api import refusing, visitor_of
from stepglass.web.page import about
from stepglass.web.page.choices import Choices
from stepglass.web.page.event_options import LATEST, PRIVATE, SHOW, bare_html
from stepglass.web.page.history import History
from stepglass.web.page.workbench import Workbench
from stepglass.web.programs.ask import add_ask
from stepglass.web.programs.chat import add_chat
from stepglass.web.programs.turns import Turns

STATIC = Path(__file__).parent / "static"
SCRIPT = (
    asset("frames.js")
    + asset("timeline.js")
    + "".join((STATIC / name).read_text("utf-8") for name in ("workbench.js", "page.js"))
)
STYLES = asset("timeline.css") + "".join(
    (STATIC / name).read_text("utf-8") for name in ("page.css", "evaluate.css")
)
# The address keeps the conversation over a reload; inside a Space's frame, the tab's storage does.
WANTED = "() => new URLSearchParams(location.search).get('c') ?? sessionStorage.stepglass ?? ''"
DRAFT = "(typed) => typed?.text ? typed : {text: sessionStorage.stepglassDraft ?? '', files: []}"
CLICKS = """element.addEventListener("click", (event) => {
    const button = event.target.closest("[data-do]");
    if (button?.dataset.do === "example") trigger("submit", {text: button.textContent});
    if (button?.dataset.do === "model") trigger("select", {model: button.dataset.model});
});"""


def build_page(policy: AccessPolicy, add_tabs: Callable[[Choices], object]) -> gr.Blocks:
    settings = policy.app.settings
    with gr.Blocks(title="Stepglass", fill_height=True, fill_width=True, delete_cache=(600, 3600)) as page:
        add_ask(policy)
        add_chat(Turns(policy))
        current = gr.Textbox(visible=False)  # the open conversation's id
        with gr.Sidebar(open=False, width=270, elem_id="history"):
            history = History(policy, current)
            if os.getenv("SPACE_ID") and os.getenv("OAUTH_CLIENT_ID") and not settings.password:
                gr.LoginButton(size="md")
        with gr.Sidebar(open=False, width=380, position="right", elem_id="workbench"):
            workbench = Workbench(policy, current)
        with gr.Tabs(elem_id="views"):
            with gr.Tab("Chat", elem_id="chat"):
                with gr.Row(elem_id="bar"):
                    header = bare_html("header")
                    bare_html("facts")
                welcome = bare_html("welcome", CLICKS)
                timeline = bare_html("timeline", SCRIPT)
                message = gr.MultimodalTextbox(
                    elem_id="message",
                    placeholder="Ask anything",
                    label="Message",
                    show_label=False,
                    sources=["upload", "microphone"],
                    file_count="multiple",
                    max_lines=8,
                    max_plain_text_length=settings.message_chars,
                    stop_btn=True,
                    autofocus=True,
                )
            add_tabs(workbench.choices)
        _connect(policy, page, current, history, workbench, header, welcome, timeline, message)
    for event in page.fns.values():
        if event.api_name == "_check_login_status":  # the sign-in button's, which Gradio makes public
            event.api_visibility = "private"
    # On ZeroGPU the default size is 1, and the second of two events at once would be refused.
    return page.queue(max_size=10_000) if os.getenv("SPACE_ID") else page


def _connect(
    policy: AccessPolicy,
    page: gr.Blocks,
    current: gr.Textbox,
    history: History,
    workbench: Workbench,
    header: gr.HTML,
    welcome: gr.HTML,
    timeline: gr.HTML,
    message: gr.MultimodalTextbox,
) -> None:
    settings, choices = policy.app.settings, workbench.choices

    @refusing
    def send(request: gr.Request, said: dict[str, Any], id: str, *chosen: Any) -> Any:
        visitor, text = visitor_of(request), said["text"] or ""
        if not text.strip() and not said["files"]:
            return gr.skip()
        with policy.uploads.taking(said["files"], visitor) as files:
            check_message(text, files, settings.message_chars, settings.upload_mb)
            with policy.admitting(visitor, choices.model_of(visitor, id, *chosen), files) as access:
                conversation = choices.conversation(visitor, id, *chosen)
                conversation.ask(text, files, replace(access, attended=True))
        return conversation.id

    def send_example(request: gr.Request, event: gr.EventData, id: str, *chosen: Any) -> Any:
        return send(request, {"text": str(event.text), "files": []}, id, *chosen)

    def picked(request: gr.Request, event: gr.EventData) -> str:
        return verify(request, str(event.id))

    def offered_model(event: gr.EventData) -> str:
        return str(event.model)

    @refusing
    def describe(request: gr.Request, *chosen: Any) -> tuple[str, str]:
        visitor, options = visitor_of(request), choices.options(*chosen)
        return about.header(policy, visitor, options), about.welcome(policy, visitor, options)

    def verify(request: gr.Request, id: str) -> str:
        try:
            return id and policy.record(visitor_of(request), id).id
        except Refused as refusal:
            gr.Warning(str(refusal))
            return ""

    def show(event: Any) -> Any:
        return history.refresh_after(event.then(None, current, js=SHOW))

    def redescribe(event: Any) -> None:
        event.then(describe, choices.inputs, [header, welcome], **LATEST)

    # The browser empties the box, so that what is typed next is kept, and refills it after a refusal.
    outgoing = gr.MultimodalTextbox(visible=False)
    taken = message.submit(None, message, [outgoing, message], js="(said) => window.stepglass.take(said)")
    sent = taken.then(send, [outgoing, current, *choices.inputs], current, trigger_mode="multiple", **PRIVATE)
    for failed in (sent.failure, timeline.undo):
        failed(None, message, message, js="(typed) => window.stepglass.giveBack(typed)")
    sent.success(None, js="() => window.stepglass.sent()")
    show(sent)
    show(welcome.submit(send_example, [current, *choices.inputs], current, **PRIVATE))
    page.load(None, message, message, js=DRAFT)
    message.change(
        None, message, js="(said) => window.stepglass?.nameFiles(said)", trigger_mode="always_last"
    )
    message.stop(None, js="() => window.stepglass.act({do: 'stop'})")
    for event in workbench.starts:
        show(event)
    opened = [
        page.load(verify, current, current, js=WANTED, **PRIVATE),
        timeline.select(picked, None, current, **LATEST),
        *history.opens,
    ]
    for event in opened:
        show(event)
        redescribe(workbench.restore_after(event))
    offer = welcome.select(offered_model, None, choices.model, **PRIVATE)
    choices.changes[0].then(None, current, js=SHOW)  # another team has another active agent
    for event in (*choices.changes, offer):
        redescribe(event)
