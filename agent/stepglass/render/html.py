"""A conversation as one HTML file that needs nothing else: the page's own timeline, drawn once."""

from collections.abc import Sequence
from html import escape
from typing import Any

from lxml import html

from stepglass.core import events as ev
from stepglass.core.files import Files
from stepglass.render.assets import STANDALONE_POLICY, asset, plotly_for
from stepglass.render.embedding import Embedder, data_url, left_out
from stepglass.render.markup import Addresses
from stepglass.render.timeline import Patch, Timeline

PAGE = """<!doctype html>
<html><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head>
<body data-standalone><main class="sg"><h1>{title}</h1>{body}</main>
{plotly}<script>{script}</script></body></html>
"""
KEY = "kept:"


def as_html(events: Sequence[ev.Event], files: Files, title: str, steps: bool) -> str:
    known: dict[str, ev.Media] = {}

    def key_of(item: ev.Media) -> str:
        known[key := f"{KEY}{len(known)}"] = item
        return key

    root = _drawn(Timeline(Addresses(key_of)).patches(events))
    if not steps:
        for step in root.xpath("details"):  # also the summary of steps that were compacted
            root.remove(step)
    for button in root.xpath(".//button"):
        button.drop_tree()
    for link in root.find_class("sg-picture"):
        del link.attrib["href"]  # or each picture would be in the file twice
    frames = _embed(root, known, Embedder(files))
    return PAGE.format(
        policy=STANDALONE_POLICY,
        title=escape(title),
        style=asset("timeline.css") + asset("export.css"),
        body=html.tostring(root, encoding="unicode"),
        plotly=plotly_for(frames),
        script=asset("frames.js"),
    )


def _drawn(patches: list[Patch]) -> Any:
    """As static/timeline.js would apply them."""
    root = html.Element("div", {"class": "sg-steps"})
    slots = {"": root}
    for operation, slot, argument in patches:
        node = slots.get(slot)
        if node is None or operation in ("fact", "status"):
            continue
        if operation in ("set", "put"):
            node[:], node.text = [], None
        if operation in ("add", "set", "put", "text"):
            markup = argument if operation in ("add", "set") else escape(argument)
            piece = html.fragment_fromstring(f"<div>{markup}</div>".encode(errors="replace").decode())
            slots |= {new.get("data-slot"): new for new in piece.xpath(".//*[@data-slot]")}
            node.append(piece)
            piece.drop_tag()
        elif operation == "fold":
            node.attrib.pop("open", None)
        elif operation == "end":
            node.set("class", node.get("class").replace("running", argument["state"]))
        elif operation == "remove":
            node.drop_tree()
    for step in root.find_class("running"):
        step.set("class", step.get("class").replace("running", "cut"))
    return root


def _embed(root: Any, known: dict[str, ev.Media], embedder: Embedder) -> list[tuple[str, bytes]]:
    """Puts each file where its key stands, and gives the frames' kinds and contents."""
    frames: list[tuple[str, bytes]] = []
    for attribute in ("src", "href"):
        for node in root.xpath(f".//*[starts-with(@{attribute}, '{KEY}')]"):
            item = known[node.attrib.pop(attribute).partition("#")[0]]
            if (content := embedder.content(item)) is None:
                node.addnext(note := html.Element("span", {"class": "sg-note warning"}))
                note.text = left_out(item)
            else:
                node.set(attribute, data_url(item, content))
                frames += [(item.kind, content)] if node.tag == "sg-frame" else []
    return frames
