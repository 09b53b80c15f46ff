"""What a person chooses for a conversation, and what they bring to one run of it."""

from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict


class AddedSpace(BaseModel):
    model_config = ConfigDict(frozen=True)
    name: str
    address: str
    functions: tuple[str, ...]


class Options(BaseModel):
    """Stored with the conversation. An empty team or model means the setting's."""

    model_config = ConfigDict(frozen=True)
    team: str = ""
    model: str = ""
    approve: bool = False
    exact_answers: bool = False  # they are scored, so prose gets the reminder
    spaces: tuple[AddedSpace, ...] = ()


@dataclass(frozen=True)
class Guest:
    """A visitor of a public app who does not run it, and so has a share of each thing."""

    name: str
    address: str
    owners: tuple[str, ...] = ()  # under which their conversations are stored


@dataclass(frozen=True)
class Access:
    """Never stored."""

    api_key: str | None = field(default=None, repr=False)
    api_base: str | None = None
    hub_token: str | None = field(default=None, repr=False)  # the visitor's own, for Spaces that they add
    guest: Guest | None = None  # whose shares the run counts against
    attended: bool = False  # someone follows the run, and can answer a `waiting` event

    @property
    def own(self) -> bool:
        return bool(self.api_key or self.api_base)
