"""A message with its files and folders, or a cell of the user's own."""

import threading
from dataclasses import dataclass, field

from cachetools import TTLCache
from fastapi import APIRouter, Request
from pydantic import Field

from stepglass.core.errors import Refused
from stepglass.runtime.conversation import check_message
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.attached import Upload, as_attached
from stepglass.web.http.choices import InChat
from stepglass.web.http.lanes import Lane, in_lane
from stepglass.web.http.routing import admitting, page_router

REMEMBERED_SECONDS = 3600


class Outgoing(InChat):
    text: str
    files: tuple[Upload, ...] = ()
    token: str = Field(default="", max_length=100)  # the same when it is sent again


class Cell(InChat):
    code: str


@dataclass
class Delivery:
    lock: threading.Lock = field(default_factory=threading.Lock)
    conversation: str = ""


def sending_routes(policy: AccessPolicy) -> APIRouter:
    router, lane, settings = page_router(), Lane(), policy.app.settings
    deliveries: TTLCache[int, Delivery] = TTLCache(10_000, REMEMBERED_SECONDS)
    lock = threading.Lock()

    @router.post("/send")
    @in_lane(lane)
    def send(request: Request, message: Outgoing) -> str:
        """Returns its conversation. A browser that never heard that may send it again, and it counts once."""
        names = tuple(file.name for file in message.files)
        key = hash((request.scope["visitor"].owner, message.token, message.id, message.text, names))
        with lock:
            delivery = deliveries.setdefault(key, Delivery()) if message.token else Delivery()
        with delivery.lock:
            delivery.conversation = delivery.conversation or deliver(request, message)
            return delivery.conversation

    def deliver(request: Request, message: Outgoing) -> str:
        visitor = request.scope["visitor"]
        with (
            policy.uploads.taking([file.path for file in message.files], visitor, only_own=True) as paths,
            as_attached(message.files, paths) as files,
        ):
            check_message(message.text, files, settings.message_chars, settings.upload_mb)
            with admitting(policy, request, message.options(policy, visitor).model, paths) as access:
                conversation = message.conversation(policy, visitor)
                conversation.steer(message.text, files, access)
        return conversation.id

    @router.post("/cell")
    @in_lane(lane)
    def run_cell(request: Request, cell: Cell) -> str:
        visitor = request.scope["visitor"]
        if not cell.code.strip():
            raise Refused("Write some Python in the box first.")
        check_message(cell.code, (), settings.message_chars, settings.upload_mb)
        with admitting(policy, request, cell.options(policy, visitor).model) as access:
            conversation = cell.conversation(policy, visitor)
            conversation.run_cell(cell.code, access)
        return conversation.id

    return router
