"""What values.py and arrays.py share: the form of a flattened value, and of a time zone in one."""

import datetime as dt
from typing import Any
from zoneinfo import ZoneInfo

Flat = tuple[Any, ...]  # a tag, then the arguments of its builder


def zone_of(zone: dt.tzinfo | None, moment: dt.datetime | None = None) -> str | dt.timedelta | None:
    if zone is None:
        return None
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or zone.utcoffset(moment)


def zone_from(zone: str | dt.timedelta | None) -> dt.tzinfo | None:
    if zone is None:
        return None
    return ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(zone)
