"""Where a reply that began inside a code fence ends."""

import re

_OPENER = re.compile(r"^```\w*\n", re.MULTILINE)
# Comments and strings are stepped over, as a fence in one closes nothing. Either may be unfinished.
_CODE = re.compile(
    r"""
      \#[^\n]*
    | (?P<long>'''|\"\"\") (?:\\.|.)*? (?:(?P=long)|\Z)
    | (?P<short>['"]) (?:\\.|[^\n])*? (?:(?P=short)|$)
    | (?P<fence>```)
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def fence_end(prefill: str, reply: str) -> int | None:
    """The length of `reply` up to and with the closer of the fence that `prefill` leaves open."""
    opener = _OPENER.search(prefill)
    if not opener or prefill.count("```") != 1:
        return None
    parts = _CODE.finditer(prefill + reply, opener.end())
    return next((part.end() - len(prefill) for part in parts if part["fence"]), None)
