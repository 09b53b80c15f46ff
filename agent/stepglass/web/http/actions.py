"""The timeline's buttons."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.choices import Choices
from stepglass.web.http.lanes import Lane
from stepglass.web.http.routing import admitting, owned_by_caller, page_router


class Action(BaseModel):
    do: Literal["stop", "continue", "run", "amend", "reject", "edit", "reword", "retry", "root", "withdraw"]
    step: int = 0  # the seq of a step or a message
    code: str = Field(default="", max_length=200_000)
    text: str = ""  # in place of the message
    model: str | None = None  # to retry with


def action_routes(policy: AccessPolicy) -> APIRouter:
    router, app = page_router(), policy.app
    stopping, starting = Lane(), Lane()
    Owned = Annotated[Conversation, Depends(owned_by_caller(policy))]

    @router.post("/{id}/act")
    async def act(conversation: Owned, action: Action, request: Request) -> str:
        """Returns the conversation to look at next."""
        lane = stopping if action.do == "stop" else starting
        return await lane.run(request.scope["visitor"], perform, conversation, action, request)

    def perform(conversation: Conversation, action: Action, request: Request) -> str:
        match action.do:
            case "stop":
                conversation.stop()
            case "root":
                conversation.transfer_to_root()
            case "withdraw":
                conversation.withdraw(action.step)
            case "continue":
                with admitting(policy, request, conversation.options.model) as access:
                    conversation.resume(access=access)
            case "edit" | "reword" | "retry":
                return another_version(conversation, action, request).id
            case "amend":
                conversation.decide(ev.Decided(step=action.step, choice="edit", code=action.code))
            case "run" | "reject":
                conversation.decide(ev.Decided(step=action.step, choice=action.do))
        return conversation.id

    def another_version(source: Conversation, action: Action, request: Request) -> Conversation:
        owner = policy.record(request.scope["visitor"], source.id).owner
        options = Choices(model=action.model).applied_to(source.options, app)
        with admitting(policy, request, options.model) as access:
            if action.do == "edit":
                branch = app.branch(source, action.step, owner)
            else:
                text = action.text if action.do == "reword" else None
                branch = app.branch_at_message(source, action.step, owner, text)
            try:
                branch.configure(options)
                branch.resume(action.code if action.do == "edit" else None, access)
            except Refused:
                app.delete(branch.id)
                raise
        return branch

    return router
