"""The right sidebar. Variables and files are drawn by static/workbench.js; the rest is Gradio."""

from dataclasses import replace
from typing import Any

import gradio as gr

from stepglass.core.errors import Refused
from stepglass.runtime.conversation import check_message
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.api import refusing, visitor_of
from stepglass.web.page.choices import Choices
from stepglass.web.page.event_options import LATEST, PRIVATE, bare_html
from stepglass.web.page.spaces import Spaces


class Workbench:
    def __init__(self, policy: AccessPolicy, current: gr.Textbox) -> None:
        self._policy, self._current = policy, current
        with gr.Tab("Workbench"):
            bare_html("bench")
            cell = gr.Textbox(label="Your own Python", lines=3, elem_id="cell", placeholder="df.describe()")
            run = gr.Button("Run cell", size="sm")
        with gr.Tab("Settings", render_children=True):
            self.choices = Choices(policy, current)
        with gr.Tab("Spaces", render_children=True):
            self._spaces = Spaces(policy, current, self.choices)
        inputs = [current, cell, *self.choices.inputs]
        self.starts = [
            gr.on([run.click, cell.submit], self._run_cell, inputs, current, **PRIVATE),
            self._spaces.start,
        ]

    def restore_after(self, event: Any) -> Any:
        return event.then(self._restore, self._current, [*self.choices.inputs, self._spaces.added], **LATEST)

    @refusing
    def _restore(self, request: gr.Request, id: str) -> list[Any]:
        visitor = visitor_of(request)
        options = self._policy.record(visitor, id).options if id else None
        return [*self.choices.restored(visitor, options), self._spaces.restored(options)]

    @refusing
    def _run_cell(self, request: gr.Request, id: str, code: str, *chosen: Any) -> str:
        visitor, settings = visitor_of(request), self._policy.app.settings
        if not (code or "").strip():
            raise Refused("Write some Python in the box first.")
        check_message(code, (), settings.message_chars, settings.upload_mb)
        with self._policy.admitting(visitor, self.choices.model_of(visitor, id, *chosen)) as access:
            conversation = self.choices.conversation(visitor, id, *chosen)
            conversation.run_cell(code, replace(access, attended=True))
        return conversation.id
