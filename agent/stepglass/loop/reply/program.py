"""Which of a reply's blocks make its program. Where only the prose could say, none does."""

from collections.abc import Collection, Sequence

from stepglass.core.events import Problem
from stepglass.loop.reply.blocks import Block
from stepglass.loop.reply.calls import from_json
from stepglass.loop.reply.python import (
    answers,
    is_action,
    is_written_out,
    names_in,
    names_needed,
    names_set,
    only_prepares,
    parse,
)


def meant_to_run(block: Block, tools: Collection[str]) -> bool:
    mistyped = "final_answer(" in block.body and not from_json(block.body)
    return mistyped or is_action(block.body, tools)


def as_program(blocks: list[Block], prose: Sequence[str], tools: Collection[str]) -> tuple[str, Problem]:
    """The blocks as one program, up to the answer, and what the matter is if that is empty."""
    if any(not block.closed and not parse(block.body) for block in blocks):
        return "", "cut_off"
    bodies: dict[str, None] = {}
    names: set[str] = set()
    for at, block in enumerate(blocks):
        tree = parse(block.body)
        if tree and answers(tree):
            answer = _meant_answer(block.body, blocks[at + 1 :], tools)
            if answer is None:
                return "", "ambiguous"
            # An answer that uses nothing of the code before it is a guess at what that code will print.
            if "print" not in names or names & names_needed(answer):
                bodies[answer] = None
            break
        bodies[block.body] = None
        names |= names_in(tree) if tree else set()
    written = {block.after for block in blocks}
    remarks = any(prose[at].strip() for at in range(blocks[0].after, block.after) if at not in written)
    if remarks and len(bodies) > 1 and not _builds_up(list(bodies), tools):
        return "", "ambiguous"
    return "\n\n".join(bodies), "empty"


def rests_on_invention(code: str, draft: Sequence[Block]) -> bool:
    """Whether the code answers as if a draft had run, whose result the model made up."""
    work = "\n".join(block.body for block in draft if block.kind == "python")
    if not work or "final_answer(" in work or "final_answer(" not in code:
        return False
    steps = (line for line in work.splitlines() if not line.lstrip().startswith(("print(", "#")))
    does_it_again = names_needed(work) <= names_needed(code) and all(line in code for line in steps)
    return is_written_out(code) or not does_it_again


def _builds_up(bodies: list[str], tools: Collection[str]) -> bool:
    """Prose between blocks may take one back or offer one, so each must be harmless or needed."""
    trees = [tree for body in bodies if (tree := parse(body))]
    if len(trees) < len(bodies):
        return False
    *earlier, last = trees
    for at, tree in enumerate(earlier):
        needed = {name for later in trees[at + 1 :] for name in names_in(later) - names_set(later)}
        if not only_prepares(tree, tools) or not (names_set(tree) & needed or not names_set(tree)):
            return False
    return answers(last) or only_prepares(last, tools)


def _meant_answer(first: str, later: list[Block], tools: Collection[str]) -> str | None:
    """Code after an answer may correct it, or be an example or an alternative: only the prose says which.

    So none is meant, unless the rest repeats the answer, or guesses at an answer that is computed.
    """
    rivals = {first, *(block.body for block in later if meant_to_run(block, tools))}
    computed = {body for body in rivals if not is_written_out(body)}
    meant, *more = computed or rivals
    return meant if not more and "final_answer(" in meant else None
