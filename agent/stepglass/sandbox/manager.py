"""The server's one entry to sandboxes: finds out what this host can do, and opens them."""

import contextlib
import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal

from stepglass.core.limits import Limits
from stepglass.core.overview import files_in, of_files
from stepglass.sandbox.contract import Journal, Sandbox, SandboxError
from stepglass.sandbox.cpython.isolated import run_isolated
from stepglass.sandbox.cpython.prefork import Prefork
from stepglass.sandbox.cpython.process import ForkServer, Guardian, Process, Spawner
from stepglass.sandbox.cpython.sandbox import CPythonSandbox
from stepglass.sandbox.cpython.selftest import weakness
from stepglass.sandbox.folders import check_folders, link_folders, name_in
from stepglass.sandbox.libraries import site_in
from stepglass.sandbox.protocol import wire
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.stop import Stop

Mode = Literal["landlock", "seatbelt", "monty", "off"]
MONTY = (
    "Code runs in Monty, a subset of Python without numpy, pandas, plots or install(), because {}. "
    "For full Python, {}."
)
WSL = "run Stepglass inside WSL 2"
LANDLOCK = "run Stepglass on macOS, or on Linux 5.13 or later with Landlock and libseccomp"
MONTY_NOTE = (
    "Your Python is a subset: no numpy, pandas, matplotlib or PIL; no yield, del or decorated methods. "
    "It has math, re, json, csv, datetime, statistics, collections and itertools. "
    "A table is a list of rows, the first being the header."
)
OPEN_FILES = 8192


class SandboxManager:
    def __init__(self, limits: Limits, public: bool) -> None:
        if limits.sandbox == "off" and public:
            raise SandboxError(
                "STEPGLASS_SANDBOX=off would let strangers run code unconfined, so a public app refuses it: "
                "remove that setting, or keep the app on this machine only."
            )
        # Only the sandbox's own fields: `limits` may be the whole settings, keys included.
        self._limits = {name: getattr(limits, name) for name in Limits.model_fields}
        self.folders: tuple[Path, ...] = self._limits.pop("folders")
        secrets = [getattr(limits, "data", None), *Path.cwd().glob(".env")]
        check_folders(self.folders, [secret.resolve() for secret in secrets if secret], public)
        cache = self._limits.pop("package_cache")
        self.packages: Path | None = cache and site_in(cache.expanduser().resolve())
        self._owner = os.getpid()
        _allow_more_files()
        self._starter = ForkServer(self._limits) if hasattr(os, "fork") else Spawner(self._limits)
        self._workers, self._parsers = (
            Prefork(self._starter.start, "work"),
            Prefork(self._starter.start, "isolate"),
        )
        self._guardian = Guardian()
        self._sandboxes: weakref.WeakSet[Any] = weakref.WeakSet()
        self._weakness: Future[str] = Future()
        threading.Thread(target=self._self_test, daemon=True, name="sandbox-self-test").start()

    def _self_test(self) -> None:
        try:
            found = "this system has neither Landlock nor Seatbelt"
            if sys.platform in ("linux", "darwin"):
                found = weakness(self._starter.start(), self._limits)
        except Exception as error:
            found = f"the self-test failed: {error}"
        self._weakness.set_result(found)
        if self.mode != "monty":
            self._workers.fill()
        self._parsers.fill()

    def preload(self) -> None:
        """Loads the slow libraries for all later workers. It takes seconds."""
        if self.mode != "monty":
            self._starter.preload()
            self._workers.renew()

    @property
    def mode(self) -> Mode:
        if self._limits["sandbox"] != "auto":
            return "off" if self._limits["sandbox"] == "off" else "monty"
        if self._weakness.result():
            return "monty"
        return "landlock" if sys.platform == "linux" else "seatbelt"

    @property
    def reason(self) -> str:
        if self.mode == "off":
            return "Code runs unconfined, with all of your rights, because STEPGLASS_SANDBOX=off."
        if self._limits["sandbox"] == "monty":
            return MONTY.format("STEPGLASS_SANDBOX=monty", "remove that setting")
        if self.mode == "monty":
            return MONTY.format(
                f"real Python cannot be confined here ({self._weakness.result()})",
                WSL if sys.platform == "win32" else LANDLOCK,
            )
        guard = "Landlock and seccomp" if self.mode == "landlock" else "Seatbelt"
        return f"Code runs in real Python, confined by {guard}, which passed the self-test."

    @property
    def prompt_note(self) -> str:
        return MONTY_NOTE if self.mode == "monty" else ""

    def folders_seen_from(self, work: Path) -> dict[str, str]:
        """What each shared folder holds, by the name that code in `work` finds it under."""
        return {name_in(work, folder): of_files(files_in(folder)) for folder in self.folders}

    def open(self, folder: Path, states: Path | None, journal: Journal | None = None) -> Sandbox:
        folder, kept = folder.resolve(), states or Path(tempfile.mkdtemp(prefix="stepglass-"))
        link_folders(folder, self.folders)
        sandbox: Sandbox
        if self.mode == "monty":
            from stepglass.sandbox.monty.sandbox import MontySandbox

            sandbox = MontySandbox(self._guardian.watch, folder, kept, journal, self._limits)
        else:
            sandbox = CPythonSandbox(lambda: self._start_worker(folder), folder, kept, journal, self._limits)
        if states is None:
            weakref.finalize(sandbox, self._remove, kept, self._owner)
        self._sandboxes.add(sandbox)
        return sandbox

    @staticmethod
    def _remove(folder: Path, owner: int) -> None:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    def _start_worker(self, folder: Path) -> Process:
        link_folders(folder, self.folders)
        packages = []
        if self.packages:  # it must exist now, or this worker could never read it
            self.packages.mkdir(parents=True, exist_ok=True)
            packages.append(str(self.packages))
        process, shared = self._workers.take(), [str(one) for one in self.folders]
        process.send(wire.pack(["work", self._limits, self.mode != "off", str(folder), packages, shared]))
        return process

    def isolate(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        stop: Stop | None = None,
        reads: Sequence[Path] = (),
    ) -> Any:
        """Runs a module-level function in a fresh process, confined to `reads` where the host allows."""
        confined = not self._weakness.result()
        try:
            process = self._parsers.take()
        except OSError as error:
            raise ToolError(f"No process could be started to read it: {error}") from error
        return run_isolated(process, self._limits, confined, function, arguments, stop, [*map(str, reads)])

    def close(self) -> None:
        """Lets saves finish, and ends every worker."""
        if os.getpid() == self._owner:
            for sandbox in list(self._sandboxes):
                sandbox.close()
            for part in (self._starter, self._workers, self._parsers, self._guardian):
                part.close()


def _allow_more_files() -> None:
    """Each worker takes two descriptors, and the usual soft limit is 1,024 or less."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (OPEN_FILES if hard < 0 else min(OPEN_FILES, hard), hard)
            )
