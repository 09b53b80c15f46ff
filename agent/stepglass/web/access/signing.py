"""What a program is given as its proof: a conversation's handle, and the addresses of an answer's files."""

import hmac
import re
from pathlib import PurePosixPath

from stepglass.core.errors import Refused
from stepglass.core.events import Media
from stepglass.web.access.visitor import same_secret

GIVEN = "/stepglass/given/"


class Signer:
    def __init__(self, key: str) -> None:
        self._key = key.encode()

    def _signature(self, *parts: str) -> str:
        return hmac.new(self._key, "\0".join(parts).encode(errors="replace"), "sha256").hexdigest()[:32]

    def handle(self, id: str) -> str:
        return f"{id}-{self._signature('conversation', id)}"

    def conversation(self, handle: str) -> str:
        id = handle.strip().partition("-")[0]
        if not same_secret(handle.strip(), self.handle(id)):
            raise Refused("That is no conversation's handle. Pass the one that the last turn gave, or none.")
        return id

    def file_path(self, id: str, item: Media, caller: str) -> str:
        """For that caller alone; with none named, for whoever has the address."""
        name = re.sub(r"[#?%\\\x00-\x1f]", "_", PurePosixPath(item.name).name)
        return f"{GIVEN}{id}/{item.stored}/{self._signature('file', id, item.stored, caller)}/{name}"

    def may_open(self, id: str, stored: str, signature: str, caller: str) -> bool:
        return any(same_secret(signature, self._signature("file", id, stored, one)) for one in (caller, ""))
