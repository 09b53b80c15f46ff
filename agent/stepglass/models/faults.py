"""Says in one sentence why a request failed, and whether another try may help."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from stepglass.core.redaction import without_secrets
from stepglass.models.contract import ContextOverflow, ModelChoice, ModelError
from stepglass_tools.base.text import clip
from stepglass_tools.net.retry import retry_after

OVERFLOW = re.compile(
    r"context[ _](?:length|window|size|limit)|(?:prompt|input)(?: is)? too (?:long|large)"
    r"|too many (?:input )?tokens|maximum (?:prompt|model) length|exceeds? the maximum number of tokens"
    r"|input tokens exceed|reduce the length of the messages|`inputs` (?:tokens|must have)"
    r"|ContextWindowExceeded",
    re.I,
)
NO_CREDIT = re.compile(r"insufficient_quota|credit balance|insufficient (?:credit|balance|funds)", re.I)
BAD_KEY = re.compile(r"api[ _]key not valid|(?:invalid|incorrect)[ _]api[ _]key|security token", re.I)
NO_MODEL = re.compile(r"not a valid model|invalid model|model identifier is invalid|model_not_found", re.I)
LITELLM_PREFIX = re.compile(r"^(?:litellm\.\w+: |\w+(?:Error|Exception)(?::| -) )+")


class TransientError(ModelError):
    """Another try may work."""

    def __init__(self, message: str, wait: float | None = None, tries: int = 6) -> None:
        super().__init__(message)
        self.wait, self.tries = wait, tries


class StreamError(Exception):
    """An error that came as an event of a stream that had begun well."""

    def __init__(self, error: Any) -> None:
        super().__init__(json.dumps(error))
        code = str(error.get("code")) if isinstance(error, dict) else ""
        self.status_code = int(code) if re.fullmatch(r"[45]\d\d", code) else 500


def explain(
    error: Exception, choice: ModelChoice, response: Any = None, host: str | None = None
) -> ModelError:
    """`response` is the provider's refusal, where it was seen. `host` is empty if nothing was sent."""
    if isinstance(error, ModelError):
        return error
    who, where = choice.id, f" at {host}" if host else ""
    if response is None:
        causes = list(_causes(error))
        # By name, since httpx, httpx2, requests and the standard library each have their own.
        kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
        if kinds & {"ConnectError", "ConnectTimeout", "ProxyError", "ConnectionRefusedError", "gaierror"}:
            why = _brief(str(causes[-1]), choice)
            return TransientError(
                f"Could not reach {who}{where} ({why}): check the address and the server.", tries=4
            )
        if kinds & {"TimeoutException", "Timeout", "TimeoutError"}:
            return TransientError(f"{who} did not answer in time.", tries=4)
        if kinds & {"TransportError", "DecodingError", "ConnectionError", "JSONDecodeError"}:
            return broken(who)
        response = getattr(error, "response", None)
        body = str(error)
        status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    else:
        body, status = response.text, response.status_code
    said = _brief(body, choice)
    if host == "" or not isinstance(status, int):  # LiteLLM gives its own complaints a status too
        overflow = OVERFLOW.search(body)
        return (ContextOverflow if overflow else ModelError)(f"{who} failed: {said or type(error).__name__}.")
    said = f" ({status}: {said})" if said else f" ({status})"
    if status == 402 or NO_CREDIT.search(body):
        return ModelError(f"The account for {who} is out of credit{said}: add some, or choose another model.")
    if status == 401 or (status in (400, 403) and BAD_KEY.search(body)):
        return ModelError(f"The API key for {who} is missing or was refused ({status}): check the key.")
    if status == 413 or (status != 429 and OVERFLOW.search(body)):
        return ContextOverflow(f"The conversation is too long for {who}{said}.")
    if status == 404 or NO_MODEL.search(body):
        return ModelError(f"The model {who} was not found{where}{said}: check the model id and the endpoint.")
    if status in (408, 409, 424, 429) or (status >= 500 and status != 501):
        state = "is rate-limited" if status == 429 else "had a server error"
        return TransientError(f"{who} {state}{said}.", retry_after(getattr(response, "headers", None) or {}))
    if status < 400:
        return ModelError(f"The endpoint{where} redirects elsewhere ({status}): give its final address.")
    return ModelError(f"The request to {who} was refused{said}.")


def broken(model_id: str) -> TransientError:
    return TransientError(f"The connection to {model_id} broke before the reply had ended.")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(12):  # a chain can be a ring
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _brief(body: str, choice: ModelChoice) -> str:
    """The provider's own words on one line, with no key in them."""
    said: Any = LITELLM_PREFIX.sub("", body).partition("Traceback (most recent")[0]
    with suppress(ValueError, RecursionError):
        said = json.loads(said)
    while inner := _inside(said):
        said = inner
    text = " ".join(str(said).split())
    if text.startswith("<"):  # a proxy's page
        return ""
    # A visitor's endpoint was sent none of the server's keys, and may not learn whether it guessed one.
    known = {"key": choice.api_key} | ({} if choice.visitor else {**os.environ, "": choice.options})
    text = without_secrets(text, known)
    return clip(text.rstrip(". "), 300)


def _inside(value: Any) -> Any:
    if isinstance(value, dict):
        return next(filter(None, map(value.get, ("error", "message", "Message", "detail", "msg"))), None)
    return value[0] if isinstance(value, list) and value else None
