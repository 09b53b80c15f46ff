"""200 callers at once, each over two turns that need its own variable, through each API for programs."""

import asyncio
import json
import re
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import httpx

from tests.scripted import Say, Scripted, code, text_of
from tests.serving import Server

CALLERS = 200
Caller = Callable[[httpx.AsyncClient, int], Awaitable[str]]


def respond(request: dict[str, Any]) -> Say:
    said = text_of(request["messages"][-1])
    kept = re.search(r"Keep (\d+)", said)
    return Say(
        code(f"n = {kept[1]}\nfinal_answer('Kept.')" if kept else "final_answer(n * 2)"), delay=1, chunk=100
    )


def last_data(stream: str) -> Any:
    return json.loads(re.findall(r"^data: (.*)", stream, re.MULTILINE)[-1])


async def by_openai(client: httpx.AsyncClient, number: int) -> str:
    messages: list[Any] = []
    for text in (f"Keep {number}.", "Double it."):
        messages.append({"role": "user", "content": text})
        reply = await client.post("v1/chat/completions", json={"model": "assistant", "messages": messages})
        messages.append(reply.json()["choices"][0]["message"])
    return messages[-1]["content"]


async def by_chat(client: httpx.AsyncClient, number: int) -> str:
    handle = ""
    for text in (f"Keep {number}.", "Double it."):
        job = await client.post("gradio_api/call/chat", json={"data": [text, None, handle]})
        answer, _, handle = last_data(
            (await client.get(f"gradio_api/call/chat/{job.json()['event_id']}")).text
        )
    return answer


async def by_mcp(client: httpx.AsyncClient, number: int) -> str:
    handle = ""
    for text in (f"Keep {number}.", "Double it."):
        call = {"name": "chat", "arguments": {"message": text, "conversation": handle}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        reply = await client.post(
            "gradio_api/mcp/", json=body, headers={"accept": "application/json, text/event-stream"}
        )
        blocks = last_data(reply.text)["result"]["content"]
        handle = blocks[-1]["text"].rpartition("=")[2]
    return blocks[0]["text"]


async def crowd(url: str, caller: Caller) -> int:
    async def one(number: int) -> bool:
        async with httpx.AsyncClient(base_url=url, timeout=300, verify=False) as client:
            return await caller(client, number) == str(2 * number)

    return sum(await asyncio.gather(*map(one, range(CALLERS))))


def main() -> None:
    for name, caller in (("/chat", by_chat), ("MCP", by_mcp), ("OpenAI's API", by_openai)):
        with (
            Scripted(respond=respond) as model,
            tempfile.TemporaryDirectory() as folder,
            Server(model, Path(folder)) as server,
        ):
            began = time.perf_counter()
            right = asyncio.run(crowd(server.url, caller))
            print(f"{name:<14}{right} of {CALLERS} right in {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
