import pytest

from stepglass.models.contract import ChatTurn, ModelChoice, Request
from stepglass.models.embedded.model import embedded
from stepglass_tools.base.stop import Stop

TINY = "local/HuggingFaceTB/SmolLM2-135M-Instruct"


def request(text, *, stop=None, pictures=(), **fields):
    turns = [ChatTurn("user", text, pictures)] if isinstance(text, str) else text
    return Request(turns, stop or Stop(), **fields)


def reply(model, text, **fields):
    """The whole text, and the last chunk, which has the usage."""
    chunks = list(model.stream(request(text, **fields)))
    return "".join(chunk.text for chunk in chunks), chunks[-1]


@pytest.fixture(scope="session")
def model():
    loaded = embedded(ModelChoice(TINY))
    reply(loaded, "Say yes.", prefill="```python\nprint('yes')\n")
    return loaded
