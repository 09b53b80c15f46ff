"""The left sidebar: a visitor's conversations, to search, open, rename and delete."""

from typing import Any

import gradio as gr

from stepglass.core.errors import Refused
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.api import refusing, visitor_of
from stepglass.web.page.event_options import LATEST, PRIVATE

CONFIRM = "(id) => id && confirm('Delete this conversation and its files?') ? id : null"


class History:
    def __init__(self, policy: AccessPolicy, current: gr.Textbox) -> None:
        self._policy, self._current = policy, current
        gr.HTML('<div class="sg-brand">Stepglass</div>', apply_default_css=False)
        new = gr.Button("New chat", variant="primary", size="md")
        self._search = gr.Textbox(label="Search", placeholder="Search", container=False, max_lines=1)
        self._list = gr.Radio(label="Conversations", container=False, elem_id="conversations")
        with gr.Column(visible=False, elem_id="manage") as self._manage:
            self._title = gr.Textbox(label="This chat's title", max_lines=1)
            with gr.Row():
                rename = gr.Button("Rename", size="sm", min_width=80)
                delete = gr.Button("Delete", size="sm", min_width=80)
        self.opens = [
            # In the browser alone, so that a message sent at once goes to the right conversation.
            new.click(None, None, current, js="() => ''"),
            self._list.input(None, self._list, current, js="(id) => id ?? ''"),
            delete.click(self._delete, current, current, js=CONFIRM, **PRIVATE),
        ]
        self._search.change(self._listing, [current, self._search], self._outputs, **LATEST)
        self.refresh_after(
            gr.on([rename.click, self._title.submit], self._rename, [current, self._title], **PRIVATE)
        )

    @property
    def _outputs(self) -> list[Any]:
        return [self._list, self._title, self._manage]

    def refresh_after(self, event: Any) -> Any:
        return event.then(self._listing, [self._current, self._search], self._outputs, **LATEST)

    @refusing
    def _listing(self, request: gr.Request, id: str, search: str) -> tuple[Any, ...]:
        titles = {r.id: r.title for r in self._policy.records(visitor_of(request), search or "")}
        listing = gr.update(
            choices=[(title, id) for id, title in titles.items()], value=id if id in titles else None
        )
        return listing, titles.get(id, ""), gr.update(visible=id in titles)

    @refusing
    def _rename(self, request: gr.Request, id: str, title: str) -> None:
        if not title.strip():
            raise Refused("A title cannot be empty.")
        self._policy.app.store.rename(self._policy.record(visitor_of(request), id).id, title)

    @refusing
    def _delete(self, request: gr.Request, id: str | None) -> Any:
        if not id:
            return gr.skip()
        self._policy.app.delete(self._policy.record(visitor_of(request), id).id)
        return ""
