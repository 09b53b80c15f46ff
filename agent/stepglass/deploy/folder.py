"""The files that go to a Space. Only kinds that are named here go, since anyone may read them there."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings
from stepglass.deploy.project import CHECKOUT, PACKAGES, requirement_lines, top_files, with_requirements
from stepglass.loop.custom.loading import split
from stepglass.teams.file import BUNDLED, team_path
from stepglass_tools.base.modules import imports_in

OWN_TOOLS, OWN_TEAM, OWN_AGENT = "my_tools", "my_team", "my_agent"
AGENT_KINDS = (".py", ".yaml", ".yml")
PACKAGE_KINDS = (".py", ".yaml", ".js", ".css", ".html", ".svg")
DATABASE = "stepglass.db"
# A folder that holds one of these is a virtual environment, or has conversations in it.
FOREIGN = ("pyvenv.cfg", "conda-meta", DATABASE)
NOT_ASKED = "not Python; --include sends it"
MOST_FILES, MOST_BYTES = 2000, 200 * 2**20


class Folder:
    def __init__(self, settings: Settings, include: Sequence[Path], requirements: Sequence[str]) -> None:
        self.files = top_files()
        self.left_out: dict[Path, str] = {}
        self.variables: dict[str, str] = {}  # where the Space finds the team and the tools
        self._data, self._room = settings.data, MOST_BYTES
        self._requirements = list(requirements)
        # Not resolved to the end, so that a link stays one.
        self._include = {path.parent.resolve() / path.name for path in map(Path.expanduser, include)}
        self._unmet = set(self._include)

        self._add_tree(PACKAGES["agent/stepglass"], "agent/stepglass", PACKAGE_KINDS)
        if CHECKOUT:  # with the user's own files around the package
            self._add_tree(CHECKOUT / "tools", "tools", [".py"])
        else:
            self._add_tree(PACKAGES["tools/stepglass_tools"], "tools/stepglass_tools", [".py"])
        if settings.tools:
            self._add_tools(settings.tools)
        if settings.agent:
            self._add_agent(*split(settings.agent))
        else:
            self._add_team(team_path(settings.team))
        if self._unmet:
            raise Refused(
                f"{min(self._unmet)} cannot be included: it must be in a tools folder or beside the agent, "
                "and be no link, hidden file or conversation."
            )
        self.files["requirements.txt"] = with_requirements(self.files["requirements.txt"], self._requirements)

    def _add_tools(self, folder: Path) -> None:
        if not folder.is_dir():
            raise Refused(f"The tools folder {folder} does not exist.")
        imported = (name for path in folder.glob("*.py") for name in imports_in(path.read_bytes()))
        own_name = folder.resolve().name
        # Files that import each other by their folder's name need that name there too.
        place = (
            f"{OWN_TOOLS}/{own_name}" if any(n.startswith(f"{own_name}.") for n in imported) else OWN_TOOLS
        )
        self._add_tree(folder, place, [".py"])
        if any(name.startswith(f"{OWN_TOOLS}/") for name in self.files):  # git keeps no empty folder
            self.variables["STEPGLASS_TOOLS"] = place

    def _add_agent(self, file: Path, name: str) -> None:
        self._add_tree(file.parent, OWN_AGENT, AGENT_KINDS)
        self.variables["STEPGLASS_AGENT"] = f"{OWN_AGENT}/{file.name}:{name}".rstrip(":")

    def _add_team(self, path: Path) -> None:
        if path in BUNDLED.values():
            self.variables["STEPGLASS_TEAM"] = path.stem
        else:
            name = self.variables["STEPGLASS_TEAM"] = f"{OWN_TEAM}/{path.stem.lstrip('.')}.yaml"
            self._add(path, name)

    def _add_tree(self, root: Path, name: str, kinds: Collection[str]) -> None:
        root = root.resolve()
        for parent, folders, files in os.walk(root):
            folders[:] = [folder for folder in sorted(folders) if self._may_go(Path(parent, folder))]
            for path in filter(self._may_go, (Path(parent, file) for file in sorted(files))):
                asked = self._include.intersection([path, *path.parents])
                self._unmet -= asked
                if path == root / "requirements.txt":
                    self._requirements += requirement_lines(path.read_bytes())
                elif asked or path.suffix in kinds:
                    self._add(path, f"{name}/{path.relative_to(root).as_posix()}")
                else:
                    self.left_out[path] = NOT_ASKED

    def _may_go(self, path: Path) -> bool:
        if path.name in ("__pycache__", "py.typed"):
            return False
        if path.name.startswith(".") or path.suffix == ".env":
            self.left_out[path] = "hidden"
        elif path.is_symlink() or not (path.is_file() or path.is_dir()):
            self.left_out[path] = "a link"
        elif path == self._data or any((path / mark).exists() for mark in FOREIGN):
            self.left_out[path] = "conversations or an environment"
        elif path.suffix != ".py" and (path.parent == self._data or path.with_name(DATABASE).exists()):
            self.left_out[path] = "in a data folder"
        return path not in self.left_out

    def _add(self, path: Path, name: str) -> None:
        self._room -= path.stat().st_size
        if self._room < 0 or len(self.files) >= MOST_FILES:
            raise Refused(
                f"With {path} there are over {MOST_FILES:,} files or {MOST_BYTES >> 20} MB to send. "
                "Keep your tools in a folder of their own."
            )
        self.files[name] = path.read_bytes()
