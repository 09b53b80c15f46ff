"""Our own decoding beside transformers' `generate`, on the same network and cached prompt."""

import statistics
import time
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
WAYS = {"`generate`": None, **{f"`generate`, looking up {n}": n for n in (3, 5, 10)}}


def main() -> None:
    model, opening = embedded(default_model()), prompt_for(small=True).opening("", (), "")
    seconds: dict[str, list[float]] = {name: [] for name in ("Stepglass", *WAYS)}
    for task in TASKS:
        turns = (*opening, ChatTurn("user", task))
        for _ in range(2):  # the first reads the prompt
            began = time.perf_counter()
            *_, last = model.stream(Request(turns, Stop(), prefill=FENCE))
        assert last.usage and model._engine
        seconds["Stepglass"].append((time.perf_counter() - began) / last.usage.output)
        engine: Any = model._engine
        engine._check, cache = lambda: None, engine._cache
        inputs = engine.chat.encode(GenerationJob(turns, FENCE, 1, thinks=False))
        for name, lookup in WAYS.items():
            cache.cut(inputs["input_ids"].shape[1] - 1)
            began = time.perf_counter()
            output = engine.network.generate(
                **inputs,
                cache=cache.layers,
                use_cache=True,
                do_sample=False,
                max_new_tokens=last.usage.output,
                prompt_lookup_num_tokens=lookup,
            )
            seconds[name].append(
                (time.perf_counter() - began) / (output.shape[1] - inputs["input_ids"].shape[1])
            )
    heading("Decoding", "A token")
    for name, found in seconds.items():
        row(name, f"{1000 * statistics.mean(found):.0f} ms")


if __name__ == "__main__":
    main()
