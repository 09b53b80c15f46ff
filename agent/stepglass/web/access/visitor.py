"""Who is asking: a browser by its cookie, a person by their Hugging Face sign-in, or a program."""

import hashlib
import ipaddress
import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from starlette.requests import HTTPConnection

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings
from stepglass.runtime.app import ANONYMOUS

COOKIE, KEY_COOKIE = "stepglass", "stepglass_key"
PROVIDERS_COOKIE = "stepglass_providers"
YEAR = 365 * 86_400


@dataclass(frozen=True)
class Visitor:
    address: str
    browser: str = ""  # empty for a program, which has no cookie
    account: str = ""
    username: str = ""
    hub_token: str | None = field(default=None, repr=False)
    has_key: bool = False  # came by the private link, and may open every conversation
    is_host: bool = False  # runs this app
    own_providers: tuple[
        str, ...
    ] = ()  # for which this browser entered a key, which the server may have lost

    @property
    def owners(self) -> tuple[str, ...]:
        return tuple(owner for owner in (self.account, self.browser) if owner)

    @property
    def owner(self) -> str:
        if not self.owners:
            raise Refused(
                "This browser keeps no cookies for the page. Allow them, or open it in its own tab."
            )
        return self.owners[0]

    @property
    def name(self) -> str:
        """For quotas, which count programs by their address."""
        return self.account or self.browser or f"{ANONYMOUS}program:{self.address}"


def private_key(data: Path) -> str:
    path = data / "private-link"
    if not path.exists() or not path.stat().st_size:
        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(32))
    return path.read_text()


def same_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def identify(request: HTTPConnection, settings: Settings, key: str, same_origin: bool) -> Visitor:
    address = request.client.host if request.client else ""
    with suppress(ValueError):
        if (parsed := ipaddress.IPv6Address(address)).is_global and not parsed.ipv4_mapped:
            address = str(ipaddress.ip_network((address, 64), strict=False))  # one household has a whole /64
    if not same_origin:
        return Visitor(address)
    token = request.cookies.get(COOKIE, "")
    browser = (
        ANONYMOUS + hashlib.sha256(token.encode(errors="replace")).hexdigest() if len(token) >= 32 else ""
    )
    has_key = same_secret(request.cookies.get(KEY_COOKIE, ""), key)
    oauth = request.scope.get("session", {}).get("oauth_info")
    providers = tuple(unquote(request.cookies.get(PROVIDERS_COOKIE, "")).split())
    visitor = Visitor(address, browser, has_key=has_key, own_providers=providers)
    if not oauth or oauth["expires_at"] < time.time():
        return replace(visitor, is_host=has_key or not settings.public)
    username = oauth["userinfo"]["preferred_username"]
    is_host = has_key or username.lower() == (settings.owner or os.getenv("SPACE_AUTHOR_NAME", "")).lower()
    account = f"hub:{oauth['userinfo']['sub']}"
    return replace(
        visitor, account=account, username=username, hub_token=oauth["access_token"], is_host=is_host
    )


def cookie_header(name: str, value: str, request: HTTPConnection) -> str:
    secure = "; Secure" if request.url.scheme == "https" else ""
    # A Space is shown in a frame of huggingface.co, where only a partitioned cookie is kept.
    reach = "SameSite=None; Secure; Partitioned" if os.getenv("SPACE_ID") else f"SameSite=Lax{secure}"
    return f"{name}={value}; Path=/; Max-Age={YEAR}; HttpOnly; {reach}"
