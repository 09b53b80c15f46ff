"""Printed text as a terminal would leave it."""

import re

COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


def overwritten(text: str) -> str:
    """After a carriage return, a line is written over from its start, as a progress bar does."""
    return "\n".join(map(_last_state, text.split("\n"))) if "\r" in text else text


def without_colours(text: str) -> str:
    return COLOUR.sub("", text)


def _last_state(line: str) -> str:
    seen = ""
    for piece in line.split("\r"):
        # With codes in it, a piece's length is not its width.
        seen = piece + seen[len(piece) :] if "\x1b" not in piece + seen else piece or seen
    return seen
