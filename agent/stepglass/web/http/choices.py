"""Team, model and approval. The store owns a conversation's; the page sends only what the user changes."""

from pathlib import Path

from pydantic import BaseModel, Field

from stepglass.core.options import Options
from stepglass.runtime.app import App
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy, provider
from stepglass.web.access.visitor import Visitor


def teams(app: App) -> dict[str, str]:
    """Their labels. A team file's path is the owner's business, so the page knows the setting's as ""."""
    return {"": Path(app.settings.team).stem} | {name: name for name in app.registry.team_names[1:]}


def models(app: App, visitor: Visitor) -> list[str]:
    """The first is a new chat's. A sign-in brings its own."""
    listed = app.model_policy.listed
    if visitor.hub_token and provider(listed[0]) != "huggingface" and not app.model_policy.given:
        return list(dict.fromkeys([app.settings.sign_in_model, *listed]))
    return listed


class Choices(BaseModel):
    """None leaves a thing as it is."""

    team: str | None = None
    model: str | None = Field(default=None, max_length=200)
    approve: bool | None = None

    def applied_to(self, options: Options, app: App) -> Options:
        changes = self.model_dump(exclude_none=True)
        if self.model is not None:
            model = self.model.strip()
            changes["model"] = "" if app.model_policy.given or model == app.model_policy.default else model
        return options.model_copy(update=changes)

    def for_new_chat(self, app: App, visitor: Visitor) -> Options:
        """The browser may remember a team that is no longer offered."""
        team = self.team if self.team in teams(app) else ""
        filled = Choices(team=team, model=self.model or models(app, visitor)[0], approve=self.approve)
        return filled.applied_to(Options(), app)


class InChat(BaseModel):
    """A request about a conversation, or about the new one that it would begin with these choices."""

    id: str = ""
    new: Choices = Choices()

    def options(self, policy: AccessPolicy, visitor: Visitor) -> Options:
        return (
            policy.record(visitor, self.id).options if self.id else self.new.for_new_chat(policy.app, visitor)
        )

    def conversation(self, policy: AccessPolicy, visitor: Visitor) -> Conversation:
        if self.id:
            return policy.open(visitor, self.id)
        return policy.app.create(visitor.owner, self.options(policy, visitor))
