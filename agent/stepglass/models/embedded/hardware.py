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
    int8: bool = False  # whether linear layers work in 8 bits all the same

    def needs(self, card: ModelCard, window: int) -> float:
        weights = card.parameters * (1 if self.int8 else self.dtype.itemsize)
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
    return _if_it_fits(Placement("cpu", torch.float32, int8=_can_quantize(card)), name, card, window)


def _if_it_fits(chosen: Placement, name: str, card: ModelCard, window: int) -> Placement:
    needed, free = chosen.needs(card, window), free_memory()
    if needed > free:
        raise ModelError(
            f"{name} needs about {needed / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free: "
            "free some, or set STEPGLASS_MODEL to a hosted or smaller model."
        )
    return chosen


def _can_quantize(card: ModelCard) -> bool:
    return (
        torch.backends.quantized.engine in ("x86", "fbgemm")
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        # Other architectures may read a layer's `weight` themselves, which is then gone.
        and card.text_config.get("model_type") in ("llama", "mistral", "qwen2", "qwen3", "smollm3", "phi3")
    )
