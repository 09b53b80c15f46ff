"""A conversation as a Jupyter notebook, with its outputs, that runs from top to bottom."""

import json
from base64 import b64encode
from collections.abc import Sequence

from nbformat import NotebookNode, v4

from stepglass.core import events as ev
from stepglass.core.files import Files, media_type
from stepglass.core.options import Options
from stepglass.core.transcript import StepRecord, Transcript
from stepglass.render.embedding import Embedder
from stepglass.render.markdown import MarkdownWriter
from stepglass.sandbox.show import PLOTLY

EMBEDDED_BYTES = 20_000_000
WARNING = (
    "Exported from Stepglass. A model wrote this code, and here it runs without a sandbox: read it first."
)


def as_notebook(events: Sequence[ev.Event], files: Files, chosen: Options) -> str:
    entries, embedder = Transcript(events).entries, Embedder(files)
    writer = MarkdownWriter(embedder)
    steps = (entry for entry in entries if isinstance(entry, StepRecord) and not entry.nested)
    agents = list(dict.fromkeys(step.span.agent for step in steps))
    options = chosen.model_dump(exclude_defaults=True, exclude={"approve"})
    setup = f"from stepglass.runtime.notebook import attach, start\n\nstart({agents!r}, {options!r})"
    cells = [v4.new_markdown_cell(WARNING), code := v4.new_code_cell(setup)]
    for entry in entries:
        if isinstance(entry, StepRecord) and entry.code and entry.ran_to_its_end and not entry.nested:
            texts = writer.heading(entry), writer.notice(entry)
            cells += [
                v4.new_markdown_cell("\n\n".join(filter(None, texts))),
                code := _code_cell(entry, embedder),
            ]
        elif text := writer.entry(entry):
            cells.append(v4.new_markdown_cell(text))
        if isinstance(entry, ev.Message):
            cells += [_attachment_cell(file, files) for file in entry.files]
        elif isinstance(entry, ev.Answer):  # only an output can hold a frame
            frames = (
                part for part in entry.items if isinstance(part, ev.Media) and part.kind in ("html", "plotly")
            )
            code.outputs += [_output(frame, embedder) for frame in frames]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = v4.new_notebook(metadata={"kernelspec": kernel})
    notebook.cells = cells
    return json.dumps(notebook, indent=1, ensure_ascii=False)


def _attachment_cell(file: ev.Attachment, files: Files) -> NotebookNode:
    unpack = ", folder=True" if file.is_folder else ""
    content = Embedder(files).content(file.original) if file.size <= EMBEDDED_BYTES else None
    if content is None:
        note = f"# {file.name!r} is too large to hold here, or no longer saved: put it beside this notebook."
        return v4.new_code_cell(f"{note}\nattach({file.name!r}{unpack})")
    source = f"attach({file.name!r},\n       {b64encode(content).decode()!r}{unpack})"
    return v4.new_code_cell(source, metadata={"jupyter": {"source_hidden": True}})


def _code_cell(step: StepRecord, embedder: Embedder) -> NotebookNode:
    cell = v4.new_code_cell(step.code, outputs=[_output(output, embedder) for output in step.outputs])
    if failure := step.ended and step.ended.failure:
        # Later steps may need what it set before it failed, so it stays code, and Run All goes on past it.
        cell.metadata.tags = ["raises-exception"]
        lines = [*failure.traceback.splitlines(), f"{failure.kind}: {failure.message}"]
        cell.outputs.append(
            v4.new_output("error", ename=failure.kind, evalue=failure.message, traceback=lines)
        )
    return cell


def _output(output: str | ev.Part, embedder: Embedder) -> NotebookNode:
    if isinstance(output, str):
        return v4.new_output("stream", name="stdout", text=output)
    if not isinstance(output, ev.Media) or output.kind == "file" or not (content := embedder.content(output)):
        return v4.new_output("display_data", {"text/markdown": MarkdownWriter(embedder).part(output)})
    text, kind = content.decode(errors="replace"), media_type(output.stored)
    if output.kind == "plotly":
        data = {PLOTLY: json.loads(text)}
    elif output.kind == "html":  # Jupyter runs none of it until the notebook is trusted
        data = {"text/html": text}
    else:
        data = {kind: text if kind == "image/svg+xml" else b64encode(content).decode()}
    return v4.new_output("display_data", {"text/plain": output.text or output.name} | data)
