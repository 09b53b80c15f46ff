"""The owner's teams, and the tools, Spaces and MCP servers that they name. Shared by all conversations."""

import threading
from collections.abc import Mapping

from huggingface_hub import get_token

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings, named
from stepglass.loop.custom.blueprint import Blueprint
from stepglass.teams.custom import team_of
from stepglass.teams.file import BUNDLED, load_team, suggest
from stepglass.teams.team import Team
from stepglass_tools.base.errors import ToolError
from stepglass_tools.catalog import catalog
from stepglass_tools.remote.mcp import Mcp
from stepglass_tools.remote.space import Space

Remote = Space | Mcp


class Registry:
    def __init__(self, settings: Settings, blueprint: Blueprint | None = None) -> None:
        self._settings, self.blueprint = settings, blueprint
        try:
            self.tools = catalog(settings.tools)
        except ToolError as error:
            raise Refused(str(error)) from None
        addresses = named(settings.spaces, "STEPGLASS_SPACES")
        if taken := addresses.keys() & self.tools.keys():
            raise Refused(f"STEPGLASS_SPACES: the name {min(taken)} is taken by a tool. Choose another.")
        self.spaces = self._load_spaces(addresses)
        self._teams: dict[str, tuple[Team, dict[str, Remote]]] = {}
        self._lock = threading.Lock()
        self.team_names = list(dict.fromkeys([settings.team, *BUNDLED]))
        if blueprint:  # the only team, so that visitors get no tool that its owner did not give it
            self.team_names, self._teams[settings.team] = [settings.team], (team_of(blueprint), {})
        self.team("")

    def team(self, name: str) -> Team:
        return self._load(name)[0]

    def remotes(self, team_name: str) -> Mapping[str, Remote]:
        return {**self.spaces, **self._load(team_name)[1]}

    def _load(self, name: str) -> tuple[Team, dict[str, Remote]]:
        name = name or self._settings.team
        # A visitor's choice is never taken for a path.
        if name not in self.team_names:
            raise Refused(f"The team {name} is not offered here. {suggest(name, self.team_names)}")
        with self._lock:
            if name not in self._teams:
                team = load_team(name, [*self.tools, *self.spaces])
                servers = {key: Mcp(key, server) for key, server in team.mcp_servers.items()}
                self._teams[name] = team, {**self._load_spaces(team.spaces), **servers}
            return self._teams[name]

    def _load_spaces(self, addresses: Mapping[str, str]) -> dict[str, Space]:
        hosts = self._settings.allow_hosts
        return {
            name: Space(name, address, trusted=True, token=get_token(), allow_hosts=hosts)
            for name, address in addresses.items()
        }

    def close(self) -> None:
        for remote in {remote for name in list(self._teams) for remote in self.remotes(name).values()}:
            remote.close()
