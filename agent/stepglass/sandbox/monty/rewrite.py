"""Gives a step's code the manners that Monty has no hook for. Every line keeps its number."""

import ast
import itertools
from collections.abc import Iterator

Edit = tuple[int, int, bytes]  # where, how many bytes go, what comes
TAKE_EVERYTHING = {"sum", "min", "max", "sorted", "list", "tuple", "set", "dict", "join", "Counter"}


class SourceCode:
    def __init__(self, code: str) -> None:
        self.data = code.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace")
        self.tree = ast.parse(self.data.decode())
        self._starts = [0, 0, *itertools.accumulate(map(len, self.data.splitlines(keepends=True)))]

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        end = self._starts[node.end_lineno or 0] + (node.end_col_offset or 0)
        return self._starts[node.lineno] + node.col_offset, end

    def wrap(self, node: ast.expr | ast.stmt, function: bytes) -> list[Edit]:
        start, end = self.span(node)
        return [(start, 0, function + b"(("), (end, 0, b"))")]

    def edited(self, edits: list[Edit]) -> str:
        parts, position = [], 0
        for start, removed, text in sorted(edits, key=lambda edit: edit[:2]):
            parts += [self.data[position:start], text]
            position = start + removed
        return b"".join([*parts, self.data[position:]]).decode()


def rewritten(code: str) -> str:
    source = SourceCode(code)
    while edits := [_made_lazy(source, node) for node in _generators(source.tree)]:
        source = SourceCode(source.edited(edits))
    if source.tree.body and isinstance(source.tree.body[-1], ast.Expr):
        edits += source.wrap(source.tree.body[-1], b"_last")
    for node in ast.walk(source.tree):
        # The text is compared, as Python 3.11 may misplace what is inside an f-string.
        if isinstance(node, ast.Attribute) and node.attr in ("tables", "grids"):
            if source.data.endswith(node.attr.encode(), *source.span(node)):
                edits += source.wrap(node.value, f"_with_{node.attr}".encode())  # they are read on first use
        elif isinstance(node, ast.Call) and source.data[slice(*source.span(node.func))] == b"final_answer":
            edits.append((source.span(node.func)[0], len(b"final_answer"), b"_answer"))
    return source.edited(edits)


def _generators(parent: ast.AST) -> Iterator[ast.GeneratorExp]:
    """The outermost generator expressions that may be left half read. Monty would make each a list."""
    function = getattr(parent, "func", None)
    is_drained = getattr(function, "id", getattr(function, "attr", None)) in TAKE_EVERYTHING
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.GeneratorExp) and not is_drained:
            # A lambda would hide what := assigns, and cannot await.
            if not any(isinstance(part, ast.NamedExpr | ast.Await) for part in ast.walk(node)):
                yield node
        elif not isinstance(node, ast.JoinedStr):
            yield from _generators(node)


def _made_lazy(source: SourceCode, node: ast.GeneratorExp) -> Edit:
    start, end = source.span(node)
    first, *others = node.generators
    one_item = ast.comprehension(first.target, ast.List([ast.Name("_item")]), first.ifs, 0)
    step = ast.unparse(ast.ListComp(node.elt, [one_item, *others]))
    breaks = "\n" * source.data.count(b"\n", start, end)
    return start, end - start, f"(_lazy(lambda _item: {step}, {ast.unparse(first.iter)}){breaks})".encode()
