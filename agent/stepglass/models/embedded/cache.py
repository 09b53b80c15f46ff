"""Keys and values that outlive a request, so that no token of a prompt is read twice."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicLayer

BLOCK = 256  # tokens of spare room
WORTH_KEEPING, MOST_ASIDE = 16, 1500  # tokens of other conversations


class RoomyLayer(DynamicLayer):
    """Appends in place, where DynamicLayer copies all that it holds at every token."""

    keys: Any
    values: Any
    room: Any = None

    def update(self, keys: Any, values: Any, *args: Any, **options: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        start = self.get_seq_length()
        end = start + keys.shape[2]
        if self.room is None or not end <= self.room[0].shape[2] <= end + 3 * BLOCK:
            self.room = [new.new_empty(*new.shape[:2], end + BLOCK, new.shape[3]) for new in (keys, values)]
            if start:
                self.room[0][:, :, :start], self.room[1][:, :, :start] = self.keys, self.values
        self.room[0][:, :, start:end], self.room[1][:, :, start:end] = keys, values
        self.keys, self.values = (room[:, :, :end] for room in self.room)
        return self.keys, self.values


@dataclass(eq=False)
class Branch:
    """Another conversation, set aside: all its tokens, and their keys and values from `start` on."""

    tokens: list[int]
    start: int
    layers: list[tuple[Any, Any]]


class PromptCache:
    def __init__(self, window: int) -> None:
        self.window = window
        self.layers = Cache(layer_class_to_replicate=RoomyLayer)
        self.tokens: list[int] = []  # those that `layers` holds
        self._branches: list[Branch] = []  # oldest first

    def resume(self, prompt: list[int]) -> int:
        """Holds the longest known start of `prompt` and nothing more. Returns its length."""
        self.cut(len(self.tokens))  # a stopped pass leaves the first layers longer than the rest
        shared = common_length(self.tokens, prompt)
        if len(self.tokens) - shared >= WORTH_KEEPING:
            tail = [
                (layer.keys[:, :, shared:].clone(), layer.values[:, :, shared:].clone())
                for layer in self.layers.layers
            ]
            self._branches.append(Branch(self.tokens[:], shared, tail))
        self.cut(shared)
        while branch := self._best_branch(prompt):
            self._take(branch, common_length(branch.tokens, prompt))
        spare = min(MOST_ASIDE, self.window - len(prompt))  # memory was checked for one window in all
        while self._tokens_aside() > spare:
            self._branches.pop(0)
        return len(self.tokens)

    def cut(self, length: int) -> None:
        del self.tokens[length:]
        for layer in self.layers.layers:
            layer.crop(length - layer.get_seq_length())

    def tensors(self) -> dict[str, Any]:
        layers = self.layers.layers
        return {name: torch.stack([getattr(layer, name) for layer in layers]) for name in ("keys", "values")}

    def hold(self, tokens: list[int], tensors: dict[str, Any]) -> None:
        """Those tokens and nothing else, given what `tensors` returned for them."""
        self.cut(0)
        for number, (keys, values) in enumerate(zip(tensors["keys"], tensors["values"], strict=True)):
            self.layers.update(keys, values, number)
        self.tokens = tokens[:]

    def _tokens_aside(self) -> int:
        return sum(len(branch.tokens) - branch.start for branch in self._branches)

    def _best_branch(self, prompt: list[int]) -> Branch | None:
        held = len(self.tokens)
        useful = [b for b in self._branches if b.start <= held < common_length(b.tokens, prompt)]
        return max(useful, key=lambda branch: common_length(branch.tokens, prompt), default=None)

    def _take(self, branch: Branch, end: int) -> None:
        part = slice(len(self.tokens) - branch.start, end - branch.start)
        for layer, (keys, values) in zip(self.layers.layers, branch.layers, strict=True):
            layer.update(keys[:, :, part], values[:, :, part])
        self.tokens = branch.tokens[:end]
        if len(branch.tokens) - end < WORTH_KEEPING:
            self._branches.remove(branch)


def common_length(one: list[int], other: list[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
