"""The settings as the page shows them, and the changes that it asks for."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from stepglass.core.errors import Refused
from stepglass.core.options import Access
from stepglass.core.projections import last_transfer
from stepglass.models.choose import is_embedded
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy, provider
from stepglass.web.access.visitor import PROVIDERS_COOKIE, cookie_header
from stepglass.web.http.choices import Choices, InChat, models, teams
from stepglass.web.http.lanes import Lane, in_lane
from stepglass.web.http.routing import owned_by_caller, page_router
from stepglass.web.page import about


class OwnKey(BaseModel):
    model: str = Field(max_length=200)
    key: str = Field(max_length=20_000)
    endpoint: str = Field(max_length=2000)


def settings_routes(policy: AccessPolicy) -> APIRouter:
    router, lane, app = page_router(), Lane(), policy.app
    Owned = Annotated[Conversation, Depends(owned_by_caller(policy))]

    @router.post("/settings")
    @in_lane(lane)
    def settings(request: Request, chat: InChat) -> dict[str, Any]:
        visitor = request.scope["visitor"]
        options = chat.options(policy, visitor)
        if options.team not in app.registry.team_names:  # the chat can still be read, and given another
            options = options.model_copy(update={"team": ""})
        team, model = app.registry.team(options.team), options.model or app.model_policy.default
        active = team.active_agent(last_transfer(app.open(chat.id).feed.events) if chat.id else None)
        own = policy.own_key(visitor, model)
        return {
            "team": options.team if options.team in teams(app) else "",
            "teams": teams(app),
            "model": model,
            "models": list(dict.fromkeys([*models(app, visitor), model])),
            "any_model": not app.model_policy.given,
            "approve": options.approve,
            "active_agent": active,
            "root": team.root,
            "spaces": options.spaces,
            "key": {"provider": provider(model), "kept": bool(own.api_key), "endpoint": own.api_base or ""},
            "header": about.header(policy, visitor, options),
            "welcome": about.welcome(policy, visitor, options),
            "upload_mb": app.settings.upload_mb,
            "message_chars": app.settings.message_chars,
        }

    @router.patch("/{id}/settings")
    @in_lane(lane)
    def change(request: Request, conversation: Owned, choices: Choices) -> None:
        conversation.configure(choices.applied_to(conversation.options, app))

    @router.put("/key")
    async def use_key(request: Request, response: Response, given: OwnKey) -> None:
        visitor, key, endpoint = request.scope["visitor"], given.key.strip(), given.endpoint.strip() or None
        if is_embedded(given.model):
            raise Refused("First choose the hosted model that this key is for.")
        kept = policy.own_key(visitor, given.model)
        if not key and kept.api_key:
            if endpoint != kept.api_base:
                raise Refused("Enter the key again for that endpoint, or first forget the key.")
            return
        if not key and not endpoint:
            raise Refused("Enter a key, or an endpoint that needs none.")
        policy.keep_key(visitor, given.model, Access(key or None, endpoint))
        providers = quote(" ".join({*visitor.own_providers, provider(given.model)}), errors="replace")
        response.headers["set-cookie"] = cookie_header(PROVIDERS_COOKIE, providers, request)

    @router.delete("/key")
    async def forget_keys(request: Request, response: Response) -> None:
        policy.forget_keys(request.scope["visitor"])
        response.headers["set-cookie"] = cookie_header(PROVIDERS_COOKIE, "", request)

    return router
