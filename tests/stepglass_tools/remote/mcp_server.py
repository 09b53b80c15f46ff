"""An MCP server for tests: on stdio, or with the argument `http` at /mcp and /old/sse."""

import asyncio
import io
import os
import runpy
import sys
from pathlib import Path
from typing import Annotated, Literal

import PIL.Image
from mcp.server.fastmcp import Context, FastMCP, Image
from pydantic import BaseModel, Field

server = FastMCP("test", log_level="CRITICAL")
cancelled = asyncio.Event()


class Place(BaseModel):
    name: str
    km: float


@server.tool()
def add(a: int, b: Annotated[int, Field(ge=0, le=9, description="A digit")] = 1) -> int:
    """Adds."""
    return a + b


@server.tool(name="find-place")
def find_place(name: Literal["Tokyo", "Osaka"]) -> Place:
    return Place(name=name, km=500)


@server.tool()
def draw():
    buffer = io.BytesIO()
    PIL.Image.new("RGB", (2, 3)).save(buffer, "PNG")
    return ["A picture", Image(data=buffer.getvalue(), format="png")]


@server.tool()
def surroundings(context: Context) -> dict[str, str]:
    request = context.request_context.request
    return dict(request.headers if request else os.environ) | {"pid": str(os.getpid())}


@server.tool()
async def slow(context: Context) -> str:
    try:
        await context.report_progress(1, 4, "Working")
        await asyncio.sleep(600)
    finally:
        cancelled.set()
    return "done"


@server.tool()
async def was_cancelled() -> bool:
    return await asyncio.wait_for(cancelled.wait(), 30)


@server.tool()
def crash():
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:] == ["http"]:
        app = server.streamable_http_app()
        app.mount("/old", server.sse_app())
        runpy.run_path(str(Path(__file__).with_name("apps.py")))["serve"](app)
    server.run()
