"""The /ask endpoint: one task, and its answer as text."""

import asyncio

import gradio as gr
from fastapi.concurrency import run_in_threadpool

from stepglass.core import events as ev
from stepglass.runtime.app import LOCAL
from stepglass.runtime.conversation import Conversation, check_message
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.visitor import Visitor
from stepglass.web.http.api import as_error, refusing, visitor_of
from stepglass.web.http.event_stream import batches


def add_ask(policy: AccessPolicy) -> None:
    app, settings = policy.app, policy.app.settings

    @refusing
    def start(task: str, file: str | None, visitor: Visitor) -> Conversation:
        with policy.uploads.taking([file] if file else [], visitor) as files:
            check_message(task, files, settings.message_chars, settings.upload_mb)
            with policy.admitting(visitor, "", files) as access:
                conversation = app.create(visitor.name if settings.public else LOCAL)
                conversation.ask(task, files, access)
        return conversation

    async def ask(task: str, file: str | None = None, request: gr.Request = None) -> str:  # type: ignore[assignment]
        """Gives a task to a code agent, which works on it in Python and with its tools.

        Args:
            task: The question or job, in any language.
            file: A file that the task is about, if there is one.

        Returns:
            The final answer, as text.
        """
        conversation = await run_in_threadpool(start, task or "", file, visitor_of(request))
        try:
            async for _ in batches(conversation.feed, len(conversation.feed.events), only_ends=True):
                pass
            last = next(event for event in reversed(conversation.feed.events) if isinstance(event, ev.RunEnd))
            if isinstance(last, ev.Ended):
                raise as_error(last.text)
            return await run_in_threadpool(conversation.files.whole_text, last) if last.whole else last.text
        finally:
            conversation.stop()
            # No caller comes back to this conversation; one on a public app can never delete it.
            tidy = (
                (lambda: app.delete(conversation.id))
                if settings.public
                else (lambda: app.suspend(conversation))
            )
            asyncio.get_running_loop().run_in_executor(None, tidy)

    # Components, not gr.api: older clients need a plain type in each parameter's schema.
    inputs = [gr.Textbox(label="task", visible=False), gr.File(label="file", visible=False)]
    answer = gr.Textbox(label="answer", visible=False)
    gr.Button(visible=False).click(ask, inputs, answer, api_name="ask", queue=False, concurrency_limit=None)
