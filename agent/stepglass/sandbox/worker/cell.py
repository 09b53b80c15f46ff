"""Runs one step's code as a notebook runs a cell."""

import ast
import inspect
import linecache
from types import CodeType
from typing import Any

from stepglass.sandbox.worker import magics
from stepglass.sandbox.worker.imports import Imports

PREFIX = "<step "
FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


def remember(filename: str, code: str) -> None:
    """Lets tracebacks and inspect.getsource find the code."""
    linecache.cache[filename] = (len(code), None, [f"{line}\n" for line in code.split("\n")], filename)


def _protect_ending(tree: ast.Module) -> None:
    """final_answer works whatever the code did to that name, and no `except` swallows the end of a step."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "final_answer":
            node.func = ast.copy_location(ast.Name("__final_answer__", ast.Load()), node.func)
        elif isinstance(node, ast.Try) and node.handlers:
            through = ast.ExceptHandler(ast.Name("__halt__", ast.Load()), None, [ast.Raise()])
            for part in ast.walk(through):
                ast.copy_location(part, node.handlers[0])
            node.handlers.insert(0, through)


def _evaluate(code: CodeType, namespace: dict[str, Any]) -> Any:
    result = eval(code, namespace)
    if code.co_flags & inspect.CO_COROUTINE:
        import asyncio

        return asyncio.run(result)
    return result


def execute(code: str, filename: str, namespace: dict[str, Any], imports: Imports) -> Any:
    """Gives the value of the last expression."""
    remember(filename, code)
    tree = magics.parse(code, filename)
    _protect_ending(tree)
    imports.note(tree)
    last = None
    if tree.body and isinstance(ending := tree.body[-1], ast.Expr):
        tree.body.pop()
        last = compile(ast.Expression(ending.value), filename, "eval", FLAGS)
    _evaluate(compile(tree, filename, "exec", FLAGS), namespace)
    return last and _evaluate(last, namespace)
