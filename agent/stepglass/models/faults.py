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
# "Please retry in 28.5s", "try again in 1m2s", "retry after 6 seconds", "retryDelay": "28s"
WAIT = re.compile(
    r"(?:(?:retry|try again) (?:in|after)|retryDelay)\W{1,8}((?:\d+(?:\.\d+)? ?[hms][a-z]* ?)+)", re.I
)
UNITS = {"ms": 0.001, "mil": 0.001, "h": 3600, "m": 60, "s": 1}
RATE_LIMIT_TRIES = 9  # with no wait named, these outlast a limit of a minute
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
        code = str(error.get("status_code") or error.get("code")) if isinstance(error, dict) else ""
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
            why = own_words(str(causes[-1]), choice)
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
    said = own_words(body, choice)
    if host == "" or not isinstance(status, int):  # LiteLLM gives its own complaints a status too
        overflow = OVERFLOW.search(body)
        return (ContextOverflow if overflow else ModelError)(f"{who} failed: {said or type(error).__name__}.")
    said = f" ({status}: {said})" if said else f" ({status})"
    wait = retry_after(getattr(response, "headers", None) or {})
    wait = _named_wait(body) if wait is None else wait
    # OpenRouter's, while the requests under way might use up the credit.
    if status == 402 and (wait is not None or "in_flight_budget" in body):
        return TransientError(f"{who} has too many requests under way{said}.", wait, RATE_LIMIT_TRIES)
    if status == 402 or NO_CREDIT.search(body):
        return ModelError(f"The account for {who} is out of credit{said}: add some, or choose another model.")
    if status == 401 or (status in (400, 403) and BAD_KEY.search(body)):
        return ModelError(f"The API key for {who} is missing or was refused ({status}): check the key.")
    if status == 413 or (OVERFLOW.search(body) if status != 429 else "Request too large" in body):
        return ContextOverflow(f"The conversation is too long for {who}{said}.")
    if status == 404 or NO_MODEL.search(body):
        return ModelError(f"The model {who} was not found{where}{said}: check the model id and the endpoint.")
    if status == 429:
        return TransientError(f"{who} is rate-limited{said}.", wait, RATE_LIMIT_TRIES)
    if status in (408, 409, 424) or (status >= 500 and status != 501):
        return TransientError(f"{who} had a server error{said}.", wait)
    if status < 400:
        return ModelError(f"The endpoint{where} redirects elsewhere ({status}): give its final address.")
    return ModelError(f"The request to {who} was refused{said}.")


def broken(model_id: str) -> TransientError:
    return TransientError(f"The connection to {model_id} broke before the reply had ended.")


def _named_wait(body: str) -> float | None:
    if not (found := WAIT.search(body)):
        return None
    parts = re.findall(r"([\d.]+) ?(ms|mil|h|m|s)", found[1].lower())
    return sum(float(number) * UNITS[unit] for number, unit in parts)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(12):  # a chain can be a ring
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def own_words(body: str, choice: ModelChoice) -> str:
    """The provider's own words on one line, with no key in them."""
    said: Any = LITELLM_PREFIX.sub("", body).partition("Traceback (most recent")[0]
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
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    if isinstance(value, dict):
        # OpenRouter says only "Provider returned error", and keeps the provider's own words here.
        if isinstance(metadata := value.get("metadata"), dict) and metadata.get("raw"):
            return metadata["raw"]
        if isinstance(place := value.get("loc"), list) and place:  # from pydantic, whose words name no field
            return f"'{place[-1]}': {value.get('msg')}"
        return next(filter(None, map(value.get, ("error", "message", "Message", "detail", "msg"))), None)
    return value[0] if isinstance(value, list) and value else None
