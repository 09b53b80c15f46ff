"""Takes keys out of text from elsewhere, such as an error that quotes its request."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

# How providers' keys begin.
KEY_PREFIX = r"(?:sk-|gsk_|xai-|gh[pousr]_|github_pat_|AIza)"
HUB_PREFIX, AWS_PREFIX = "hf_", "A[KS]IA"
# The first words mark a secret anywhere in a name; the rest only at its end, as PATH and AUTHOR do not.
_CLEAR_WORD = r"(?<!cache_)key|token(?!s|izer)|secret|passw(?:or)?d|credentials?|authorization"
SECRET_WORD = rf"(?:{_CLEAR_WORD}|key_id|auth|cookie|signature|(?<![a-z])(?:sig|pat|pass))"
SECRET_NAME = re.compile(rf"{_CLEAR_WORD}|{SECRET_WORD}$", re.I)
LOOKS_SECRET = re.compile(
    rf"\b(?:{KEY_PREFIX}|{HUB_PREFIX}|{AWS_PREFIX})[\w*.-]{{6,}}|(?<=key=)[\w-]+|(?<=://)[^/@\s]+(?=@)"
)


def without_secrets(text: str, known: Mapping[str, Any] | None = None) -> str:
    """Hides what looks like a key, and the secret values in `known` or else in the environment."""
    for secret in sorted(_secrets(os.environ if known is None else known), key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return LOOKS_SECRET.sub("[hidden]", text)


def _secrets(values: Mapping[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and len(value.strip()) >= 6 and SECRET_NAME.search(name):
            yield value.split()[-1]
