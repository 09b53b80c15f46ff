"""The tools that each agent of one conversation has, apart from other agents."""

import time
from collections.abc import Callable

from stepglass.core.options import AddedSpace, Options
from stepglass.teams.registry import Registry, Remote
from stepglass.teams.team import EVERY_TOOL
from stepglass_tools.base.function import Function
from stepglass_tools.base.stop import Stop
from stepglass_tools.remote.mcp import Mcp, McpSession
from stepglass_tools.remote.space import Space

LOADING_SECONDS = 15


class ConversationTools:
    def __init__(self, registry: Registry, allow_hosts: str) -> None:
        self._registry, self._allow_hosts = registry, allow_hosts
        self._added: dict[tuple[AddedSpace, str | None], Space] = {}
        self._sessions: dict[Mcp, McpSession] = {}  # its own, since a server may keep state

    def tools(
        self, options: Options, agent: str, hub_token: str | None, stop: Stop, notify: Callable[[str], None]
    ) -> list[Function]:
        registry = self._registry
        team, remotes = registry.team(options.team), registry.remotes(options.team)
        names = list(team.agents[agent].tools)
        if EVERY_TOOL in names:
            names += [*registry.tools, *remotes]
        is_root = agent == team.root
        if is_root:
            names += registry.spaces
        deadline = time.monotonic() + LOADING_SECONDS

        def loaded(name: str, remote: Remote) -> dict[str, Function]:
            while not remote.wait(0.1):
                stop.check()
                if time.monotonic() > deadline:
                    notify(f"{name} is still loading, so this run goes without it.")
                    return {}
            if remote.error:
                notify(f"{name} is not available. {remote.error}")
            elif isinstance(remote, Mcp):
                return remote.functions_in(self._sessions.setdefault(remote, remote.new_session()))
            return remote.functions

        found: dict[str, Function] = {}
        for name in dict.fromkeys(names):
            if name in remotes:
                found = found | loaded(name, remotes[name]) | found
            elif name in registry.tools:
                found[name] = registry.tools[name]
        for added in options.spaces if is_root else ():
            offered = loaded(added.name, self._space(added, hub_token))
            found = found | {name: offered[name] for name in added.functions if name in offered} | found
        return list(found.values())

    def _space(self, added: AddedSpace, token: str | None) -> Space:
        if (added, token) not in self._added:
            hosts = self._allow_hosts
            self._added[added, token] = Space(
                added.name, added.address, trusted=False, token=token, allow_hosts=hosts
            )
        return self._added[added, token]

    def close(self) -> None:
        for session in list(self._sessions.values()):
            session.disconnect()
        while self._added:
            self._added.popitem()[1].close()
