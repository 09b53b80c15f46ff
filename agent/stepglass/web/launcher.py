"""What `GradioUI.create_app()` returns. The real page is built when it is known who can reach it."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NoReturn

import gradio as gr
from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from gradio.routes import App
from gradio.utils import get_upload_folder
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from stepglass.core.errors import Refused
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.uploads import Uploads
from stepglass.web.access.visitor import Visitor

# Arguments of mount_gradio_app that it has left on the blocks by the time it makes their app.
MOUNT_OPTIONS = ("auth", "auth_message", "root_path", "blocked_paths", "max_file_size", "css", "js", "head")
LAUNCH_OPTIONS = ("max_threads", "state_session_capacity", "quiet", "share", "prevent_thread_lock")


class Launcher(gr.Blocks):
    """Can be added to, launched and mounted."""

    def __init__(self, launch: Callable[..., Any], close: Callable[[], None]) -> None:
        super().__init__(analytics_enabled=False, title="Stepglass")
        self._cache = get_upload_folder()  # of the components that the user adds
        vars(self).update(launch=lambda *args, **kw: launch(*args, theirs=self, **kw), close=close)

    def render(self) -> NoReturn:
        raise Refused(
            "This app cannot go inside another page, which would lack the guard that keeps visitors apart. "
            "Put that page into this one (with app: other.render()), or use gr.mount_gradio_app."
        )

    def add_tab(self, policy: AccessPolicy) -> None:
        if self.children:
            with gr.Tab("More"):
                super().render()
            policy.uploads = _UploadsAndShown(self.temp_file_sets)

    def start(self, page: gr.Blocks, **options: Any) -> Any:
        page.title = self.title
        options["allowed_paths"] = [*options.get("allowed_paths", ()), self._cache]
        if (path := self.custom_mount_path) is None:
            return page.launch(**options)
        for name in LAUNCH_OPTIONS:
            setattr(page, name, options.pop(name))
        del options["favicon_path"]  # which is the outer app's
        options["app_kwargs"]["middleware"].append(Middleware(_links_under_the_mount))
        parent: Any = gr.mount_gradio_app(
            FastAPI(), page, path, self.server_name, self.server_port, **options
        )
        return parent.routes[-1].app, f"{path.rstrip('/')}/", None

    def mounted(self, **given: Any) -> Any:
        options: dict[str, Any] = {name: getattr(self, name) or None for name in MOUNT_OPTIONS}
        options |= {name: given.get(name) for name in ("app_kwargs", "auth_dependency")}
        # Gradio's default for this name is every address, so quotas apply unless the user says otherwise.
        app: Any = self.launch(server_name=self.server_name, prevent_thread_lock=True, **options)[0]
        gradio_s = app.router.lifespan_context

        @asynccontextmanager
        async def lifespan(app: Any) -> AsyncIterator[None]:
            async with gradio_s(app):
                yield
            await run_in_threadpool(self.close)

        app.router.lifespan_context = lifespan
        return app


class _UploadsAndShown(Uploads):
    """What the user's components show is served too. An upload stays its sender's alone."""

    def __init__(self, shown: list[set[str]]) -> None:
        super().__init__()
        self._shown = shown

    def may_see(self, path: str, visitor: Visitor) -> bool:
        if any(path in files for files in self._shown) and Path(path).resolve() not in self._uploaders:
            return True
        return super().may_see(path, visitor)


def _links_under_the_mount(app: ASGIApp) -> ASGIApp:
    """Links to an answer's files start with the request's base_url, which would be the outer app's."""
    return lambda scope, receive, send: app(
        {**scope, "app_root_path": scope.get("root_path", "")}, receive, send
    )


def _create_app(blocks: gr.Blocks, *args: Any, **given: Any) -> Any:
    if isinstance(blocks, Launcher) and given.get("parent_app") is not None:
        return blocks.mounted(**given)
    return _gradio_s_create_app(blocks, *args, **given)


_gradio_s_create_app = App.create_app
App.create_app = staticmethod(_create_app)  # type: ignore[method-assign]
