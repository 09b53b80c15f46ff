"""Whether a model is one of the small ones, which get a prompt of their own."""

import re

SMALL = 3.5e9  # parameters


def parameters_by_name(id: str) -> float | None:
    """As in SmolLM3-3B or llama3.2:3b."""
    size = re.search(r"[-_:](\d+(?:\.\d+)?)([bm])(?![a-z\d])[^/]*$", id.lower())
    return float(size[1]) * (1e9 if size[2] == "b" else 1e6) if size else None
