"""What the model is told when a step passes a limit. The worker imports this too."""

from collections.abc import Mapping
from typing import Any

from stepglass.core.types import Failure
from stepglass_tools.base.errors import ToolError

# kind: the setting, what happened, what to do
LIMITS = {
    "TimeLimit": ("step_seconds", "The step ran past its time limit of {:g} s", "Do less in one step."),
    "ParseLimit": ("parse_seconds", "It ran past the time limit of {:g} s", ""),
    "MemoryLimit": ("memory_mb", "The code passed the memory limit of {:g} MB", "Work in smaller pieces."),
    "DiskLimit": ("disk_mb", "The working folder passed the disk limit of {:g} MB", "Delete some files."),
    "ThreadLimit": ("threads", "The step passed the limit of {:g} threads", "Use parallel(function, items)."),
    "OutputLimit": ("output_mb", "The step passed the output limit of {:g} MB", "Print only a summary."),
    "SizeLimit": ("value_mb", "The value passes the message size limit of {:g} MB", "Pass a file instead."),
    "NestingLimit": ("value_depth", "The value passes the nesting limit of {:g} levels", "Flatten it."),
}
# Where a tool has raised one of these, code can also catch its ToolError by that name. The narrowest first.
CAUSES = (KeyError, IndexError, ValueError, ZeroDivisionError, RuntimeError, FileNotFoundError, OSError)
TOOL_ERRORS: dict[str, type[Exception]] = {
    cause.__name__: type("ToolError", (ToolError, cause), {"__str__": Exception.__str__}) for cause in CAUSES
}


class OverLimit(Exception):
    def __init__(self, kind: str, limits: Mapping[str, Any]) -> None:
        self.failure = over(kind, limits)
        super().__init__(self.failure.message)


def over(kind: str, limits: Mapping[str, Any]) -> Failure:
    setting, message, hint = LIMITS[kind]
    return Failure(kind, f"{message.format(limits[setting])} (STEPGLASS_{setting.upper()}).", hint=hint)


def lost_notice(lost: Mapping[str, str]) -> str:
    names = [f"{name} ({why})" for name, why in lost.items()]
    more = f" and {len(names) - 30} more" if len(names) > 30 else ""
    return f"Could not be restored, so make them again: {', '.join(names[:30])}{more}." if names else ""
