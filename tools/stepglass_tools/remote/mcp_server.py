"""An MCP server, as a team file describes it."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class McpServer(BaseModel):
    """`${VAR}` in `headers` and `env` is read from the environment at connection."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)

    url: str | None = Field(None, pattern=r"^https?://", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = Field({}, repr=False)
    tool_filter: list[str] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.url) == bool(self.command) or (self.args or self.env if self.url else self.headers):
            raise ValueError("give either url (with headers) or command (with args and env)")
        return self
