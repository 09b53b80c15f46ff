"""A question, and the one way by which a name from outside becomes its attachment."""

from pathlib import Path, PurePath

from pydantic import Field

from stepglass.core.errors import Refused
from stepglass.core.events import Frozen


class Question(Frozen):
    task_id: str
    text: str
    level: str = ""
    file_name: str = ""
    truth: str | None = None
    problem: str = ""  # why it cannot be asked
    digest: str = ""  # of what the agent is given, so that a changed question is asked again
    path: Path | None = Field(default=None, exclude=True)

    @property
    def file_type(self) -> str:
        return PurePath(self.file_name).suffix.lower().lstrip(".") or ("other" if self.file_name else "none")


def check_name(name: str) -> None:
    if PurePath(name).name.lower().startswith("metadata."):
        raise Refused(f"{name} may hold the answers, so it cannot be an attachment")


def file_in(folder: Path, name: str) -> Path:
    path = folder / name.replace("\\", "/")
    try:
        real = path.resolve()
        if not real.is_relative_to(folder.resolve()):
            raise Refused(f"{name} leads outside the folder")
        if not real.is_file():
            raise Refused(f"{name} is not in the folder")
    except (OSError, ValueError, RuntimeError):
        raise Refused(f"{name!r} is no usable file name") from None
    check_name(real.name)
    return path
