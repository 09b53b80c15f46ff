"""A team, with Google ADK's field names where it has them."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, PositiveInt, field_validator, model_validator

from stepglass.core.errors import Refused
from stepglass.core.settings import listed
from stepglass_tools.remote.mcp_server import McpServer

EVERY_TOOL = "*"
PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)(\?)?\}")


class Member(BaseModel):
    """One agent of a team file."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    description: str = ""
    instruction: str = ""
    model: str = ""
    generate_content_config: dict[str, Any] = {}
    max_steps: PositiveInt | None = None
    planning_interval: PositiveInt | None = None
    tools: list[str] = []
    sub_agents: list[str] = []
    output_key: str | None = None
    disallow_transfer_to_parent: bool = False
    disallow_transfer_to_peers: bool = False

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {
                key: value for key, value in given.items() if value is not None or key not in cls.model_fields
            }
        return {} if given is None else given

    @field_validator("tools", "sub_agents", mode="before")
    @classmethod
    def _as_names(cls, given: Any) -> Any:
        """Also `a, b`, and ADK's `- name: a`."""
        if isinstance(given, str):
            return listed(given)
        if isinstance(given, list):
            return [one["name"] if isinstance(one, dict) and list(one) == ["name"] else one for one in given]
        return given


class Team(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    root: str
    agents: dict[str, Member]
    description: str = ""
    examples: list[str] = []
    spaces: dict[str, str] = {}
    mcp_servers: dict[str, McpServer] = {}

    def transfer_targets(self, name: str) -> list[str]:
        member = self.agents[name]
        targets = list(member.sub_agents)
        for parent, other in self.agents.items():
            if name in other.sub_agents:
                targets += [] if member.disallow_transfer_to_parent else [parent]
                targets += [] if member.disallow_transfer_to_peers else other.sub_agents
        return [target for target in dict.fromkeys(targets) if target != name]

    def active_agent(self, last_transfer: str | None) -> str:
        """Who takes the next turn."""
        if last_transfer in self.agents and not self.agents[last_transfer].disallow_transfer_to_parent:
            return last_transfer
        return self.root

    def instruction(self, name: str, state: Mapping[str, str]) -> str:
        def fill(match: re.Match[str]) -> str:
            key, optional = match.groups()
            if key not in state and not optional:
                setters = " or ".join(n for n, member in self.agents.items() if member.output_key == key)
                raise Refused(f"{name} needs {{{key}}}, which is not set yet. {setters} must answer first.")
            return state.get(key, "")

        return PLACEHOLDER.sub(fill, self.agents[name].instruction)
