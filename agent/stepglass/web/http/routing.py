"""What the page's routes share: their prefix, how a refusal is answered, and whose a conversation is."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import gradio as gr
from fastapi import APIRouter, Depends, HTTPException, Request
from gradio.context import LocalContext

from stepglass.core.errors import Refused
from stepglass.core.options import Access
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.uploads import UploadGone
from stepglass.web.http.lanes import Lane
from stepglass_tools.base.errors import ToolError


def refusals() -> Iterator[None]:
    try:
        yield
    except (Refused, ToolError) as refusal:
        raise HTTPException(410 if isinstance(refusal, UploadGone) else 400, str(refusal)) from None


def page_router() -> APIRouter:
    return APIRouter(prefix="/stepglass", dependencies=[Depends(refusals)], include_in_schema=False)


def owned_by_caller(policy: AccessPolicy) -> Callable[[str, Request], Awaitable[Conversation]]:
    opening = Lane()

    async def owned(id: str, request: Request) -> Conversation:
        visitor = request.scope["visitor"]
        try:
            return await opening.run(visitor, policy.open, visitor, id)
        except Refused as refusal:
            raise HTTPException(404, str(refusal)) from None

    return owned


@contextmanager
def admitting(
    policy: AccessPolicy, request: Request, model: str, files: Sequence[Path] = ()
) -> Iterator[Access]:
    """Around the start of a run that someone follows in the page."""
    # As in Gradio's own handlers, so that ZeroGPU finds the visitor's token.
    LocalContext.request.set(gr.Request(request))
    with policy.admitting(request.scope["visitor"], model, files) as access:
        yield replace(access, attended=True)
