"""Tells code that is meant to be run from text that merely parses, such as "Paris (France)"."""

import ast
import warnings
from collections.abc import Collection

# A dubious escape in the model's code is the sandbox's to report, not the server's.
warnings.filterwarnings("ignore", module="<reply>")


def parse(code: str) -> ast.Module | None:
    try:
        return ast.parse(code, "<reply>")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def is_action(code: str, tools: Collection[str]) -> bool:
    """For code that is not marked as Python, and may as well be a sample of output or a formula."""
    tree = parse(code)
    if not tree:
        return False
    called = {_called(node) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    kinds = {type(line) for line in tree.body}
    if called & {"final_answer", "print", *tools}:
        return True
    sets_up = bool(kinds & {ast.Import, ast.ImportFrom, ast.FunctionDef}) and len(tree.body) > 1
    return sets_up or (ast.Assign in kinds and bool(called) and len(tree.body) > 1)


def answers(tree: ast.Module) -> bool:
    """Whether the code is sure to end the run."""
    return any(_called(getattr(line, "value", None)) == "final_answer" for line in tree.body)


def is_written_out(code: str) -> bool:
    """Whether the code only gives or prints literal values, and computes nothing."""
    if not (tree := parse(code)):
        return False
    computes = any(isinstance(node, ast.BinOp | ast.Attribute) for node in ast.walk(tree))
    return not computes and names_in(tree) <= {"final_answer", "print"}


def only_prepares(tree: ast.Module, tools: Collection[str]) -> bool:
    """Whether the code only imports, defines, prints and sets names afresh, so that more can undo it."""

    def prepares(line: ast.stmt) -> bool:
        if isinstance(line, ast.Assign):
            fresh = names_set(line).isdisjoint(names_in(line.value))
            return fresh and all(isinstance(target, ast.Name | ast.Tuple) for target in line.targets)
        if isinstance(line, ast.Expr):
            return _called(line.value) in ("print", "display") or not isinstance(line.value, ast.Call)
        return isinstance(line, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)

    return all(map(prepares, tree.body)) and names_in(tree).isdisjoint(tools)


def names_set(tree: ast.AST) -> set[str]:
    """The variables that the code assigns to."""
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def names_in(tree: ast.AST) -> set[str]:
    """The names that the code uses or defines."""
    return {name for node in ast.walk(tree) if (name := getattr(node, "id", getattr(node, "name", None)))}


def names_needed(code: str) -> set[str]:
    """The names through which the code can use what ran before it: not those that it sets to a literal."""
    if not (tree := parse(code)):
        return set()
    literals = [line for line in tree.body if isinstance(line, ast.Assign) and not names_in(line.value)]
    own = {target.id for line in literals for target in line.targets if isinstance(target, ast.Name)}
    return names_in(tree) - own - {"print", "final_answer"}


def _called(node: ast.AST | None) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""
