"""One turn of a conversation for a program: what /chat, MCP and OpenAI's API share."""

from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.options import Options
from stepglass.core.transcript import Total, Transcript
from stepglass.render.progress import Progress
from stepglass.runtime.app import LOCAL
from stepglass.runtime.conversation import Conversation, check_message
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.signing import Signer
from stepglass.web.access.visitor import Visitor
from stepglass.web.http.event_stream import batches


class NoAnswer(Refused):
    """The run began, and ended without an answer."""


@dataclass
class Turn:
    conversation: Conversation
    after: int

    async def progress(self) -> AsyncGenerator[str, None]:
        """The steps as they happen; empty in a quiet spell. Leaving before the end is Stop."""
        progress, ended = Progress(), False
        try:
            async for batch, _ in batches(self.conversation.feed, self.after):
                end = next((n for n, event in enumerate(batch) if isinstance(event, ev.RunEnd)), None)
                ended = end is not None
                yield progress.text(batch[:end])
                if ended:
                    return
        finally:
            if not ended:
                self.conversation.stop()

    def events(self) -> list[ev.Event]:
        events = self.conversation.feed.events[self.after :]
        return events[: next(n for n, event in enumerate(events, 1) if isinstance(event, ev.RunEnd))]

    def answer(self) -> ev.Answer:
        if isinstance(last := self.events()[-1], ev.Answer):
            return last
        raise NoAnswer(getattr(last, "text", ""))

    def total(self) -> Total:
        return Transcript(self.events()).total


def files_of(answer: ev.Answer) -> list[ev.Media]:
    """What it returns, then what its prose links or embeds."""
    found = [*(item for item in answer.items if isinstance(item, ev.Media)), *(answer.links or {}).values()]
    pages = {
        item.name for item in found if item.kind == "file"
    }  # an HTML file is not given again as its frame
    return list(dict.fromkeys(item for item in found if item.kind != "html" or item.name not in pages))


class Turns:
    def __init__(self, policy: AccessPolicy) -> None:
        self.policy, self.app, self.signer = policy, policy.app, Signer(policy.key)

    def owner(self, visitor: Visitor) -> str:
        return visitor.name if self.app.settings.public else LOCAL

    def by_handle(self, visitor: Visitor, text: str, files: Sequence[Path], handle: str) -> Turn:
        if not handle.strip():
            return self.start(visitor, text, files, lambda: self.app.create(self.owner(visitor), Options()))
        id = self.signer.conversation(handle)
        if not self.app.store.record(id):
            raise Refused("That conversation has expired, or was deleted. Begin a new one.")
        return self.start(visitor, text, files, lambda: self.app.open(id))

    def start(
        self, visitor: Visitor, text: str, files: Sequence[Path], conversation_for: Callable[[], Conversation]
    ) -> Turn:
        """The conversation is made or opened only once the run is admitted."""
        settings = self.app.settings
        check_message(text, files, settings.message_chars, settings.upload_mb)
        with self.policy.admitting(visitor, "", files) as access:
            conversation = conversation_for()
            return Turn(conversation, conversation.ask(text, files, access))
