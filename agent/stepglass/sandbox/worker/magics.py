"""Reads code as a notebook would, where a line is one of the magics that models write from habit."""

import ast
import re
import shlex

INSTALL = re.compile(r"(?:[!%] *)?(?:(?:python3?|\{sys\.executable\}) -m |uv )?pip3? +install +(.+)")
NO_EFFECT = re.compile(r"%(?:matplotlib|config|(?:re)?load_ext|autoreload)\b.*|%%(?:time|capture) *")
TIMED = re.compile(r"%time +(.+)")
IDLE_FLAGS = re.compile(r"-[qU]+|--(?:quiet|upgrade|user|no-cache-dir)|[12&]?>.*|/dev/null")


def parse(code: str, filename: str) -> ast.Module:
    """Only a line at which Python stops is looked at, so a string keeps its text, and a line its number."""
    lines = code.split("\n")
    while True:
        try:
            return ast.parse("\n".join(lines), filename)
        except SyntaxError as error:
            at = (error.lineno or 0) - 1
            line = lines[at].strip() if 0 <= at < len(lines) else ""
            if not (python := _as_python(line)):
                raise
            lines[at] = lines[at].replace(line, python)


def _as_python(line: str) -> str:
    if NO_EFFECT.fullmatch(line):
        return "pass"
    if timed := TIMED.fullmatch(line):
        return timed[1]
    if wanted := INSTALL.fullmatch(line):
        # Any other flag stays, for install() to refuse by its name.
        words = [word for word in shlex.split(wanted[1], comments=True) if not IDLE_FLAGS.fullmatch(word)]
        return f"__install__(*{words!r})"
    return ""
