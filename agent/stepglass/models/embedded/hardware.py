"""Where a model runs and in which number format, and whether it fits there."""

from dataclasses import dataclass
from typing import Any

import torch

from stepglass.models.contract import ModelError
from stepglass.models.embedded.files import ModelCard
from stepglass.models.embedded.memory import free_memory


@dataclass(frozen=True)
class Placement:
    device: str
    dtype: Any  # of the arithmetic
    packed: bool = False  # whether linear layers keep their weights in 16 bits all the same

    def needs(self, card: ModelCard, window: int) -> float:
        weights = card.parameters * (2 if self.packed else self.dtype.itemsize)
        return 1.1 * weights + window * card.numbers_per_token * self.dtype.itemsize


def place(name: str, card: ModelCard, window: int) -> Placement:
    """The fastest device with room for the weights and a full window."""
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        gpu = Placement("cuda", torch.bfloat16 if native else torch.float16)
        if gpu.needs(card, window) <= torch.cuda.mem_get_info()[0]:
            return gpu
    if torch.backends.mps.is_available():
        return _if_it_fits(Placement("mps", torch.float16), name, card, window)
    return on_cpu(name, card, window)


def on_cpu(name: str, card: ModelCard, window: int) -> Placement:
    # Most CPUs emulate bfloat16, five times slower than float32.
    return _if_it_fits(Placement("cpu", torch.float32, packed=_can_pack(card)), name, card, window)


def _if_it_fits(chosen: Placement, name: str, card: ModelCard, window: int) -> Placement:
    needed, free = chosen.needs(card, window), free_memory()
    if needed > free:
        raise ModelError(
            f"{name} needs about {needed / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free: "
            "free some, or set STEPGLASS_MODEL to a hosted or smaller model."
        )
    return chosen


def _can_pack(card: ModelCard) -> bool:
    return (
        torch.backends.quantized.engine in ("x86", "fbgemm")
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and card.in_16_bits  # weights published in float32 would be rounded
        # Other architectures may read a layer's `weight` themselves, which packing takes away.
        and card.text_config.get("model_type") in ("llama", "mistral", "qwen2", "qwen3", "smollm3", "phi3")
    )


class PackedLinear(torch.nn.Module):
    """Float32 arithmetic on weights stored as float16. A CPU writes as fast as it can fetch the
    weights, so this doubles its speed, and FBGEMM's kernel takes six rows in the time of one."""

    def __init__(self, linear: Any) -> None:
        super().__init__()
        bias = None if linear.bias is None else linear.bias.detach().float()
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight.detach().float(), bias)

    def forward(self, rows: Any) -> Any:
        return torch.ops.quantized.linear_dynamic_fp16(rows, self.packed)


def linear_layers(network: Any) -> list[tuple[Any, str]]:
    """The parent and name of each linear layer of the language model."""
    found = [
        (parent, name)
        for parent in network.get_decoder().modules()
        for name, child in parent.named_children()
        if type(child) is torch.nn.Linear
    ]
    return [*found, (network, "lm_head")]
