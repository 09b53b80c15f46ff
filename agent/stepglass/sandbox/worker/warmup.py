"""A spare process goes through the motions of its job, to copy the memory pages that it will touch."""

import contextlib
import sys
from typing import Any

from stepglass.sandbox import variables
from stepglass.sandbox.protocol import wire
from stepglass.sandbox.worker import cell, notebook, snapshot
from stepglass.sandbox.worker.imports import Imports, ModuleWatch

PAGE = (
    b'<html lang="en"><title>A</title><nav class="menu"><a href="/a">A</a></nav><main><h2>B</h2>'
    b'<p>Text <a href="b">b</a><sup><a href="#c">[1]</a></sup></p><ul><li>C</ul><table><tr><th>a<th>b<th>c'
    + b'<tr><td><a href="/d">one</a><td>1,000<td>2.5' * 3
    + b"</table>"
)


def warm_up(job: str) -> None:
    if job == "work":
        namespace: dict[str, Any] = {}
        cell.execute("import os\nx = [len(str(1))]\nf'{x}'", "<rehearsal>", namespace, Imports())
        notebook.show_figures()
        wire.pack([vars(variable) for variable in variables.listed(namespace)])
        snapshot.Saver(len(PAGE), len(PAGE)).save(namespace, Imports(), {}, {}, "")
        ModuleWatch("/").own(Imports())
    elif parser := sys.modules.get("stepglass_tools.formats.parse"):
        with contextlib.suppress(Exception):  # the real call reports what is wrong
            wire.pack(parser.parse(PAGE, "a", "text/html; charset=utf-8", "https://example.org/"))
