"""The model that runs where none is set: the best one for which this machine has room."""

import platform
from functools import cache

from stepglass.models.contract import ModelChoice
from stepglass.models.embedded.memory import free_memory

BEST = ModelChoice("local/HuggingFaceTB/SmolLM3-3B")
# Its keys and values are nearly three times as large, so a full window would take more than it saves.
SMALLER = ModelChoice("local/HuggingFaceTB/SmolLM2-1.7B-Instruct", window=3072)
DEFAULT_IDS = (BEST.id, SMALLER.id)
# For BEST, as hardware.py will place it, which cannot be asked without importing torch.
IN_8_BITS, IN_16_BITS, IN_32_BITS = 5.5e9, 8e9, 15.5e9


@cache
def default_model() -> ModelChoice:
    if platform.machine().lower() in ("x86_64", "amd64"):
        needed = IN_8_BITS
    else:
        needed = IN_16_BITS if platform.system() == "Darwin" else IN_32_BITS
    return BEST if free_memory() >= needed else SMALLER
