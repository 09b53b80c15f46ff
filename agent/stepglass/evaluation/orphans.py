"""The conversations of a command-line run belong to its folder, and go when that has gone."""

import platform
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from stepglass.core.errors import Refused
from stepglass.runtime.app import App

# With the machine's name, since another that shares the store cannot see the folder.
PREFIX = f"evaluation:{platform.node()}:"


def owner_for(out: Path) -> str:
    return PREFIX + quote(str(out.resolve()), errors="surrogateescape")


def delete_orphans(app: App) -> None:
    """One that its user went on with has a title, and stays."""
    runs = defaultdict(list)
    with suppress(Refused):
        for record in app.store.unlisted(PREFIX):
            runs[record.owner].append(record.id)
    for owner, ids in runs.items():
        with suppress(Refused, OSError):  # a folder that cannot be read may still be there
            # An attempt is written there before its first event, and a new run may have the old one's name.
            attempts = _attempts(Path(unquote(owner.removeprefix(PREFIX), errors="surrogateescape")))
            for id in ids:
                if id.encode() not in attempts:
                    app.delete(id)


def _attempts(out: Path) -> bytes:
    try:
        return (out / "attempts.jsonl").read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
