"""What the rest of the program knows of a model, wherever it runs."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from stepglass_tools.base.stop import Stop

DEFAULT_VISION_MODEL = "local/HuggingFaceTB/SmolVLM-256M-Instruct"
PICTURE_TOKENS = 1600
TURN_TOKENS = 5
# Digits and marks are often a token each, and letters three or more to the token.
LETTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ " + bytes(range(128, 256))


@dataclass(frozen=True)
class ModelChoice:
    id: str
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)  # temperature, aws_region_name…
    window: int | None = None  # in tokens, where the provider's figure is unknown or wrong
    small: bool | None = None  # whether it gets the prompt for small models, where its name misleads
    # A visitor's own key or endpoint: no credential of the server's may be used in its place, and
    # api_base is held to public addresses and `allow_hosts`.
    visitor: bool = False
    allow_hosts: str = ""


@dataclass(frozen=True)
class ChatTurn:
    role: Literal["system", "user", "assistant"]
    text: str
    pictures: tuple[bytes, ...] = ()  # PNG or JPEG
    is_fixed: bool = False  # it begins every request of its agent, and holds nothing of a conversation

    @cached_property
    def tokens(self) -> int:
        """A cheap estimate, more likely too high than too low."""
        data = self.text.encode(errors="replace")
        marks = len(data.translate(None, LETTERS))
        extra_bytes = len(data) - len(self.text)  # two for a Japanese character
        words = round(marks + (len(self.text) - marks) / 4 + extra_bytes / 2 + 0.49)
        return TURN_TOKENS + words + PICTURE_TOKENS * len(self.pictures)

    @cached_property
    def sendable(self) -> str:
        """Providers refuse blank turns, and halves of a surrogate pair."""
        return self.text.encode(errors="replace").decode() if self.text.strip() else "(nothing)"


@dataclass(frozen=True)
class Usage:
    input: int = 0
    output: int = 0
    cached: int = 0  # the part of input that the provider had cached
    cost: float | None = None  # in dollars, where the price is known


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str


@dataclass(frozen=True)
class Completion:
    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False  # by the token limit
    usage: Usage = Usage()


@dataclass(frozen=True)
class Request:
    turns: Sequence[ChatTurn]
    stop: Stop
    # status(text, until): a passing line for the user, and the time.time() that it counts down to.
    status: Callable[[str, float | None], None] = lambda text, until: None
    # Begins the reply for a small model, and comes back as the reply's first text. Others ignore it.
    prefill: str = ""
    # Tells the user of something lasting. It may be called with the same words at every request.
    notice: Callable[[str], None] = lambda text: None


@dataclass(frozen=True)
class Chunk:
    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()  # whole calls
    cut_off: bool = False
    usage: Usage | None = None  # for the whole request
    notice: str = ""  # from an embedded engine, for `Request.notice`


class ModelError(Exception):
    """One clear sentence for the user, with no key in it."""


class ContextOverflow(ModelError):
    pass


class Model(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def window(self) -> int: ...

    @property
    def sees_pictures(self) -> bool: ...

    @property
    def small(self) -> bool:
        """Whether it needs the prompt for small models."""

    def stream(self, request: Request) -> Generator[Chunk, None, None]:
        """One attempt. Closing the generator ends the request; `request.stop` raises Stopped."""
