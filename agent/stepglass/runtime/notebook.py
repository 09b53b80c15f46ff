"""What an exported notebook imports: the agent's tools, final_answer and parallel, inside Jupyter."""

import ast
import atexit
import os
import shlex
import shutil
from base64 import b64decode
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from stepglass.core.options import Options
from stepglass.core.settings import load_settings
from stepglass.loop.calls import ToolDispatcher
from stepglass.runtime.app import LOCAL, App
from stepglass.runtime.local import LocalConversation
from stepglass.sandbox.packages.resolving import requirement
from stepglass.sandbox.show import shown
from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError

NOTEBOOK_FOLDER = Path.cwd()


class CellAnswered(BaseException):
    pass


class EndAtAnswer(ast.NodeTransformer):
    """Lets final_answer end its cell without an error, as it ended its step."""

    def visit_Module(self, cell: ast.Module) -> ast.Module:
        called = [node.func for node in ast.walk(cell) if isinstance(node, ast.Call)]
        enders = [
            f for f in called if isinstance(f, ast.Name) and f.id in ("final_answer", "transfer_to_agent")
        ]
        for function in enders:
            function.id = "_end_cell"  # code may have assigned to the name
        if not enders:
            return cell
        wrapped = ast.parse("try:\n    pass\nexcept _Answered:\n    pass")
        wrapped.body[0].body = cell.body  # type: ignore[attr-defined]
        return ast.fix_missing_locations(wrapped)


def start(agents: list[str], options: dict[str, Any]) -> None:
    """Moves into a new working folder, and defines what those agents could call."""
    from IPython.core.getipython import get_ipython
    from IPython.display import display

    os.chdir(NOTEBOOK_FOLDER)
    app = App(load_settings())
    atexit.register(app.close)
    chosen = _usable(Options.model_validate(options), app)
    conversation = app.create(LOCAL, chosen)
    assert isinstance(conversation, LocalConversation)
    os.chdir(conversation.files.work.root)
    print(f"Working folder: {Path.cwd()}")

    def end_cell(answer: Any = None, **named: Any) -> None:
        value = next(iter(named.values()), answer)
        parts = list(value.values()) if isinstance(value, dict) else value
        has_parts = isinstance(parts, list | tuple) and any(map(shown, parts))
        display(*parts if has_parts else [value])
        raise CellAnswered

    def parallel(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        with ThreadPoolExecutor(app.settings.parallel) as pool:
            return list(pool.map(function, items))

    def tool(calls: ToolDispatcher, name: str) -> Callable[..., Any]:
        return lambda *args, **kwargs: calls(name, args, kwargs, str(Path.cwd()))

    def install(*packages: str) -> None:
        """Into the notebook's own Python, as Jupyter does."""
        wanted = map(requirement, packages)
        if absent := [one for one in wanted if not any(metadata.distributions(name=one.name))]:
            shell.run_line_magic("pip", shlex.join(["install", "--only-binary=:all:", *map(str, absent)]))

    shell: Any = get_ipython()
    for agent in agents:
        # The team may have been changed in mid-conversation.
        teams = (
            name
            for name in (chosen.team, *app.registry.team_names)
            if agent in app.registry.team(name).agents
        )
        conversation.options = chosen.model_copy(update={"team": next(teams, chosen.team)})
        runner = conversation.runner()
        if agent not in runner.team.agents:
            print(f"No team here has the agent {agent}, so its own tools are missing. Set STEPGLASS_TEAM.")
        calls = runner.calls_of(agent if agent in runner.team.agents else runner.team.root)
        shell.push({name: tool(calls, name) for name in calls.tools})
        Document.tables_of = tool(calls, "_tables_of")
    shell.push({"final_answer": end_cell, "_end_cell": end_cell, "_Answered": CellAnswered})
    shell.push({"parallel": parallel, "install": install, "ToolError": ToolError})
    shell.ast_transformers.append(EndAtAnswer())


def _usable(options: Options, app: App) -> Options:
    """A visitor's own key, or the server's team file, does not travel with the notebook."""
    if options.model and options.model not in app.model_policy.listed:
        print(
            f"{options.model} is not set up here, so tools that ask a model use {app.model_policy.default}."
        )
        options = options.model_copy(update={"model": ""})
    return options if options.team in app.registry.team_names else options.model_copy(update={"team": ""})


def attach(name: str, base64: str | None = None, folder: bool = False) -> None:
    if base64 is None:
        (shutil.copytree if folder else shutil.copyfile)(NOTEBOOK_FOLDER / name, name)
    elif folder:
        ZipFile(BytesIO(b64decode(base64))).extractall(name)
    else:
        Path(name).write_bytes(b64decode(base64))
