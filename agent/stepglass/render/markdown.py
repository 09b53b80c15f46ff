"""A conversation as one Markdown file, with its pictures and files inside."""

from collections.abc import Sequence

from stepglass.core import events as ev
from stepglass.core.console import overwritten, without_colours
from stepglass.core.files import Files
from stepglass.core.transcript import Entry, StepRecord, Transcript
from stepglass.core.types import Table, Text
from stepglass.loop.context import fenced
from stepglass.render.embedding import Embedder, left_out
from stepglass.render.inert_markdown import escaped, file_link, formula, inert, table


def as_markdown(events: Sequence[ev.Event], files: Files) -> str:
    writer = MarkdownWriter(Embedder(files))
    return _joined(*map(writer.entry, Transcript(events).entries)) + "\n"


def _joined(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


class MarkdownWriter:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    def entry(self, entry: Entry) -> str:
        match entry:
            case ev.Message():
                return _joined(
                    "## You", escaped(entry.text), *(self.part(file.original) for file in entry.files)
                )
            case ev.Answer():
                title = "## Best answer at the step limit" if entry.best_effort else "## Answer"
                return _joined(title, *(self.part(part, entry.links) for part in entry.parts))
            case StepRecord():
                return self._step(entry)
            case ev.Transfer():
                return f"*The conversation went to {escaped(entry.to)}.*"
        return f"*{escaped(entry.text)}*" if entry.text else ""

    def heading(self, step: StepRecord) -> str:
        title = f"{'####' if step.nested else '###'} {step.title} · {escaped(step.span.agent)}"
        if step.rejected or step.by_user:
            title += " · rejected, and never run" if step.rejected else " · edited by you"
        # A reply in prose is the answer, which follows.
        return _joined(title, "" if step.only_answers and step.code is None else inert(step.thought))

    def part(self, part: ev.Part, links: dict[str, ev.Media] | None = None) -> str:
        match part:
            case Table():
                cells = ([escaped(cell) for cell in row] for row in (part.columns, *part.rows))
                return _joined(table(cells), part.caption)
            case Text(format="markdown"):
                kept = links or {}
                return inert(
                    part.text, lambda target: self._embedder.url(kept[target]) if target in kept else None
                )
            case Text(format="math"):
                return formula(part.text, display=True)
            case Text(format="plain"):
                return fenced(part.text, "text")
            case Text():
                return f"**{escaped(part.text)}**"
        if part.kind == "html" and not part.text:  # the preview of a file, which follows
            return ""
        if not (url := self._embedder.url(part)):
            return f"*{escaped(left_out(part))}*"
        link = file_link(escaped(part.name), part.name, url, embed=True)
        return _joined(fenced(part.text, "text") if part.text else "", link)

    def _step(self, step: StepRecord) -> str:
        def log(text: str) -> str:
            return fenced(without_colours(overwritten(text)).rstrip("\n"), "text") if text else ""

        calls = "\n".join(f"{call.name}({call.arguments})" for call in step.calls.values())
        blocks = [
            self.heading(step),
            fenced(step.code) if step.code and not step.only_answers else "",
            log(calls),
        ]
        blocks += [log(output) if isinstance(output, str) else self.part(output) for output in step.outputs]
        if failure := step.ended and step.ended.failure:
            blocks.append(log(f"{failure.traceback.rstrip()}\n{failure.kind}: {failure.message}".strip()))
        return _joined(*blocks, self.notice(step))

    def notice(self, step: StepRecord) -> str:
        return f"*{escaped(step.ended.notice)}*" if step.ended and step.ended.notice else ""
