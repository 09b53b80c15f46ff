"""Each feature through its HTTP interface, at its usual size and at ten times that, with an instant model."""

import json
import re
import secrets
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from benchmarks.programs import last_data
from benchmarks.rig import Served, grows, heading, respond, serving, task, timed
from tests.scripted import Scripted, code

FRAME = """import numpy as np, pandas as pd
df = pd.DataFrame(np.random.rand({}, 8).round(4), columns=list("abcdefgh"))
df["name"] = (df.a * 1000).astype(int).map("Item {{}}".format)
df.to_csv("table.csv", index=False)"""
SCAN = """from PIL import Image, ImageDraw
page = Image.new("L", (1240, 1754), 255)
for line in range(30):
    ImageDraw.Draw(page).text((100, 100 + 50 * line), f"Line {{line}} of a scanned letter", font_size=28)
page.save("scan.pdf", save_all=True, append_images=[page] * ({} - 1), resolution=150)"""


class Visitor:
    """Makes the requests that the page's script makes."""

    def __init__(self, served: Served) -> None:
        self._http, self._cookie = served.http, {"cookie": f"stepglass={secrets.token_hex(20)}"}

    def get(self, path: str, **query: Any) -> str:
        return self._http.get(f"stepglass/{path}", params=query, headers=self._cookie).raise_for_status().text

    def post(self, path: str, **body: Any) -> Any:
        return self._http.post(f"stepglass/{path}", json=body, headers=self._cookie).raise_for_status().json()

    def run(self, path: str, **body: Any) -> str:
        """Starts a run and follows it to its end. Gives its conversation."""
        id = self.post(path, **body)
        assert "sg-error" not in (shown := self.get(f"{id}/events")), shown[-2000:]
        return id


def conversations(model: Scripted, visitor: Visitor) -> None:
    @cache
    def chat(steps: int) -> str:
        model.say(*[code("x = 1\nprint('row\\n' * 5)")] * steps, code("final_answer(x)"))
        id = visitor.run("send", text="Go on.")
        model.say(code("final_answer(x)"))
        return visitor.run("send", id=id, text="Again.")

    def retry(steps: int) -> float:
        log = visitor.get(f"{chat(steps)}/events")
        message = int(re.findall(r'data-do=\\"retry\\" data-step=\\"(\d+)', log)[-1])
        model.say(code("final_answer(x)"))
        return timed(lambda: visitor.run(f"{chat(steps)}/act", do="retry", step=message))

    def share(steps: int) -> float:
        def open_link(links: str) -> None:
            visitor.post(links, steps=True)
            visitor.get(f"shared/{json.loads(visitor.get(links))['links'][0]['token']}")

        return timed(partial(open_link, f"{chat(steps)}/links"))

    def export(format: str, steps: int) -> float:
        return timed(partial(visitor.get, f"{chat(steps)}/export.{format}"))

    grows("Retry after {:,} steps, to the new answer", 100, retry)
    grows("Sharing {:,} steps, and opening the link", 100, share)
    for format in ("md", "ipynb", "html"):
        grows(f"Exporting {{:,}} steps as .{format}", 100, partial(export, format))


def data(visitor: Visitor) -> None:
    chat = cache(lambda source, size: visitor.run("cell", code=source.format(size)))

    def cell(source: str, setup: str, size: int) -> float:
        return timed(partial(visitor.run, "cell", id=chat(setup, size), code=source))

    def view(kind: str, name: str, before: str, rows: int) -> float:
        cell(before, FRAME, rows)
        return timed(partial(visitor.get, f"{chat(FRAME, rows)}/preview/{kind}", name=name, sort=1))

    touch = "with open('table.csv', 'a') as file: print(*df.iloc[0], sep=',', file=file)"
    grows("A cell that changes {:,} rows, with its checkpoint", 100_000, partial(cell, "df.a += 1", FRAME))
    grows("The viewer sorts a variable of {:,} rows", 100_000, partial(view, "variable", "df", "pass"))
    grows("The viewer opens a CSV of {:,} rows", 100_000, partial(view, "file", "table.csv", touch))
    grows("The viewer sorts that CSV of {:,} rows", 100_000, partial(view, "file", "table.csv", "pass"))
    grows("OCR of {} page", 1, partial(cell, "assert 'scanned letter' in read_file('scan.pdf').text", SCAN))


def apis(served: Served) -> None:
    def by_chat(text: str) -> str:
        job = served.http.post("gradio_api/call/chat", json={"data": [text, None, ""]}).json()
        return last_data(served.http.get(f"gradio_api/call/chat/{job['event_id']}").text)[0]

    def by_mcp(text: str) -> str:
        call = {"name": "chat", "arguments": {"message": text}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        accept = {"accept": "application/json, text/event-stream"}
        reply = served.http.post("gradio_api/mcp/", json=body, headers=accept)
        return last_data(reply.text)["result"]["content"][0]["text"]

    def by_openai(text: str) -> str:
        body = {"model": "assistant", "messages": [{"role": "user", "content": text}]}
        return served.http.post("v1/chat/completions", json=body).json()["choices"][0]["message"]["content"]

    callers = {"`/ask`": served.ask, "`/chat`": by_chat, "MCP": by_mcp, "OpenAI's API": by_openai}
    for name, caller in callers.items():
        grows(f"{{}} steps through {name}", 15, partial(run_of, caller))


def run_of(caller: Callable[[str], str], steps: int) -> float:
    def work() -> None:
        assert "42" in caller(task(steps))

    return timed(work)


def main() -> None:
    heading("Job at its usual size", "Usual", "Ten times", "Growth")
    limits = {"max_steps": 2000, "run_steps": 2000, "run_tokens": 10**10}
    with Scripted(respond=respond) as model:
        with serving(model, **limits) as served:
            conversations(model, Visitor(served))
            data(Visitor(served))
            apis(served)
        with serving(model, stock="OpenAIModel", ui="stepglass", **limits) as served:
            grows("{} steps of your own `CodeAgent`", 15, partial(run_of, served.ask))


if __name__ == "__main__":
    main()
