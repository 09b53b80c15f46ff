"""Opens a moment of a conversation as a new one: its log, checkpoints and files as they stood then."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress

from stepglass.core import events as ev
from stepglass.core import projections
from stepglass.core.blobs import Damaged, share
from stepglass.core.files import Files
from stepglass.core.steering import as_message, taken_back
from stepglass.core.transcript import Transcript
from stepglass.sandbox.checkpoints import Checkpoints
from stepglass.sandbox.folder_snapshots import read_listing, write_out
from stepglass_tools.base.errors import ToolError


def log_before(log: Sequence[ev.Event], step: ev.StepStarted, source: Files, target: Files) -> list[ev.Event]:
    """Fills `target` as the conversation stood just before that step, and gives the log that goes with it."""
    cut = step.seq - 1
    if step.kind == "cell":  # which is a run of its own
        cut = next(event.seq for event in reversed(log[:cut]) if isinstance(event, ev.RunStart)) - 1
    mark = ev.Branched(number=step.number, is_cell=step.kind == "cell")
    return log_until(log, cut, source, target, [mark])


def log_asking_again(
    log: Sequence[ev.Event], message: ev.Message, source: Files, target: Files
) -> list[ev.Event]:
    """The same for the moment after a message, with this version of it."""
    changed = [*log[: message.seq - 1], message, *log[message.seq :]]
    return log_until(changed, message.seq, source, target, [ev.Branched(number=0, is_cell=False)])


def with_steering(log: Sequence[ev.Event], message: ev.Message) -> ev.Message:
    """With what the user added while it was being answered."""
    steered: list[ev.Steered] = []
    for event in log[message.seq :]:
        steered = [one for one in steered if one.seq not in taken_back(event)]
        if event.type == "message":
            break
        if event.type == "steered":
            steered.append(event)
    whole = as_message(message, *steered)
    return message.model_copy(update={"text": whole.text, "files": whole.files})


def log_until(
    log: Sequence[ev.Event], cut: int, source: Files, target: Files, marks: Sequence[ev.Event] = ()
) -> list[ev.Event]:
    """The same for the moment after that seq."""
    before = list(log[:cut])
    more: list[ev.Event] = [e for e in log[cut:] if isinstance(e, ev.Checkpointed) and e.step <= cut]
    notes = copy_moment([*before, *more], source, target)
    if projections.is_running(before):
        more.append(ev.Ended(reason="done"))
    more += [*marks, *(ev.Notice(text=note) for note in notes)]
    return before + [
        e.model_copy(update={"seq": seq, "time": time.time()}) for seq, e in enumerate(more, cut + 1)
    ]


def copy_moment(log: Sequence[ev.Event], source: Files, target: Files) -> list[str]:
    """Gives `target` the checkpoints and files at the end of that log, and says where they are not exact."""
    target.create()
    for item in projections.media_of(log):
        with suppress(FileNotFoundError):
            share(source.media.root / item.stored, target.media.root / item.stored)
    steps = projections.saved_steps(log)
    Checkpoints(source.states).share_with(target.states, steps[-1].key if steps else 0)
    checkpoint, step = Checkpoints(target.states).newest(steps) or (None, None)
    notes, missing = [], []
    if steps:
        try:
            listing = read_listing(target.blobs, (checkpoint and checkpoint.files) or "")
        except Damaged:
            shutil.copytree(source.work.root, target.work.root, symlinks=True, dirs_exist_ok=True)
            return ["This moment's files are no longer saved. These are as the original left them."]
        missing = write_out(listing, target.blobs, target.work.root)
    if step and step is not steps[-1]:
        notes.append(
            f"The checkpoint of {steps[-1].title} is no longer saved. Files are those after {step.title}."
        )
    since = log[step.key if step else 0 :]
    for file in (
        file for event in since if isinstance(event, ev.Message | ev.Steered) for file in event.files
    ):
        try:
            target.put_back(file)
        except ToolError:
            missing.append(file.name)
    if missing:
        notes.append(
            f"These files could not be restored: {', '.join(missing[:30])}{'…' if missing[30:] else '.'}"
        )
    later = (one for key, one in Transcript(log).steps.items() if key > (step.key if step else 0))
    if any(one.code and not one.ended for one in later):
        notes.append("A step was cut off before this one. Any files that it wrote are not here.")
    return notes
