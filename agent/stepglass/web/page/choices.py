"""The workbench's Settings: team, model, the visitor's own key, and asking before running."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from stepglass.core.errors import Refused
from stepglass.core.options import Access, Options
from stepglass.models.choose import is_embedded
from stepglass.models.hosted.providers import EXAMPLE_MODEL
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy, provider
from stepglass.web.access.visitor import Visitor
from stepglass.web.http.api import refusing, visitor_of
from stepglass.web.page.event_options import LATEST, PRIVATE


class Choices:
    def __init__(self, policy: AccessPolicy, current: gr.Textbox) -> None:
        self._policy, app = policy, policy.app
        # A team file's path is the owner's business, so the page knows that team as "default".
        teams = [
            (Path(app.settings.team).stem, "default"),
            *((name, name) for name in app.registry.team_names[1:]),
        ]
        self.team = gr.Dropdown(
            teams, value="default", label="Team", filterable=False, visible=len(teams) > 1
        )
        self.model = gr.Dropdown(
            app.model_policy.listed,
            value=app.model_policy.default,
            label="Model",
            info=f"Choose one, or type a LiteLLM id such as {EXAMPLE_MODEL}.",
            allow_custom_value=True,
            visible=not app.model_policy.given,
        )
        self.approve = gr.Checkbox(label="Ask before running each step")
        with gr.Accordion("Your own key", open=False, visible=not app.model_policy.given):
            key = gr.Textbox(label="API key", type="password", info="Kept in memory only, for a day at most.")
            endpoint = gr.Textbox(label="Endpoint", info="Only for an OpenAI-compatible server.", max_lines=1)
            with gr.Row():
                use = gr.Button("Use key", size="sm", variant="primary", min_width=80)
                forget = gr.Button("Forget key", size="sm", min_width=80)
        self.inputs: list[Any] = [self.team, self.model, self.approve]
        self.changes = [
            *(
                control.change(self._changer(field), [current, *self.inputs], **LATEST)
                for field, control in zip(("team", "model", "approve"), self.inputs, strict=True)
            ),
            gr.on([use.click, key.submit], self._use_key, [self.model, key, endpoint], key, **PRIVATE),
            forget.click(self._forget_keys, None, endpoint, **PRIVATE),
        ]

    def options(self, team: str, model: str | None, approve: bool) -> Options:
        model = (model or "").strip()[:200]
        default = self._policy.app.model_policy.default
        return Options(
            team="" if team == "default" else team, model="" if model == default else model, approve=approve
        )

    def model_of(self, visitor: Visitor, id: str, *chosen: Any) -> str:
        return (self._policy.record(visitor, id).options if id else self.options(*chosen)).model

    def conversation(self, visitor: Visitor, id: str, *chosen: Any) -> Conversation:
        """The open one as it is stored, since another tab may have changed it; or a new one, as chosen."""
        return (
            self._policy.open(visitor, id)
            if id
            else self._policy.app.create(visitor.owner, self.options(*chosen))
        )

    def restored(self, visitor: Visitor, options: Options | None) -> list[Any]:
        """The controls for a conversation. A new chat keeps them, but a sign-in brings its own model."""
        app = self._policy.app
        models = app.model_policy.listed
        if visitor.hub_token and provider(models[0]) != "huggingface" and not app.model_policy.given:
            models = [app.settings.sign_in_model, *models]
        if options is None:
            return [
                gr.skip(),
                gr.update(choices=models, value=models[0]) if visitor.hub_token else gr.skip(),
                gr.skip(),
            ]
        team = options.team if options.team in app.registry.team_names[1:] else "default"
        return [
            team,
            gr.update(choices=models, value=options.model or app.model_policy.default),
            options.approve,
        ]

    def _changer(self, field: str) -> Callable[..., None]:
        @refusing
        def change(request: gr.Request, id: str, *chosen: Any) -> None:
            if id:
                conversation = self._policy.open(visitor_of(request), id)
                options = conversation.options.model_copy(
                    update={field: getattr(self.options(*chosen), field)}
                )
                if options != conversation.options:
                    conversation.configure(options)

        return change

    @refusing
    def _use_key(self, request: gr.Request, model: str | None, key: str, endpoint: str) -> str:
        key, endpoint = (key or "").strip(), (endpoint or "").strip()
        if not model or is_embedded(model):
            raise Refused("First choose the hosted model that this key is for.")
        if not key and not endpoint:
            raise Refused("Enter a key, or an endpoint that needs none.")
        self._policy.keep_key(visitor_of(request), model.strip(), Access(key or None, endpoint or None))
        gr.Info("Your key is in use for this provider's models.")
        return ""

    @refusing
    def _forget_keys(self, request: gr.Request) -> str:
        self._policy.forget_keys(visitor_of(request))
        return ""
