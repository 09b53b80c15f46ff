"""What the conversations of one process share."""

import os
import threading
from typing import TYPE_CHECKING

from smolagents import MultiStepAgent

from stepglass.core.errors import Refused
from stepglass.core.options import Access
from stepglass.core.settings import Settings, named
from stepglass.core.store import Store
from stepglass.loop.checks import Hooks
from stepglass.loop.custom.blueprint import AgentSource, Blueprint, name_of
from stepglass.loop.custom.loading import load_agent
from stepglass.loop.prompt import prompt_for
from stepglass.loop.smolagents_patches import patch_smolagents
from stepglass.models.adapter import adapt
from stepglass.models.choose import is_embedded, prepare
from stepglass.models.contract import Model
from stepglass.models.embedded.model import embedded
from stepglass.runtime.disk import DiskShares
from stepglass.runtime.model_policy import ModelPolicy
from stepglass.runtime.quota import Quota
from stepglass.runtime.workers import WorkerPool
from stepglass.sandbox.manager import SandboxManager
from stepglass.teams.registry import Registry
from stepglass_tools.net.network import check_guard

if TYPE_CHECKING:
    from stepglass.runtime.traces import TraceSender

PRELOAD_AFTER_SECONDS = 3  # the first page and the first answer go before it


class Services:
    def __init__(
        self,
        settings: Settings,
        sandboxes: SandboxManager,
        model: Model | None,
        agent: AgentSource | Blueprint | None,
        hooks: Hooks,
    ) -> None:
        patch_smolagents()
        blueprint = _blueprint(agent, settings)
        if blueprint:
            if model or hooks != Hooks():
                raise Refused("Your own agent has its own model, callbacks and checks. Give these to it.")
            settings = settings.model_copy(update={"team": name_of(blueprint.example)})
            model = adapt(blueprint.example.model)
        self.settings, self.sandboxes, self.model, self.hooks = settings, sandboxes, model, hooks
        named(settings.agent_models, "STEPGLASS_AGENT_MODELS")
        try:
            settings.data.mkdir(parents=True, exist_ok=True, mode=0o700)
        except OSError as error:
            raise Refused(f"The data folder {settings.data} cannot be made: {error.strerror}.") from None
        try:
            check_guard()
        except RuntimeError as error:
            raise Refused(str(error)) from None
        self.store = Store(settings)
        self.registry = Registry(settings, blueprint)
        self.model_policy = ModelPolicy(settings, model.id if model else "", blueprint is not None)
        self.workers = WorkerPool(settings)
        self.disk = DiskShares(self.store, settings)
        self.traces = _trace_sender()

    def quota(self, model: str, access: Access) -> Quota | None:
        own_key = self.model_policy.chosen(model, access).visitor
        return Quota(self.store, self.settings, access.guest, own_key) if access.guest else None

    def copy_of_agent(self) -> MultiStepAgent:
        assert self.registry.blueprint
        return self.registry.blueprint.copy()

    def warm(self) -> None:
        """Gets the default model and the slow libraries ready in the background."""
        preload = threading.Timer(PRELOAD_AFTER_SECONDS, self.sandboxes.preload)
        preload.daemon = True
        preload.start()
        if not self.model:
            threading.Thread(target=self._warm, name="warm", daemon=True).start()

    def _warm(self) -> None:
        choice = self.model_policy.owners(self.model_policy.default)
        prepare(choice)
        if is_embedded(choice.id):
            model = embedded(choice)
            model.warm(
                prompt_for(model.small).opening("", self.registry.tools.values(), self.sandboxes.prompt_note)
            )

    def loading(self) -> str:
        """How far the default model is, while it is not ready."""
        return (
            embedded(self.model_policy.owners(self.model_policy.default)).state
            if is_embedded(self.model_policy.default) and not self.model
            else ""
        )

    def close(self) -> None:
        if self.traces:
            self.traces.close()
        self.registry.close()
        self.sandboxes.close()
        self.store.close()


def _trace_sender() -> "TraceSender | None":
    if not (os.getenv("OTEL_EXPORTER_OTLP_ENDPOINT") or os.getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return None
    if os.getenv("OTEL_TRACES_EXPORTER", "").strip().lower() == "none":
        return None
    from stepglass.runtime.traces import TraceSender

    return TraceSender()


def _blueprint(agent: AgentSource | Blueprint | None, settings: Settings) -> Blueprint | None:
    if agent is None:
        return load_agent(settings.agent) if settings.agent else None
    return agent if isinstance(agent, Blueprint) else Blueprint(agent)
