"""A conversation as a Jupyter notebook, with its outputs, that runs from top to bottom."""

import json
from collections.abc import Sequence

from nbformat import NotebookNode, v4

from stepglass.core import events as ev
from stepglass.core.files import Files
from stepglass.core.options import Options
from stepglass.core.transcript import StepRecord, Transcript
from stepglass.core.types import Table
from stepglass.render.markdown import encoded, item_text, part_text, printed, shown, step_heading

EMBEDDED_BYTES = 20_000_000
WARNING = (
    "Exported from Stepglass. A model wrote this code, and here it runs without a sandbox: read it first."
)


def as_notebook(events: Sequence[ev.Event], files: Files, chosen: Options) -> str:
    parts = Transcript(events).entries
    agents = list(
        dict.fromkeys(part.span.agent for part in parts if isinstance(part, StepRecord) and not part.nested)
    )
    options = chosen.model_dump(exclude_defaults=True, exclude={"approve"})
    setup = f"from stepglass.runtime.notebook import attach, start\n\nstart({agents!r}, {options!r})"
    cells = [v4.new_markdown_cell(WARNING), v4.new_code_cell(setup)]
    for part in parts:
        if isinstance(part, StepRecord) and part.code and part.ran_to_its_end and not part.nested:
            cells += [v4.new_markdown_cell(step_heading(part)), _code_cell(part, files)]
        elif text := part_text(part, files):
            cells.append(v4.new_markdown_cell(text))
        for file in part.files if isinstance(part, ev.Message) else ():
            cells.append(_attachment_cell(file, files))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = v4.new_notebook(metadata={"kernelspec": kernel})
    notebook.cells = cells
    return json.dumps(notebook, indent=1, ensure_ascii=False)


def _attachment_cell(file: ev.Attachment, files: Files) -> NotebookNode:
    if file.size > EMBEDDED_BYTES:
        note = f"# {file.name!r} is too large to hold here: put it beside this notebook."
        return v4.new_code_cell(f"{note}\nattach({file.name!r})")
    source = f"attach({file.name!r},\n       {encoded(file.original, files)!r})"
    return v4.new_code_cell(source, metadata={"jupyter": {"source_hidden": True}})


def _code_cell(step: StepRecord, files: Files) -> NotebookNode:
    cell = v4.new_code_cell(step.code)
    if printed(step):
        cell.outputs.append(v4.new_output("stream", name="stdout", text=printed(step)))
    for item in shown(step):
        data = (
            {"text/markdown": item_text(item, files)}
            if isinstance(item, Table)
            else {"image/png": encoded(item, files)}
        )
        cell.outputs.append(v4.new_output("display_data", data))
    if failure := step.ended and step.ended.failure:
        # Later steps may need what it set before it failed, so it stays code, and Run All goes on past it.
        cell.metadata.tags = ["raises-exception"]
        lines = [*failure.traceback.splitlines(), f"{failure.kind}: {failure.message}"]
        cell.outputs.append(
            v4.new_output("error", ename=failure.kind, evalue=failure.message, traceback=lines)
        )
    return cell
