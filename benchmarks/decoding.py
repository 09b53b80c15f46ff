"""Our own decoding beside transformers' `generate`, on the same network, once the prompt is read."""

import statistics
import time
from collections import defaultdict
from typing import Any

from benchmarks.rig import heading, row
from stepglass.loop.prompt import prompt_for
from stepglass.models.contract import ChatTurn, Request
from stepglass.models.embedded.default import default_model
from stepglass.models.embedded.job import GenerationJob
from stepglass.models.embedded.model import embedded
from stepglass_tools.base.stop import Stop

FENCE = "```python\n"
TASKS = (
    "Which weekday is 100 days after 29 February 2024?",
    "A pump moves 35 litres a minute. How many hours does it need for 9,000 litres?",
    "Sort these words by their length: heron, kingfisher, owl, sparrow.",
    "Plot the sine and the cosine from 0 to 10.",
)
LOOKUPS = (3, 5)  # tokens; on a CPU, a pass over more than six takes much longer


def by_generate(engine: Any, turns: tuple[ChatTurn, ...], tokens: int, lookup: int) -> float:
    """Seconds a token. Its first pass reads the prompt, and is not counted."""
    engine._check, ends = lambda: None, []
    inputs = engine.chat.encode(GenerationJob(turns, FENCE, 1, thinks=False))
    with engine.network.register_forward_hook(lambda *_: ends.append(time.perf_counter())):
        output = engine.network.generate(
            **inputs, use_cache=True, do_sample=False, max_new_tokens=tokens, prompt_lookup_num_tokens=lookup
        )
    return (ends[-1] - ends[0]) / (output.shape[1] - inputs["input_ids"].shape[1])


def main() -> None:
    model, opening = embedded(default_model()), prompt_for(small=True).opening("", (), "")
    seconds: dict[str, list[float]] = defaultdict(list)
    for task in TASKS:
        turns = (*opening, ChatTurn("user", task))
        for _ in range(2):  # the first reads the prompt
            began = time.perf_counter()
            *_, last = model.stream(Request(turns, Stop(), prefill=FENCE))
        assert last.usage
        seconds["Stepglass"].append((time.perf_counter() - began) / last.usage.output)
        for lookup in LOOKUPS:
            found = by_generate(model._engine, turns, last.usage.output, lookup)
            seconds[f"`generate`, looking up {lookup}"].append(found)
    heading("Decoding", "A token")
    for name, found in seconds.items():
        row(name, f"{1000 * statistics.mean(found):.0f} ms")


if __name__ == "__main__":
    main()
