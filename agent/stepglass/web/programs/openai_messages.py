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
from stepglass.web.programs.histories import Digest
from stepglass.web.programs.inline_files import GivenFile

INSIDE_BYTES = 5 * 2**20  # a larger picture goes as a link: the client sends each back with every message
# Clients keep our reasoning in the message, and put their own addresses in place of ours.
REASONING = re.compile(r"\A\s*<(think|details)\b.*?</\1>", re.DOTALL)
ADDRESS = re.compile(r"(?<=\])\([^()\s]*\)")
INSTRUCTIONS = "\n\nInstructions for this conversation, in place of any earlier ones:\n"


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
        """Without the empty reply that a client keeps of a turn that failed."""
        spoken = (one for one in self.messages if one.role not in ("system", "developer"))
        return [one for one in spoken if one.role == "user" or REASONING.sub("", one.text).strip()]

    def split(self) -> tuple[list[ChatMessage], list[ChatMessage]]:
        """The history, and the user's messages that have no reply yet."""
        talk = self.talk
        end = max((place for place, one in enumerate(talk, 1) if one.role != "user"), default=0)
        return talk[:end], talk[end:]

    def new_instructions(self, log: Sequence[ev.Event]) -> str:
        """What to add to the message, where the system message is not the one last passed on."""
        given = [e.text for e in log if e.type == "message" and INSTRUCTIONS in e.text]
        if not given and not self.system:
            return ""
        now = INSTRUCTIONS + (self.system.strip() or "None.")
        return "" if given and given[-1].endswith(now) else now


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


def digest(caller: Sequence[str], talk: Sequence[ChatMessage], is_one_chat: bool) -> Digest:
    """The same for a history as we gave it and as that caller's client sends it back.

    Open WebUI wraps the latest question in what it has retrieved, so its chats go by their answers.
    """
    said: list[Any] = [caller]
    addresses = []
    for one in talk:
        if one.role == "assistant":
            answer = REASONING.sub("", one.text)
            said.append("".join(ADDRESS.sub("", answer).split()))
            addresses.append(ADDRESS.findall(answer))
        elif not is_one_chat:
            said.append([one.role, one.text.strip(), *(file.url for file in one.files)])
    return Digest(*(hashlib.sha256(json.dumps(part).encode()).hexdigest()[:32] for part in (said, addresses)))


def retold(talk: Sequence[ChatMessage]) -> str:
    inline = re.compile(r"(?<=\])\(data:[\w/+.-]*;base64,[\w+/=]*\)")
    lines = (f"{one.role.capitalize()}: {inline.sub('()', one.text)}" for one in talk)
    return "\n\n".join(
        ["The conversation so far, which was held elsewhere, so no variables are left of it:", *lines]
    )


def content(answer: ev.Answer, files: Files, address: Callable[[ev.Media], str]) -> str:
    """Markdown with the pictures inside it."""
    parts: Sequence[ev.Part] = answer.parts
    if answer.whole:
        text = Text(files.whole_text(answer), "markdown" if answer.is_prose else "plain")
        parts = [text, *(part for part in parts if isinstance(part, ev.Media) and part != answer.whole)]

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
            case Text(format="markdown") if answer.links or _could_act(part.text):
                kept = answer.links or {}
                return inert(part.text, lambda target: url(kept[target]) if target in kept else None)
            case Text(format="plain") if _could_act(part.text):
                return fenced(part.text, "text")
        return part.text

    return "\n\n".join(map(written, parts))


def _could_act(text: str) -> bool:
    """Whether a client that draws it might fetch or run something: a picture, or a tag with an attribute."""
    before_equals = (tag.rpartition("=")[0] for tag in text.split(">"))
    return bool(re.search(r"(?i)!\[|<(script|style)\b", text)) or any(
        re.search("<[a-zA-Z]", start) for start in before_equals
    )
