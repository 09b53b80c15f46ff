"""Starts the page, the API and the MCP server."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from stepglass.core.errors import Refused
from stepglass.core.startup import importing
from stepglass.runtime.app import App
from stepglass.web.upload_cache import upload_cache

if TYPE_CHECKING:
    from stepglass.web.launcher import Launcher

PRIVATE_NETWORKS = "127.0.0.1,::1,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16"
# In a frame whose cookies are blocked, even looking at the browser's storage raises.
STAND_IN_STORAGE = """for (const name of ["sessionStorage", "localStorage"])
    try { window[name]; } catch {
        Object.defineProperty(window, name, {value: {getItem: () => null, setItem() {}, removeItem() {}}});
    }"""


def serve(app: App, port: int | None = None) -> None:
    with serving(app, server_port=port):
        wait_until_ended()


def wait_until_ended() -> None:
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    while not threading.Event().wait(1):  # in short waits, or Windows would not see Ctrl-C
        pass


@contextmanager
def serving(
    app: App, theirs: "Launcher | None" = None, **options: Any
) -> Iterator[tuple[Any, str, str | None]]:
    """Takes the arguments of Gradio's launch, and gives what that returns. The app is closed afterwards."""
    settings = app.settings
    with closing(app), upload_cache(settings.data) as cache:
        os.environ.setdefault("GRADIO_TEMP_DIR", cache)
        os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
        # Otherwise Gradio summarises its last 10,000 calls with pandas after each one.
        os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(sys.maxsize))
        os.environ.setdefault("GRADIO_ANALYTICS_MAX_EVENTS", "1")
        # Uvicorn takes the client's address from X-Forwarded-For, if it comes from one of these.
        proxied = settings.proxy_host or settings.share or os.getenv("SPACE_ID")
        os.environ.setdefault("FORWARDED_ALLOW_IPS", PRIVATE_NETWORKS if proxied else "")
        if settings.public:  # a thread that is back from a system call waits this long for each busy one
            sys.setswitchinterval(0.001)
        page, (server, url, shared), key = _launch(app, theirs, options)
        app.warm()
        print(f"Stepglass is at {url}")
        if not os.getenv("SPACE_ID"):
            print(f"Your private link, which opens every conversation stored here: {url}?key={key}")
        if shared:
            print(f"The public link is {shared}")
        yield server, url, shared
    page.close(verbose=False)  # not on the way out of the process, where it would only be a wait


@importing()
def _launch(app: App, theirs: "Launcher | None", options: dict[str, Any]) -> tuple[Any, Any, str]:
    from starlette.middleware import Middleware

    from stepglass.web.access.guard import RequestGuard
    from stepglass.web.access.policy import AccessPolicy
    from stepglass.web.access.visitor import same_secret
    from stepglass.web.evaluate.routes import evaluation_routes
    from stepglass.web.evaluate.runs import Evaluations
    from stepglass.web.gradio_patches import patch_gradio
    from stepglass.web.http.routes import routes
    from stepglass.web.page.layout import STATIC, STYLES, build_page, page_routes
    from stepglass.web.page.theme import theme
    from stepglass.web.programs.chat import file_routes
    from stepglass.web.programs.mcp import serve_mcp_calls
    from stepglass.web.programs.openai_api import openai_routes
    from stepglass.web.programs.turns import Turns

    settings, policy = app.settings, AccessPolicy(app)
    evaluations, turns = Evaluations(policy), Turns(policy)
    routers = evaluation_routes(evaluations), file_routes(turns), openai_routes(turns)
    own_routes = [
        route for router in (*routers, *page_routes(policy), routes(policy)) for route in router.routes
    ]
    patch_gradio(settings)
    password = settings.password.get_secret_value() if settings.password else ""
    usual: dict[str, Any] = {
        "auth": (lambda _, given: same_secret(given, password)) if password else None,
        "auth_message": None if options.get("auth") else "Enter any name, and this app's password.",
        "theme": theme(),
        "favicon_path": STATIC / "icon.svg",
        "max_file_size": settings.upload_mb * 2**20,
        "max_threads": 2 * settings.workers + 40,  # also the most requests that Gradio has under way
        "state_session_capacity": 2000,
        "mcp_server": True,
        "run_history": False,  # it would keep what was typed, keys too, in the browser
        "enable_monitoring": False,
        "footer_links": [],
        "quiet": True,
    }
    given = {name: value for name, value in options.items() if value is not None}
    app_kwargs = given.get("app_kwargs", {})
    needed: dict[str, Any] = {
        "share": settings.share,
        "app_kwargs": app_kwargs
        | {
            "middleware": [Middleware(RequestGuard, policy=policy), *app_kwargs.get("middleware", ())],
            "routes": [*own_routes, *app_kwargs.get("routes", ())],
        },
        # css= would rewrite the rules, and lose some.
        "head": f"<style>{STYLES}</style><script>{STAND_IN_STORAGE}</script>{given.get('head', '')}",
        "ssr_mode": False,
        "prevent_thread_lock": True,
    }
    page = build_page(policy, theirs.add_tab if theirs else None)
    try:
        launched = (partial(theirs.start, page) if theirs else page.launch)(**usual | given | needed)
    except OSError:
        raise Refused("That port or address cannot be used. Choose another with --port.") from None
    if page.mcp_server_obj:
        serve_mcp_calls(page.mcp_server_obj, turns)
    return page, launched, policy.key
