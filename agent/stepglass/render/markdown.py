"""A conversation as one Markdown file, pictures included."""

import re
from base64 import b64encode
from collections.abc import Sequence

from stepglass.core import events as ev
from stepglass.core.files import Files, media_type
from stepglass.core.transcript import Entry, StepRecord, Transcript
from stepglass.core.types import Table
from stepglass.loop.context import fenced

# Code, which is left as it is, or else the start of a tag or of an image.
ACTIVE = re.compile(
    r"(^(`{3,})[^`\n]*\n(?s:.*?)^\2`*[ \t]*$|(?<![\\`])`[^`\n]+`(?!`))|\\.|(<|(?<=!)\[)", re.MULTILINE
)


def inert(prose: str) -> str:
    """Markdown in which no HTML takes effect and no image loads, whichever viewer opens it."""
    return ACTIVE.sub(lambda found: {"<": "&lt;", "[": "\\["}.get(found[3] or "", found[0]), prose)


def message_text(message: ev.Message) -> str:
    attached = "".join(f"\n\nAttached: {inert(file.name)}" for file in message.files)
    return f"## You\n\n{inert(message.text)}{attached}"


def answer_text(answer: ev.Answer, files: Files) -> str:
    title = "Best answer at the step limit" if answer.best_effort else "Answer"
    words = (
        [] if answer.only_items else [inert(answer.text) if answer.markdown else fenced(answer.text, "text")]
    )
    return "\n\n".join([f"## {title}", *words, *(item_text(item, files) for item in answer.items)])


def step_heading(step: StepRecord) -> str:
    agent = step.span.agent
    return f"{'####' if step.nested else '###'} {step.title} · {agent}\n\n{inert(step.thought)}".strip()


def item_text(item: ev.Media | Table, files: Files) -> str:
    if isinstance(item, Table):
        rows = [item.columns, ["---"] * len(item.columns), *item.rows]
        cells = [[inert(" ".join(cell.split())).replace("|", "\\|") for cell in row] for row in rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in cells) + "\n\n{:,} × {:,}".format(*item.shape)
    if item.kind != "picture":
        return f"File: {inert(item.name)}"
    return f"![picture](data:{media_type(item.stored)};base64,{encoded(item, files)})"


def encoded(item: ev.Media, files: Files) -> str:
    return b64encode(files.media.find(item.stored).read_bytes()).decode()


def printed(step: StepRecord) -> str:
    head = "".join(output.text for output in step.outputs if isinstance(output, ev.Output))
    return head + (step.ended.tail if step.ended else "")


def shown(step: StepRecord) -> list[ev.Media | Table]:
    return [output.item for output in step.outputs if isinstance(output, ev.Shown)]


def step_text(step: StepRecord, files: Files) -> str:
    blocks = [step_heading(step), fenced(step.code) if step.code else ""]
    texts = [
        "\n".join(f"{call.name}({call.arguments})" for call in step.calls.values()),
        printed(step).rstrip("\n"),
    ]
    if failure := step.ended and step.ended.failure:
        texts.append(f"{failure.traceback.rstrip()}\n{failure.kind}: {failure.message}".strip())
    blocks += [fenced(text, "text") for text in texts if text]
    blocks += [item_text(item, files) for item in shown(step)]
    return "\n\n".join(block for block in blocks if block)


def part_text(part: Entry, files: Files) -> str:
    match part:
        case ev.Message():
            return message_text(part)
        case ev.Answer():
            return answer_text(part, files)
        case StepRecord():
            return step_text(part, files)
        case ev.Transfer():
            return f"*The conversation went to {inert(part.to)}.*"
    return f"*{inert(part.text)}*" if part.text else ""


def as_markdown(events: Sequence[ev.Event], files: Files) -> str:
    return "\n\n".join(part_text(part, files) for part in Transcript(events).entries) + "\n"
