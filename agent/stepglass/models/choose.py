"""From a choice of model to a model."""

from contextlib import suppress

from stepglass.models.contract import Model, ModelChoice, ModelError
from stepglass.models.hosted.providers import PROVIDERS, first_set


def is_embedded(id: str) -> bool:
    return id.startswith("local/")


def open_model(choice: ModelChoice) -> Model:
    """Cheap. What is wrong with the choice shows at the first request."""
    if _embedded(choice):
        from stepglass.models.embedded.model import embedded

        return embedded(choice)
    from stepglass.models.hosted.model import HostedModel

    return HostedModel(choice)


def prepare(choice: ModelChoice) -> None:
    """Does the slow imports of a hosted model ahead of its first request."""
    if not _embedded(choice):
        problem(choice)
        with suppress(ModelError):
            _ = open_model(choice).window


def offered() -> list[str]:
    """A good model of each provider whose key is set."""
    return [
        f"{name}/{known.offer}" for name, known in PROVIDERS.items() if known.offer and first_set(known.keys)
    ]


def problem(choice: ModelChoice) -> str:
    """Why a model cannot work, as far as that shows without calling it; else empty."""
    if _embedded(choice):
        from stepglass.models.embedded.model import without_torch

        return without_torch(choice.id)
    from stepglass.models.faults import explain
    from stepglass.models.hosted.model import HostedModel

    try:
        HostedModel(choice).client()
    except Exception as error:
        return str(explain(error, choice, host=""))
    return ""


def _embedded(choice: ModelChoice) -> bool:
    # A visitor may not make the server download a model or read a folder.
    return is_embedded(choice.id) and not choice.visitor
