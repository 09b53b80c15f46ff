"""A request of OpenAI's chat API, and the answer as its `content`."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel, Field

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.types import Table, Text
from stepglass.loop.context import fenced
from stepglass.render.embedding import data_url
from stepglass.render.inert_markdown import escaped, formula, inert, table
from stepglass.web.programs.inline_files import GivenFile

INSIDE_BYTES = 5 * 2**20  # a larger picture goes as a link: the client sends each back with every message
# Clients keep our reasoning in the message, and put their own addresses in place of ours.
NOT_OURS = re.compile(r"\A\s*<(think|details)\b.*?</\1>|(?<=\])\([^()\s]*\)|\s", re.DOTALL)


class ChatMessage(BaseModel):
    role: str
    content: str | list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        return "\n".join(str(part.get("text", "")) for part in self.content if part.get("type") == "text")

    @property
    def files(self) -> list[GivenFile]:
        parts = self.content if isinstance(self.content, list) and self.role == "user" else []
        return [_file(part) for part in parts if part.get("type") != "text"]


class ChatRequest(BaseModel):
    model: str
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    n: int | None = Field(1, le=1)
    user: str | None = None
    safety_identifier: str | None = None

    @property
    def system(self) -> str:
        return "\n\n".join(one.text for one in self.messages if one.role in ("system", "developer"))

    @property
    def talk(self) -> list[ChatMessage]:
        return [one for one in self.messages if one.role not in ("system", "developer")]


def _file(part: dict[str, Any]) -> GivenFile:
    match part:
        case {"image_url": str(url)} | {"image_url": {"url": str(url)}}:
            return GivenFile(url)
        case {"file": {"file_data": str(data)} as file}:
            return GivenFile(
                data if data.startswith("data:") else f"data:;base64,{data}", str(file.get("filename", ""))
            )
        case {"input_audio": {"data": str(data), "format": str(kind)}}:
            return GivenFile(f"data:;base64,{data}", f"recording.{kind}")
    raise Refused(
        f"A part of type {str(part.get('type'))[:40]} must hold its content: there are no stored files here."
    )


def digest(caller: Sequence[str], talk: Sequence[ChatMessage]) -> str:
    """The same for a history as we gave it and as that caller's client sends it back."""
    said = [
        [
            one.role,
            NOT_OURS.sub("", one.text) if one.role == "assistant" else one.text.strip(),
            *(f.url for f in one.files),
        ]
        for one in talk
    ]
    return hashlib.sha256(json.dumps([caller, said]).encode()).hexdigest()


def retold(talk: Sequence[ChatMessage]) -> str:
    lines = (f"{one.role.capitalize()}: {re.sub(r'[(]data:[^()]*[)]', '()', one.text)}" for one in talk)
    return "\n\n".join(
        ["The conversation so far, which was held elsewhere, so no variables are left of it:", *lines]
    )


def content(answer: ev.Answer, files: Files, address: Callable[[ev.Media], str]) -> str:
    """Markdown with the pictures inside it."""
    if answer.whole:
        return files.whole_text(answer)

    def url(item: ev.Media) -> str:
        if item.kind != "picture" or item.size > INSIDE_BYTES:
            return address(item)
        return data_url(item, files.kept(item.stored).read_bytes())

    def written(part: ev.Part) -> str:
        match part:
            case Table():
                return f"{table(map(escaped, row) for row in (part.columns, *part.rows))}\n\n{part.caption}"
            case ev.Media():
                link = f"{'!' if part.kind == 'picture' else ''}[{escaped(part.name)}]({url(part)})"
                return f"{fenced(part.text, 'text')}\n\n{link}" if part.kind == "html" and part.text else link
            case Text(format="math"):
                return formula(part.text, display=True)
            case Text(format="label" | "notice"):
                return f"**{escaped(part.text)}**"
            # As it is, unless a client would fetch or follow something in it.
            case Text(format="markdown") if re.search(r"\]\(|!\[|<[a-zA-Z]", part.text):
                kept = answer.links or {}
                return inert(part.text, lambda target: url(kept[target]) if target in kept else None)
            case Text(format="plain") if re.search(r"!\[|<[a-zA-Z]", part.text):
                return fenced(part.text, "text")
        return part.text

    return "\n\n".join(map(written, answer.parts))
