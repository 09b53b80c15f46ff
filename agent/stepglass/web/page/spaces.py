"""The workbench's Spaces: paste an address, see its endpoints, choose some, remove them again."""

from contextlib import closing
from typing import Any

import gradio as gr

from stepglass.core.errors import Refused
from stepglass.core.options import AddedSpace, Options
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.visitor import Visitor
from stepglass.web.http.api import refusing, visitor_of
from stepglass.web.page.choices import Choices
from stepglass.web.page.event_options import PRIVATE
from stepglass_tools.base.function import Function
from stepglass_tools.remote.space import Space, name_for

LOADING_SECONDS = 30
MOST_SPACES = 10


class Spaces:
    def __init__(self, policy: AccessPolicy, current: gr.Textbox, choices: Choices) -> None:
        self._policy, self._choices = policy, choices
        address = gr.Textbox(label="Space", placeholder="owner/name, or a Gradio app's URL", max_lines=1)
        look = gr.Button("Show endpoints", size="sm")
        with gr.Column(visible=False) as found:
            name = gr.Textbox(visible=False)
            endpoints = gr.CheckboxGroup(label="Endpoints", elem_id="endpoints")
            add = gr.Button("Add to this chat", size="sm", variant="primary")
        self.added = gr.CheckboxGroup(
            label="Added to this chat", info="Untick one to remove it.", visible=False
        )
        gr.on(
            [look.click, address.submit], self._look, [current, address], [found, name, endpoints], **PRIVATE
        )
        self.start = add.click(
            self._add,
            [current, address, name, endpoints, *choices.inputs],
            [current, self.added, found],
            **PRIVATE,
        )
        self.added.input(self._keep, [current, self.added], self.added, preprocess=False, **PRIVATE)

    def restored(self, options: Options | None) -> Any:
        spaces = options.spaces if options else ()
        labels = [(f"{space.address}: {', '.join(space.functions)}", space.name) for space in spaces]
        return gr.update(choices=labels, value=[space.name for space in spaces], visible=bool(spaces))

    def _functions(self, visitor: Visitor, name: str, address: str) -> dict[str, Function]:
        hosts = self._policy.app.settings.allow_hosts
        with closing(
            Space(name, address, trusted=False, token=visitor.hub_token, allow_hosts=hosts)
        ) as space:
            if not space.wait(LOADING_SECONDS):
                raise Refused(
                    "That Space did not answer in time. It may be waking up; try again in a minute."
                )
            if space.error:
                raise Refused(space.error)
            return dict(space.functions)

    @refusing
    def _look(self, request: gr.Request, id: str, address: str) -> tuple[Any, ...]:
        visitor, address, registry = visitor_of(request), (address or "").strip(), self._policy.app.registry
        if not address:
            raise Refused("Paste a Space's name or address first.")
        added = self._policy.record(visitor, id).options.spaces if id else ()
        taken = {
            *registry.tools,
            *registry.spaces,
            *(space.name for space in added if space.address != address),
        }
        name = name_for(address)
        while name in taken:
            name += "2"
        functions = self._functions(visitor, name, address)
        labels = [(f"{function.name}{function.signature}", key) for key, function in functions.items()]
        return gr.update(visible=True), name, gr.update(choices=labels, value=list(functions))

    @refusing
    def _add(
        self, request: gr.Request, id: str, address: str, name: str, functions: list[str], *chosen: Any
    ) -> tuple[Any, ...]:
        if not functions or not name.isidentifier():
            raise Refused("Tick at least one endpoint.")
        conversation = self._choices.conversation(visitor_of(request), id, *chosen)
        others = [space for space in conversation.options.spaces if space.name != name]
        if len(others) >= MOST_SPACES:
            raise Refused(f"A chat can have {MOST_SPACES} Spaces. Remove one first.")
        added = AddedSpace(name=name, address=address.strip(), functions=tuple(functions))
        return conversation.id, self._set(conversation, [*others, added]), gr.update(visible=False)

    @refusing
    def _keep(self, request: gr.Request, id: str, names: list[str]) -> Any:
        conversation = self._policy.open(visitor_of(request), id)
        return self._set(
            conversation, [space for space in conversation.options.spaces if space.name in names]
        )

    def _set(self, conversation: Conversation, spaces: list[AddedSpace]) -> Any:
        conversation.configure(conversation.options.model_copy(update={"spaces": tuple(spaces)}))
        return self.restored(conversation.options)
