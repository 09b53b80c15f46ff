"""Folders that the owner lets code read. Each is a link in the working folder, and so is never copied."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stepglass.sandbox.contract import SandboxError

logger = logging.getLogger(__name__)


def check_folders(folders: Sequence[Path], secrets: Sequence[Path], public: bool) -> None:
    """The kernel opens a folder whole, so none may hold or lie in one of `secrets`."""
    for folder in folders:
        if not folder.is_dir():
            raise SandboxError(f"There is no folder {folder}.")
        if sum(other.name == folder.name for other in folders) > 1:
            raise SandboxError(f"Two folders are named {folder.name}, and code finds each by its name.")
        for secret in secrets:
            if secret.is_relative_to(folder) or folder.is_relative_to(secret):
                raise SandboxError(
                    f"Code could read {secret} through the folder {folder}. Give one that holds only data."
                )
        if public:
            logger.warning("This app is public: every visitor can read all of %s.", folder)


def link_folders(work: Path, folders: Sequence[Path]) -> None:
    for folder in folders:
        with suppress(OSError):  # it is there already; or else the model is told the folder's own path
            (work / folder.name).symlink_to(folder, target_is_directory=True)


def name_in(work: Path, folder: Path) -> str:
    return folder.name if (work / folder.name).resolve() == folder else str(folder)
