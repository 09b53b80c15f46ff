"""A message with its files and folders, or a cell of the user's own."""

import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cachetools import TTLCache
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from stepglass.core.errors import Refused
from stepglass.runtime.conversation import check_message
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.choices import InChat
from stepglass.web.http.lanes import Lane, in_lane
from stepglass.web.http.routing import admitting, page_router

REMEMBERED_SECONDS = 3600


class Upload(BaseModel):
    path: str  # in Gradio's cache
    name: str  # for a folder's file, with the folder and those between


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


@contextmanager
def _as_attached(uploads: Sequence[Upload], paths: Sequence[Path]) -> Iterator[list[Path]]:
    """The files and folders under the names that they had."""
    with tempfile.TemporaryDirectory(dir=paths[0].parent.parent if paths else None) as staging:
        attached: dict[Path, None] = {}
        for number, (upload, path) in enumerate(zip(uploads, paths, strict=True)):
            top, *below = parts = upload.name.split("/")
            if any(part in ("", ".", "..") or Path(part).name != part for part in parts):
                raise Refused(f"{upload.name[:200]!r} is not a file's name.")
            root = Path(staging, "folders" if below else str(number), top)
            try:
                root.joinpath(*below).parent.mkdir(parents=True, exist_ok=True)
                _link(path, root.joinpath(*below))
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                raise Refused(f"{upload.name[:200]!r} cannot be attached: {cause}.") from None
            attached[root] = None
        yield list(attached)


def _link(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except FileExistsError:
        raise
    except OSError:  # a file system without links
        shutil.copyfile(source, target)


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
            _as_attached(message.files, paths) as files,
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
