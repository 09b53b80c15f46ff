"""The middleware that every request passes first: it turns foreign pages away and identifies the visitor."""

import json
import math
import os
import re
import secrets
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stepglass.core.errors import Refused
from stepglass.core.settings import LOOPBACK, listed
from stepglass.web.access.openai_errors import error_body
from stepglass.web.access.passwords import PasswordTries
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.signing import GIVEN
from stepglass.web.access.uploads import too_large
from stepglass.web.access.visitor import COOKIE, KEY_COOKIE, Visitor, cookie_header, identify, same_secret

OPENAI = "/v1/"
OURS = ("/stepglass/", OPENAI)
NO_LOGIN = {"detail": "Open or reload this app's page, enter the password, and try again."}
NO_KEY = error_body("Give this app's password as the API key.", "invalid_request_error", "invalid_api_key")
LOGIN = "/login"
UPLOAD, FILES = "/gradio_api/upload", ("/gradio_api/file=", "/gradio_api/file/")
# Gradio's own routes that Stepglass does not use, and that would fetch or convert for a stranger.
UNUSED = ("/gradio_api/proxy=", "/gradio_api/process_recording", "/gradio_api/deep_link")


class RequestGuard:
    def __init__(self, app: ASGIApp, policy: AccessPolicy) -> None:
        self._app, self._policy, self._settings = app, policy, policy.app.settings
        self._on_loopback = self._settings.on_loopback
        self._tries = PasswordTries()
        self._bearer_login = secrets.token_urlsafe(32)
        proxies = listed(self._settings.proxy_host.lower()) + listed(os.getenv("SPACE_HOST", ""))
        self._proxies = [urlsplit(host if "//" in host else f"//{host}").hostname for host in proxies]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        same_origin = self._same_origin(request)
        visitor = scope["visitor"] = identify(request, self._settings, self._policy.key, same_origin)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if response := self._refusal(request, path, visitor, same_origin):
            return await response(scope, receive, send)
        # Gradio reads the form, so a login counts as wrong until it has answered.
        login = secrets.token_hex(8) if request.method == "POST" and path.rstrip("/") == LOGIN else ""
        if response := self._try_password(request, visitor, login):
            return await response(scope, receive, send)
        # Gradio's password covers only Gradio's own routes.
        if path.startswith(OURS) and not await request.app.is_authenticated(Request(scope)):
            return await JSONResponse(NO_KEY if path.startswith(OPENAI) else NO_LOGIN, 401)(
                scope, receive, send
            )
        stated = request.headers.get("content-length")
        room = self._most_bytes(path)
        if int(stated or 0) > room and path.startswith(OPENAI):
            error = error_body(too_large(room), "invalid_request_error")
            return await JSONResponse(error, 413)(scope, receive, send)
        if int(stated or 0) > room:
            return await PlainTextResponse(too_large(room), 413)(scope, receive, send)
        if path == UPLOAD:
            room = int(stated) if stated else min(room, self._settings.upload_mb * 2**20)
        arrived = status = 0

        async def receive_within_limit() -> Message:
            nonlocal arrived
            message = await receive()
            if path == UPLOAD and not status and message["type"] == "http.disconnect":
                raise MultiPartException("The upload was cancelled.")  # for which Gradio removes its part
            arrived += len(message.get("body", b""))
            if arrived > room:
                raise HTTPException(413, too_large(room))
            return message

        async def send_and_note(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if login:
                    self._tries.judge(visitor.address, login, right=status == 200)
                if path == "/":
                    self._set_page_headers(MutableHeaders(scope=message), request, visitor)
            elif path == UPLOAD and status == 200:
                self._policy.uploads.record(json.loads(message["body"]), visitor)
            await send(message)

        async with AsyncExitStack() as held:
            try:
                if path == UPLOAD:
                    await run_in_threadpool(self._reserve_upload, held, visitor, room)
                    await held.enter_async_context(self._policy.uploads.shares.turn(visitor))
            except Refused as refusal:
                return await PlainTextResponse(str(refusal), 413)(scope, receive, send)
            await self._app(scope, receive_within_limit, send_and_note)

    def _reserve_upload(self, held: AsyncExitStack, visitor: Visitor, size: int) -> None:
        policy = self._policy
        room = policy.app.disk.room() if policy.guest(visitor) else math.inf
        held.enter_context(policy.uploads.arriving(visitor.address, size, self._most_bytes(UPLOAD), room))

    def _same_origin(self, request: Request) -> bool:
        if (origin := request.headers.get("origin")) is None:
            return True
        host = origin.lower().partition("://")[2]
        named = [request.headers.get("host", "").lower()]
        if not self._on_loopback:
            named.append(request.headers.get("x-forwarded-host", "-").lower())
        return host in named or host.partition(":")[0] in self._proxies

    def _refusal(self, request: Request, path: str, visitor: Visitor, same_origin: bool) -> Response | None:
        if self._on_loopback and request.url.hostname not in (*LOOPBACK, *self._proxies):
            return PlainTextResponse(
                "Unknown host. Behind a proxy, set STEPGLASS_PROXY_HOST to its name.", 403
            )
        if self._on_loopback and not same_origin:
            return PlainTextResponse("Other web pages may not use this app.", 403)
        is_given = bool(re.fullmatch(f"{FILES[0]}https?://.*{GIVEN}.*", path))  # which a route of ours checks
        if path.startswith(UNUSED) or (
            path.startswith(FILES)
            and not is_given
            and not self._policy.uploads.may_see(path[len(FILES[0]) :], visitor)
        ):
            return PlainTextResponse("Not found.", 404)
        if path == "/" and (key := request.query_params.get("key")) is not None:
            if not same_secret(key, self._policy.key):
                return PlainTextResponse("That is not this app's private link.", 403)
            return RedirectResponse("./", 303, {"set-cookie": cookie_header(KEY_COOKIE, key, request)})
        return None

    def _try_password(self, request: Request, visitor: Visitor, login: str) -> Response | None:
        """An MCP client cannot fill in Gradio's login form, so it sends the password as a bearer token."""
        password, given = self._settings.password, request.headers.get("authorization", "")
        bearer = given if given.startswith("Bearer ") else ""
        if not password or not (login or bearer):
            return None
        if wait := self._tries.wait(visitor.address):
            detail = f"Too many wrong passwords. Try again in {wait} s."
            return JSONResponse({"detail": detail}, 429, {"retry-after": str(wait)})
        if login:
            self._tries.count(visitor.address, login)
        elif same_secret(bearer, f"Bearer {password.get_secret_value()}"):
            request.app.tokens[self._bearer_login] = "program"
            cookie = f"access-token-{request.app.cookie_id}={self._bearer_login}"
            MutableHeaders(scope=request.scope)["cookie"] = cookie
        elif self._tries.count(visitor.address, bearer):
            self._tries.judge(visitor.address, bearer, right=False)
        return None

    def _most_bytes(self, path: str) -> int:
        settings = self._settings
        message = settings.message_chars * 12 + 2**20  # JSON may spend 12 bytes on a character
        if path == UPLOAD:
            return max(settings.visitor_disk_mb, 0 if settings.public else settings.upload_mb + 1) * 2**20
        brings_files = path.startswith(("/gradio_api/mcp", OPENAI))
        return message + settings.upload_mb * 2**20 * 4 // 3 if brings_files else message

    def _set_page_headers(self, headers: MutableHeaders, request: Request, visitor: Visitor) -> None:
        token = request.cookies[COOKIE] if visitor.browser else secrets.token_urlsafe(32)
        if request.headers.get("sec-fetch-mode", "navigate") == "navigate":
            headers.append("set-cookie", cookie_header(COOKIE, token, request))
        headers["cache-control"] = "no-store"
        # So that a frame with the code's HTML cannot send itself to another address.
        policy = "frame-src 'none'"
        headers["content-security-policy"] = (
            f"frame-ancestors 'self'; {policy}" if self._on_loopback else policy
        )
