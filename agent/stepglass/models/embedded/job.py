"""One request as the engine takes it. Plain data, since on ZeroGPU it crosses into another process."""

from dataclasses import dataclass

from stepglass.models.contract import ChatTurn


@dataclass(frozen=True)
class GenerationJob:
    turns: tuple[ChatTurn, ...]
    prefill: str = ""
    max_tokens: int = 0  # none: only read the turns
    temperature: float = 0.0
    thinks: bool = True  # where the chat template lets one choose
