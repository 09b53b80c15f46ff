"""What a model is told of an attached file or a folder before it runs any code."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from stepglass.core.projections import file_size

NAMES_CHARS = 800
FILES_COUNTED = 5000


def files_in(folder: Path) -> Iterator[tuple[str, int]]:
    """Names and sizes, without what is hidden or a link."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if os.path.isfile(path) and not path.is_symlink():  # noqa: PTH113 - this one never raises
                yield path.relative_to(folder).as_posix(), path.stat().st_size


def of_files(files: Iterator[tuple[str, int]]) -> str:
    found = list(islice(files, FILES_COUNTED + 1))
    count = f"over {FILES_COUNTED:,}" if len(found) > FILES_COUNTED else f"{len(found):,}"
    names = [f"{name} ({file_size(size)})" for name, size in found]
    text = f"{count} file{'' if len(found) == 1 else 's'}: {fitting(names, NAMES_CHARS, ', ')}"
    if sum(map(len, names)) > NAMES_CHARS:
        kinds = Counter(Path(name).suffix[:12] or "other" for name, _ in found).most_common(6)
        text += f". By kind: {', '.join(f'{number:,} {kind}' for kind, number in kinds)}"
    return text.encode(errors="replace").decode()


def fitting(items: list[str], chars: int, between: str = "\n") -> str:
    """As many as fit, and the count of the rest."""
    for kept, item in enumerate(items):
        chars -= len(item) + len(between)
        if chars < 0:
            return between.join([*items[:kept], f"… and {len(items) - kept:,} more"])
    return between.join(items)
