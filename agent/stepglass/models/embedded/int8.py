"""Linear layers in 8 bits, for FBGEMM's kernel: half the memory of 16, and several times the speed.

A few of a layer's inputs are hundreds of times larger than the rest, which 8 bits cannot hold together.
Inputs and weights are therefore both rotated, which spreads those out and leaves their product as it was.
"""

import functools
import math
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from stepglass.models.embedded.saved import SavedTensors, Tensors

INPUT_STEPS = 63  # each side of zero. With more, AVX2's sums of two products overflow 16 bits.
ROWS_AT_ONCE = 64  # of a weight matrix, so that the work stays in the CPU's cache


def _cosines(size: int) -> Any:
    """The cosine transform, an orthogonal matrix of any size whose entries are all small."""
    steps = torch.arange(size, dtype=torch.float64)
    matrix = torch.cos((steps[:, None] + 0.5) * steps * math.pi / size)
    return (matrix / matrix.norm(dim=0)).float()


@functools.cache
def _rotation(width: int) -> Callable[[Any], Any]:
    """As two small products, one along each side of a row that is folded into a rectangle."""
    height = next(n for n in range(math.isqrt(width), 0, -1) if width % n == 0)
    left, right = _cosines(height), _cosines(width // height)
    signs = torch.randint(2, (width,), generator=torch.Generator().manual_seed(0)) * 2.0 - 1
    return lambda rows: (left @ ((rows * signs).view(-1, height, width // height) @ right)).view(-1, width)


def _largest(rows: Any) -> Any:
    return rows.abs().amax(1, keepdim=True).clamp_min_(1e-20)


def _rounded(weight: Any) -> Tensors:
    rotate = _rotation(weight.shape[1])
    steps, scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight), 1)
    for start in range(0, len(weight), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        rows = rotate(weight[part])
        scales[part] = _largest(rows) / 127
        steps[part] = rows.div_(scales[part]).round_()
    return {"steps": steps, "scales": scales}


class Int8Linear(torch.nn.Module):
    def __init__(self, steps: Any, scales: Any, bias: Any) -> None:
        super().__init__()
        self._rotate = _rotation(steps.shape[1])
        self.bias = bias
        zeros = torch.zeros(len(steps), dtype=torch.long)
        quantized = torch._make_per_channel_quantized_tensor(steps, scales[:, 0].double(), zeros, 0)
        self._packed = torch.ops.quantized.linear_prepack(quantized, None)

    def forward(self, inputs: Any) -> Any:
        rows = self._rotate(inputs)
        # Each token has its own scale, so its result does not depend on those that are read with it.
        scales = _largest(rows)
        outputs = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            rows.div_(scales), 1 / INPUT_STEPS, INPUT_STEPS + 1, self._packed
        )
        outputs = outputs.mul_(scales).view(*inputs.shape[:-1], -1)
        return outputs if self.bias is None else outputs.add_(self.bias)


def quantize(network: Any, folder: Path, saved: SavedTensors, report: Callable[[str], None]) -> None:
    """Replaces each linear layer of a network whose weights are still mapped from their files, unread."""
    files = {name: file for file in folder.glob("*.safetensors") for name in safe_open(file, "pt").keys()}  # noqa: SIM118
    embedding = network.get_input_embeddings()
    stored_as = {weight: name for name, weight in network.named_parameters()}  # a tied weight has one name
    layers = {name: one for name, one in network.named_modules() if type(one) is torch.nn.Linear}

    def convert(name: str) -> None:
        weight, bias = layers[name].weight, layers[name].bias
        if file := files.get(stored_as[weight]):
            # Through a mapping of its own, whose pages leave this process's memory with it.
            weight = safe_open(file, "pt").get_tensor(stored_as[weight])
        rounded = saved.get(name, "", lambda: _rounded(weight.detach()))
        network.set_submodule(name, Int8Linear(rounded["steps"], rounded["scales"], bias))

    largest_first = sorted(layers, key=lambda name: -layers[name].weight.numel())
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "torch.quantize_per_tensor")  # torch is pinned
            for done, _ in enumerate(pool.map(convert, largest_first)):
                report(f"Loading: {100 * done // len(layers)}%")
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
    # The embeddings stay in their file, from which only the rows that are used are read.
    for parameter in network.parameters():
        if parameter is not embedding.weight:
            parameter.data = parameter.data.float()
    embedding.register_forward_hook(lambda module, tokens, rows: rows.float())
