"""From a prompt's tokens to the reply's."""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import torch

from stepglass.models.embedded.cache import PromptCache

READ_AT_ONCE = 120  # tokens; a multiple of the six rows that FBGEMM's kernel takes at once
GUESS = 5  # tokens, checked beside the one that is due


def read(network: Any, cache: PromptCache, tokens: list[int], report: Callable[[str], None]) -> None:
    """Extends the cache to `tokens`, in pieces, so that a stopped read keeps what it has done."""
    start = len(cache.tokens)
    for done in range(start, len(tokens), READ_AT_ONCE):
        if len(tokens) - start > READ_AT_ONCE:
            report(f"Reading the prompt: {done} of {len(tokens)} tokens")
        _forward(network, cache, tokens[done : done + READ_AT_ONCE], 1)


def prompt_lookup_decode(
    network: Any, cache: PromptCache, prompt: list[int], temperature: float
) -> Generator[int, None, None]:
    """Code copies much from the task and the examples, so each pass also checks a guess taken from
    them. A guessed token is kept only if the model picks it too: the reply is the same without."""
    tokens = prompt[:]
    while True:
        guessed = guess(tokens)
        logits = _forward(network, cache, [tokens[-1], *guessed], len(guessed) + 1).float()
        if temperature:
            picked = torch.multinomial((logits / temperature).softmax(-1), 1)[:, 0].tolist()
        else:
            picked = logits.argmax(-1).tolist()
        right = next((n for n, token in enumerate(guessed) if token != picked[n]), len(guessed))
        cache.cut(len(tokens) + right)
        tokens += picked[: right + 1]
        yield from picked[: right + 1]


def guess(tokens: list[int]) -> list[int]:
    """What followed the longest, then latest, earlier occurrence of the last few tokens."""
    longest, after = 0, len(tokens)
    for end in range(len(tokens) - 2, -1, -1):
        length = 0
        while length < 6 and length <= end and tokens[end - length] == tokens[-1 - length]:
            length += 1
        if length > longest:
            longest, after = length, end + 1
    return tokens[after : after + GUESS]


def write_plainly(network: Any, inputs: Any, temperature: float, limit: int) -> Generator[int, None, None]:
    """Through transformers' own loop, which knows how each architecture takes pictures or keeps state."""
    written: SimpleQueue[int | None] = SimpleQueue()
    enough = threading.Event()

    def on_token(tokens: Any, scores: Any, **options: Any) -> Any:
        written.put(int(tokens[0, -1]))
        return torch.tensor([enough.is_set()], device=tokens.device)

    sampling = {"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}
    inputs = inputs.to(network.device)
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(
            network.generate, **inputs, **sampling, max_new_tokens=limit, stopping_criteria=[on_token]
        )
        work.add_done_callback(lambda _: written.put(None))
        try:
            while (token := written.get()) is not None:
                yield token
        finally:
            enough.set()
        work.result()


def _forward(network: Any, cache: PromptCache, tokens: list[int], logits: int) -> Any:
    with torch.no_grad():
        output = network(
            input_ids=torch.tensor([tokens], device=network.device),
            cache=cache.layers,
            use_cache=True,
            logits_to_keep=logits,
        )
    cache.tokens += tokens
    return output.logits[0, -logits:]
