"""Another Stepglass as a Space: its pictures and tables arrive as values."""

import re
from typing import Any

FILES_ID = "stepglass-files"  # marks the files that its /chat gives


def arrow_address(media_type: str) -> str | None:
    """Where a CSV file's table is to be had with its types, which the CSV has lost."""
    return found[1] if (found := re.search(r'; arrow="([^"]+)"', media_type)) else None


def table_of(content: bytes) -> Any:
    import pyarrow as pa

    table = pa.ipc.open_file(content).read_all()
    table.validate(full=True)
    return table.to_pandas()


def answer_of(text: str, values: list[Any], kinds: list[str]) -> Any:
    """As the other's code gave it: its text, its one picture, table or file, or a list."""
    parts = values if values and all("prose=no" in kind for kind in kinds) else [text, *values]
    return parts[0] if len(parts) == 1 else parts
