"""What a file of the working folder held before a step overwrote or deleted it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stepglass.core import events as ev
from stepglass.core.files import Files


@dataclass(frozen=True)
class EarlierVersion:
    seq: int  # of the event that names it
    label: str
    size: int
    path: Path


def earlier_versions(log: Sequence[ev.Event], files: Files) -> dict[str, list[EarlierVersion]]:
    """By the file's name, oldest first. One that went with an old checkpoint is left out."""
    found: dict[str, dict[str, EarlierVersion]] = {}
    messages = 0
    for event in log:
        if event.type == "message":
            messages += 1
            for file in event.files:
                path = files.media.root / file.original.stored
                version = EarlierVersion(event.seq, f"As attached to message {messages}", file.size, path)
                found.setdefault(file.name, {}).setdefault(path.stem, version)
        elif event.type == "checkpoint" and event.replaced:
            number = getattr(log[event.step - 1], "number", 0)
            label = f"Before step {number} of message {messages}" if number else "Before your cell"
            for old in event.replaced:
                version = EarlierVersion(event.seq, label, old.size, files.blobs.path(old.blob))
                found.setdefault(old.name, {}).setdefault(old.blob, version)
    return {name: [one for one in versions.values() if one.path.exists()] for name, versions in found.items()}
