"""Attention for a CPU. Given a mask, transformers copies keys and values for each head that shares them."""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

GROUPED = "stepglass_grouped"


def _attend(module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> Any:
    if mask is None:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    batch, heads, tokens, width = query.shape
    # The heads of a group go as more tokens of one head.
    output = torch.nn.functional.scaled_dot_product_attention(
        query.reshape(batch, key.shape[1], -1, width),
        key,
        value,
        mask.repeat(1, 1, heads // key.shape[1], 1),
        scale=options.get("scaling"),
    )
    return output.reshape(batch, heads, tokens, -1).transpose(1, 2).contiguous(), None


AttentionInterface.register(GROUPED, _attend)
AttentionMaskInterface.register(GROUPED, sdpa_mask)
