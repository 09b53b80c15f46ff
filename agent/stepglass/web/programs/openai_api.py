"""OpenAI's chat API, with each team as a model."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from stepglass.core import events as ev
from stepglass.core.errors import OverQuota, Refused
from stepglass.core.options import Options
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.openai_errors import error_body
from stepglass.web.access.visitor import Visitor
from stepglass.web.programs.histories import Digest, Histories, Moment
from stepglass.web.programs.inline_files import on_disk
from stepglass.web.programs.openai_messages import ChatMessage, ChatRequest, content, digest, retold
from stepglass.web.programs.turns import NoAnswer, Turn, Turns

# Beside the key and the address, these tell apart the people behind one client.
CHAT_HEADER = "x-openwebui-chat-id"
USER_HEADERS = ("authorization", "x-openwebui-user-id", CHAT_HEADER)
AFRESH = "*No one conversation here has this history, so a new one has read it, and has no variables.*\n\n"
PIECE_CHARS = 8000


def _failure(refusal: Refused) -> tuple[dict[str, Any], int]:
    if isinstance(refusal, OverQuota):
        return error_body(str(refusal), "rate_limit_error", "rate_limit_exceeded"), 429
    if isinstance(refusal, NoAnswer):
        return error_body(str(refusal), "server_error"), 500
    return error_body(str(refusal), "invalid_request_error"), 400


def openai_routes(turns: Turns) -> APIRouter:
    router, app = APIRouter(prefix="/v1", include_in_schema=False), turns.app
    teams = {Path(name).stem: name for name in reversed(app.registry.team_names)}
    histories, started = Histories(app.store), int(time.time())

    def described(name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": started, "owned_by": "stepglass"}

    def unknown(name: str) -> JSONResponse:
        message = f"There is no team {name[:100]}. The models here are: {', '.join(sorted(teams))}."
        return JSONResponse(error_body(message, "invalid_request_error", "model_not_found"), 404)

    @router.get("/models")
    def models() -> dict[str, Any]:
        names = dict.fromkeys(Path(name).stem for name in app.registry.team_names)
        return {"object": "list", "data": list(map(described, names))}

    @router.get("/models/{name}")
    def model(name: str) -> JSONResponse:
        return JSONResponse(described(name)) if name in teams else unknown(name)

    @router.post("/chat/completions")
    async def completions(request: Request) -> Response:
        try:
            asked = await run_in_threadpool(_parsed, await request.body())
            if asked.model not in teams:
                return unknown(asked.model)
            team = "" if teams[asked.model] == app.settings.team else teams[asked.model]
            completion = ChatCompletion(turns, histories, asked, request)
            await run_in_threadpool(completion.start, team)
            if asked.stream:
                headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
                return StreamingResponse(completion.stream(), media_type="text/event-stream", headers=headers)
            return Response(json.dumps(await completion.whole()), media_type="application/json")
        except Refused as refusal:
            # OpenAI's clients would otherwise run a failed task twice more.
            once = {"x-should-retry": "false"} if isinstance(refusal, NoAnswer) else None
            return JSONResponse(*_failure(refusal), once)
        except HTTPException as error:  # a body that passes its limit as it arrives
            return JSONResponse(error_body(error.detail, "invalid_request_error"), error.status_code)

    return router


def _parsed(body: bytes) -> ChatRequest:
    try:
        asked = ChatRequest.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refused(f"{'.'.join(map(str, first['loc'][:3])) or 'The request'}: {first['msg']}.") from None
    if not asked.talk or asked.talk[-1].role != "user":
        raise Refused("The last message must be the user's.")
    return asked


class ChatCompletion:
    """One request, from finding its conversation to the reply."""

    _turn: Turn

    def __init__(self, turns: Turns, histories: Histories, asked: ChatRequest, request: Request) -> None:
        self._turns, self._histories, self._asked, self._request = turns, histories, asked, request
        self._visitor: Visitor = request.scope["visitor"]
        named = (request.headers.get(name, "") for name in USER_HEADERS)
        self._caller = [self._visitor.name, *named, asked.user or "", asked.safety_identifier or ""]
        self._is_one_chat, self._remark = bool(request.headers.get(CHAT_HEADER)), ""
        self._head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": asked.model,
        }

    def start(self, team: str) -> None:
        earlier = self._asked.split()[0]
        if moment := earlier and self._histories.find(self._digest(earlier), self._is_one_chat):
            self._go_on(self._turns.app.open(moment.conversation), moment.seq, team)
        else:
            self._remark = AFRESH if earlier else ""
            self._ask(self._asked.talk, (), lambda: self._new(earlier, team))

    def _digest(self, talk: Sequence[ChatMessage]) -> Digest:
        return digest(self._caller, talk, self._is_one_chat)

    def _go_on(self, source: Conversation, seq: int, team: str) -> None:
        """In that conversation or, where it has gone on since, as when a reply is made again, in a branch."""

        def conversation_for() -> Conversation:
            owner = self._turns.owner(self._visitor)
            conversation = source if is_mine else self._turns.app.branch_after(source, seq, owner)
            if conversation.options.team != team:
                conversation.configure(conversation.options.model_copy(update={"team": team}))
            return conversation

        with self._histories.claiming(source, seq) as is_mine:
            self._ask(self._asked.split()[1], source.feed.events[:seq], conversation_for)

    def _ask(
        self,
        with_files: list[ChatMessage],
        log: Sequence[ev.Event],
        conversation_for: Callable[[], Conversation],
    ) -> None:
        text = "\n\n".join(one.text for one in self._asked.split()[1]) + self._asked.new_instructions(log)
        with on_disk([file for one in with_files for file in one.files], self._turns.app.settings) as paths:
            self._turn = self._turns.start(self._visitor, text, paths, conversation_for)

    def _new(self, earlier: list[ChatMessage], team: str) -> Conversation:
        app = self._turns.app
        past = retold(earlier) if earlier else ""
        if len(past) > app.settings.message_chars:
            raise Refused(
                f"The history has {len(past):,} characters, and the limit is {app.settings.message_chars:,}."
            )
        return app.create(self._turns.owner(self._visitor), Options(team=team), past)

    def _content(self) -> str:
        conversation, answer, root = (
            self._turn.conversation,
            self._turn.answer(),
            str(self._request.base_url).rstrip("/"),
        )
        # A link is followed in a person's browser, and not by the caller.
        text = content(
            answer,
            conversation.files,
            lambda item: root + quote(self._turns.signer.file_path(conversation.id, item, "")),
        )
        talk = [*self._asked.talk, ChatMessage(role="assistant", content=text)]
        with suppress(Refused):  # the answer matters more; the next turn then reads the history afresh
            self._histories.remember(self._digest(talk), Moment(conversation.id, answer.seq))
        return text

    def _usage(self) -> dict[str, int]:
        total = self._turn.total()
        return {
            "prompt_tokens": total.input,
            "completion_tokens": total.output,
            "total_tokens": total.input + total.output,
        }

    async def _stop_once_left(self) -> None:
        await self._request.receive()  # after the body comes only the end of the connection
        self._turn.conversation.stop()

    async def whole(self) -> dict[str, Any]:
        watching = asyncio.create_task(self._stop_once_left())
        try:
            async with aclosing(self._turn.progress()) as progress:
                steps = self._remark + "".join([piece async for piece in progress])
        finally:
            watching.cancel()
        message = {
            "role": "assistant",
            "content": await run_in_threadpool(self._content),
            "reasoning_content": steps,
        }
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": self._usage()}

    async def stream(self) -> AsyncIterator[str]:
        def event(**fields: Any) -> str:
            return f"data: {json.dumps(self._head | {'object': 'chat.completion.chunk'} | fields)}\n\n"

        def delta(finish: str | None = None, **fields: str) -> str:
            return event(choices=[{"index": 0, "delta": fields, "finish_reason": finish}])

        first = delta(role="assistant", content="", reasoning_content=self._remark)
        async with aclosing(self._turn.progress()) as progress:
            async for piece in progress:
                yield first + (delta(reasoning_content=piece) if piece else ": working\n\n")
                first = ""
        try:
            text = await run_in_threadpool(self._content)
        except Refused as refusal:
            yield f"data: {json.dumps(_failure(refusal)[0])}\n\n"
            return
        # In pieces, since some clients refuse a long line.
        for start in range(0, len(text), PIECE_CHARS):
            yield delta(content=text[start : start + PIECE_CHARS])
        yield delta("stop")
        if (self._asked.stream_options or {}).get("include_usage"):
            yield event(choices=[], usage=self._usage())
        yield "data: [DONE]\n\n"
