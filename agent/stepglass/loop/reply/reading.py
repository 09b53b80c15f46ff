"""Reads a model's reply as it was meant: what it thought, and which code it wants run."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from stepglass.core.events import Problem
from stepglass.loop.reply.blocks import OBSERVATION, Block, Parts
from stepglass.loop.reply.calls import as_code, from_json, written_calls
from stepglass.loop.reply.intent import reading_of_code
from stepglass.loop.reply.program import as_program, meant_to_run, rests_on_invention
from stepglass.loop.reply.python import is_action, names_in, parse
from stepglass.models.contract import Completion, ToolCall

FIRST_CODE_LINE = re.compile(
    r"^(?:import \w|from [\w.]++ import |(?:def|class|for|while|with|if) .*:$|try:|@\w|[\w.]++\("
    r"|[\w.]++(?:, ?\w++)*+ ?=)",
    re.M,
)
THOUGHT_LABEL = re.compile(r"\A\**Thoughts?\**:\**")
CODE_LABEL = re.compile(r"(?:^|(?<=[.!?] ))\**(?:Code|Action)\**:\**\Z", re.M)
RUNAWAY = 10  # invented results; a model that writes so many goes on until the token limit
HEADING = re.compile(OBSERVATION)


@dataclass(frozen=True)
class ParsedReply:
    thought: str = ""  # the prose before the code; all of it where there is no code
    code: str | None = None
    reasoning: str = ""
    problem: Problem | None = None  # None where there is code


def read_reply(completion: Completion, tools: Collection[str], may_explain: bool = False) -> ParsedReply:
    """With `may_explain` the reply may be for the user to read, and its code an example."""
    parts = Parts(completion.text, tools, reasoning_apart=bool(completion.reasoning))
    reasoning = "\n\n".join(filter(None, map(str.strip, [completion.reasoning, *parts.reasoning])))
    prose = "".join(parts.prose).strip()
    thought, code, problem = _action(parts, prose, completion.tool_calls, tools)
    if code and may_explain and (doubt := _not_a_step(parts, code, tools)):
        code, problem = "", doubt
    if code and rests_on_invention(code, parts.imagined):
        code, problem = "", "ambiguous"
    if completion.cut_off or (parts.still_thinking and not code):
        code, problem = "", "cut_off"
    if not code:
        return ParsedReply(
            _unlabelled(prose), None, reasoning, problem if prose or problem != "prose" else "empty"
        )
    return ParsedReply(CODE_LABEL.sub("", _unlabelled(thought)).rstrip(), code, reasoning)


def invented_observation(reasoning_apart: bool) -> Callable[[str], bool]:
    """A watcher for one stream: fed each piece, it says when the model has begun to make up a result.

    Unless the reasoning comes apart, a chat template may have opened a think block, of which only the end
    will show. All before that end is a draft, so the reply is heard out, unless it runs away.
    """
    pieces: list[str] = []
    tail, length, read, due = "", 0, 0, False

    def watch(piece: str) -> bool:
        nonlocal tail, length, read, due
        pieces.append(piece)
        length += len(piece)
        recent = tail + piece
        if "bservation" in recent:
            due |= any(found.end() > len(tail) for found in HEADING.finditer(recent))
        tail = recent[-30:]
        # The allowance keeps the work linear for a reply that is full of the word.
        if not due or read > 8 * length + 20_000:
            return False
        read, due = read + length, False
        parts = Parts("".join(pieces), finished=False, reasoning_apart=reasoning_apart)
        return parts.invented >= (1 if parts.past_reasoning else RUNAWAY)

    return watch


def _unlabelled(prose: str) -> str:
    return THOUGHT_LABEL.sub("", prose.strip()).strip()


def _action(
    parts: Parts, prose: str, native: Sequence[ToolCall], tools: Collection[str]
) -> tuple[str, str, Problem]:
    """The thought, the code, and what the matter is if the code is empty. The clearest form wins."""

    def before(block: Block) -> str:
        return "".join(parts.prose[: block.after])

    marked = [block for block in parts.blocks if block.kind == "python"]
    if blocks := [block for block in marked if block.body]:
        return before(blocks[0]), *as_program(blocks, parts.prose, tools)
    if native:
        return prose, *_called(native, tools)
    if blocks := [block for block in parts.blocks if block.kind == "call"]:
        if is_action(blocks[0].body.strip(), tools):
            return before(blocks[0]), blocks[0].body.strip(), "empty"
        calls = [call for block in blocks for call in written_calls(block.body)]
        whole = blocks[-1].closed or from_json(blocks[-1].body)
        return (before(blocks[0]), *_called(calls, tools)) if whole else ("", "", "cut_off")
    for kind in ("", "inline"):
        if blocks := [block for block in parts.blocks if block.kind == kind and meant_to_run(block, tools)]:
            return before(blocks[0]), *as_program(blocks, parts.prose, tools)
    data = next((block for block in parts.blocks if block.kind in ("json", "tool_call", "")), None)
    thought, code = _in_json(data.body if data else prose, tools)
    if code:
        return thought or (before(data) if data else ""), code, "empty"
    start = FIRST_CODE_LINE.search(prose)
    if start and not parts.blocks and is_action(prose[start.start() :], tools):
        return prose[: start.start()], prose[start.start() :], "empty"
    return "", "", "empty" if marked else "prose"


def _not_a_step(parts: Parts, code: str, tools: Collection[str]) -> Problem | None:
    blocks = [block for block in parts.blocks if block.body and block.body in code]
    if not blocks or parts.has_result or "final_answer(" in code:
        return None
    written = {block.after for block in parts.blocks}
    prose = ["" if at in written else piece for at, piece in enumerate(parts.prose)]
    kind = reading_of_code("".join(prose[: blocks[0].after]), "".join(prose[blocks[-1].after :]))
    if kind == "step":
        return None
    # Code that prints or calls a tool may as well be a wordy model's next step.
    acts = (tree := parse(code)) and names_in(tree) & {"print", *tools}
    return "prose" if kind == "example" and not acts else "ambiguous"


def _called(calls: Sequence[ToolCall], tools: Collection[str]) -> tuple[str, Problem]:
    codes = [as_code(call, tools) for call in calls]
    if None in codes:
        return "", "unknown_tool"
    return "\n".join(filter(None, codes)) if all(codes) else "", "empty"


def _in_json(text: str, tools: Collection[str]) -> tuple[str, str]:
    value = from_json(text)
    if isinstance(value, dict) and isinstance(code := value.get("code"), str):
        planned = "thought" in value and parse(code)
        if planned or is_action(code, tools):
            return str(value.get("thought", "")), code.strip()
    return "", _called(written_calls(text), tools)[0]
