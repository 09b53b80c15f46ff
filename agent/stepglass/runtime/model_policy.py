"""Which model serves an agent, and whose key pays for it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from stepglass.core.errors import Refused
from stepglass.core.options import Access
from stepglass.core.settings import Settings, listed, named
from stepglass.models.choose import is_embedded, offered, open_model
from stepglass.models.contract import DEFAULT_VISION_MODEL, Model, ModelChoice
from stepglass.models.embedded.default import DEFAULT_IDS, default_model
from stepglass.models.hosted.providers import prefix_of
from stepglass.teams.team import Member


@dataclass(frozen=True)
class ModelPolicy:
    settings: Settings
    given: str = (
        ""  # the id of a model that was given as an object: then there is no other, and its owner pays
    )
    by_member: bool = False  # each of the user's own agents has such a one

    @property
    def default(self) -> str:
        return self.given or self.settings.model or default_model().id

    @property
    def listed(self) -> list[str]:
        """What may be chosen without bringing a key."""
        if self.given:
            return [self.given]
        settings = self.settings
        at_hand = [] if settings.public or settings.api_base else offered()
        return list(dict.fromkeys([self.default, *listed(settings.models), *at_hand]))

    def owners(self, id: str, options: Mapping[str, Any] | None = None) -> ModelChoice:
        settings = self.settings
        choice = ModelChoice(id, options=options or {})
        # The endpoint, key and options were set for one provider, and no other may get them.
        if prefix_of(id) != prefix_of(self.default):
            return choice
        window = settings.window or (None if settings.model else default_model().window)
        return replace(
            choice,
            api_base=settings.api_base,
            api_key=settings.api_key.get_secret_value() if settings.api_key else None,
            options={**settings.model_options, **choice.options},
            window=window if id == self.default else None,
            small=settings.small_model if id == self.default else None,
        )

    def chosen(self, id: str, access: Access) -> ModelChoice:
        if self.given:
            if access.own:
                raise Refused("This app has a model of its own, and takes no key.")
            return ModelChoice(self.given)
        # A conversation may have been begun when the machine had more room, or less.
        if not id or (id in DEFAULT_IDS and id not in self.listed and not self.settings.model):
            id = self.default
        if access.own and not is_embedded(id):
            hosts = self.settings.allow_hosts
            return ModelChoice(id, access.api_base, access.api_key, visitor=True, allow_hosts=hosts)
        if id not in self.listed:
            raise Refused(
                f"{id} is not offered here. Enter your own key for it, or choose {', '.join(self.listed)}."
            )
        return self.owners(id)

    def for_agent(self, name: str, member: Member, id: str, access: Access) -> ModelChoice:
        choice = self.chosen(id, access)
        if self.by_member:
            return ModelChoice(member.model)
        if choice.visitor or self.given:
            return choice
        own = named(self.settings.agent_models, "STEPGLASS_AGENT_MODELS").get(name, member.model)
        return self.owners(own or choice.id, member.generate_content_config)

    def vision(self, model: Model, visitor_pays: bool) -> Model:
        if self.settings.vision_model and not visitor_pays:
            return open_model(self.owners(self.settings.vision_model))
        return model if model.sees_pictures else open_model(ModelChoice(DEFAULT_VISION_MODEL))
