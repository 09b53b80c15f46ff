"""The Agents Course's scoring server, and GAIA's gated dataset on the Hub."""

import json
import os
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import httpx

from stepglass.core.errors import Refused
from stepglass.evaluation.questions.metadata import MOST_MB, questions_of, read_metadata
from stepglass.evaluation.questions.question import Question
from stepglass_tools.base.errors import ToolError
from stepglass_tools.net.fetch import explained, read_capped
from stepglass_tools.net.retry import retry_after

DATASET = "gaia-benchmark/GAIA"
BUSY, TRIES, LONGEST_WAIT = (429, 502, 503, 504), 3, 20


class HttpRefusal(Refused):
    def __init__(self, place: str, status: int, body: bytes) -> None:
        try:
            detail = f" ({str(json.loads(body)['detail'])[:300]})"
        except (ValueError, TypeError, KeyError):
            detail = ""
        super().__init__(f"{place} answered {status}{detail}")
        self.status = status


def _request(place: str, method: str, url: str, megabytes: float = MOST_MB, **more: Any) -> tuple[bytes, str]:
    """The body and its type."""
    # httpx drops the token at a redirect to another host, which is where the Hub keeps large files.
    for tried in range(1, TRIES + 1):
        try:
            with (
                explained(place),
                httpx.stream(method, url, follow_redirects=True, timeout=60, **more) as got,
            ):
                body = read_capped(got, megabytes)
        except ToolError as error:
            raise Refused(str(error).removesuffix(".")) from None
        if got.status_code not in BUSY or method != "GET" or tried == TRIES:
            break
        wait = retry_after(got.headers)
        time.sleep(min(tried if wait is None else wait, LONGEST_WAIT))
    if not got.is_success:
        raise HttpRefusal(place, got.status_code, body)
    return body, got.headers.get("content-type", "")


class Course:
    place = "The course's server"

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")

    def questions(self) -> list[Question]:
        return questions_of(enumerate(self._json(list, "GET", "questions"), 1), "The course's list")

    def file(self, question: Question, megabytes: float) -> bytes:
        url = f"{self.url}/files/{quote(question.task_id, safe='')}"
        body, kind = _request(self.place, "GET", url, megabytes)
        # A Space that is asleep answers every address with a page.
        if not body or ("text/html" in kind and question.file_type not in ("html", "htm")):
            raise Refused(f"{self.place} sent {'a web page' if body else 'nothing'} in its place")
        return body

    def submit(self, payload: dict[str, Any]) -> dict[str, Any]:
        """Never retried: a request that timed out may have counted."""
        return self._json(dict, "POST", "submit", json=payload)

    def _json(self, kind: type, method: str, route: str, **more: Any) -> Any:
        try:
            value = json.loads(_request(self.place, method, f"{self.url}/{route}", **more)[0])
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, kind):
            raise Refused(f"{self.place} did not answer /{route} with the JSON expected. It may be asleep.")
        return value


class Dataset:
    """Not through the Hub's cache, which would hand one person's download to another."""

    def __init__(self, token: str | None, split: str = "validation") -> None:
        self._token, self._split = token, split

    def questions(self, say: Callable[[str], object]) -> list[Question]:
        try:
            return read_metadata(self.file("metadata.parquet"), "metadata.parquet", say)
        except HttpRefusal as error:
            if error.status != 404:
                raise
        return read_metadata(self.file("metadata.jsonl"), "metadata.jsonl", say)

    def file(self, name: str, megabytes: float = MOST_MB) -> bytes:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        terms = f"whose owner has accepted the terms at {hub}/datasets/{DATASET}"
        if not self._token:
            raise Refused(f"GAIA is gated, and needs a Hugging Face token (HF_TOKEN, or a sign-in) {terms}")
        url = f"{hub}/datasets/{DATASET}/resolve/main/2023/{self._split}/{quote(name, safe='')}"
        try:
            return _request(
                "The Hub", "GET", url, megabytes, headers={"authorization": f"Bearer {self._token}"}
            )[0]
        except HttpRefusal as error:
            if error.status in (401, 403):
                raise Refused(f"{error}: the token must be one for gated datasets, {terms}") from None
            raise
