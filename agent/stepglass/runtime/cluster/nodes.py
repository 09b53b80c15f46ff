"""The server's view of the cluster. Ray picks the node for a conversation and says when one has died."""

import logging
import os
import re
import threading
import time
from collections.abc import Callable
from typing import Any

from stepglass.core.errors import Refused
from stepglass.core.events import Event
from stepglass.core.redaction import without_secrets
from stepglass.core.settings import Settings
from stepglass.runtime.cluster.node import Node

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
try:
    import ray
    from ray.exceptions import ActorDiedError, ActorUnavailableError, RayError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise Refused("STEPGLASS_RAY needs the ray extra: pip install '.[ray]' in a checkout") from None

# A key must never travel without its endpoint, or a node would send it to the provider's usual one.
PROVIDER_VARIABLE = re.compile(
    r"(?!RAY_)(\w*_(KEY|TOKEN|BASE|BASE_URL|API_VERSION|ENDPOINT|ORG_ID|PROJECT_ID)|(AWS|AZURE)_\w*)"
)
PLACING_SECONDS = 60
CALLS_AT_ONCE = 64


class NodeLost(Refused):
    def __init__(self) -> None:
        super().__init__(
            "The node that held this conversation is not answering. Please try again in a moment."
        )


def wait_for(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except (ActorDiedError, ActorUnavailableError) as error:
        if cause := getattr(error, "cause", None):
            raise Refused(f"Stepglass does not start on a node: {cause}") from None
        raise NodeLost from error
    except RayError as error:
        raise Refused(f"A node failed: {without_secrets(str(error).splitlines()[-1])}") from error


class Nodes:
    def __init__(
        self,
        settings: Settings,
        on_event: Callable[[str, Event], None],
        on_death: Callable[[Any], None],
        on_gap: Callable[[], None],
    ):
        try:
            ray.init(settings.ray, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise Refused(f"Ray cannot be reached at {settings.ray}: {str(error).splitlines()[0]}") from None
        self._settings, self._on_event, self._on_death = settings, on_event, on_death
        self._on_gap = on_gap
        # Taking a sliver of a CPU keeps conversations off a head node that was started with none.
        self._where = ray.remote(num_cpus=0.01, scheduling_strategy="SPREAD")(
            lambda: ray.get_runtime_context().get_node_id()
        )
        self._actors: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._closed = False

    def pick(self) -> Any:
        try:
            node = ray.get(self._where.remote(), timeout=PLACING_SECONDS)
        except RayError:
            raise Refused("No node of the Ray cluster has a CPU to offer.") from None
        with self._lock:
            if node not in self._actors:
                here = NodeAffinitySchedulingStrategy(node, soft=False)
                kind = ray.remote(num_cpus=0, max_concurrency=CALLS_AT_ONCE, scheduling_strategy=here)(Node)
                # As arguments: a runtime environment would show them in Ray's dashboard and logs.
                keys = {
                    name: value
                    for name, value in os.environ.items()
                    if PROVIDER_VARIABLE.fullmatch(name) or name.startswith("OTEL_")
                }
                actor = self._actors[node] = kind.remote(self._settings, keys)
                threading.Thread(target=self._listen, args=(node, actor), name="node", daemon=True).start()
            return self._actors[node]

    def _listen(self, node: str, actor: Any) -> None:
        missed = False
        while not self._closed:
            try:
                news = ray.get(actor.news.remote())
            except ActorUnavailableError:
                missed = True
                time.sleep(0.5)  # until Ray has made up its mind
            except RayError:
                with self._lock:
                    del self._actors[node]
                if not self._closed:
                    self._on_death(actor)
                return
            else:
                if missed:
                    missed = False
                    self._on_gap()
                for id, event in news:
                    self._on_event(id, event)

    def close(self) -> None:
        self._closed = True
        for actor in list(self._actors.values()):
            ray.kill(actor)
