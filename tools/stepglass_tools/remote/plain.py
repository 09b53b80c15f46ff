"""The code's values as JSON, for a Space or an MCP server."""

import datetime
import decimal
import math
import sys
from pathlib import PurePath
from typing import Any

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.tables import with_index


def as_json(value: Any) -> Any:
    # Where pandas is not imported yet, no value can be one of its own.
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, float | decimal.Decimal):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Document):
        return value.text
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset | range):
        return [as_json(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, PurePath | datetime.timedelta):
        return str(value)
    if pandas and isinstance(value, pandas.DataFrame):
        return as_json(with_index(value).to_dict("records"))
    if hasattr(value, "tolist"):
        # numpy would give its finest times as bare numbers.
        return as_json((value.astype(str) if _is_numpy_time(value) else value).tolist())
    raise ToolError(f"This parameter takes text, numbers, lists or dicts, not {type(value).__name__}.")


def _is_numpy_time(value: Any) -> bool:
    return type(value).__module__ == "numpy" and value.dtype.kind in "mM"
