"""`--agent FILE:NAME`: runs the user's file up to where it would start a page of its own."""

import ast
import atexit
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout
from contextvars import ContextVar, copy_context
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import smolagents

from stepglass.core.errors import Refused
from stepglass.loop.checks import failure_of
from stepglass.loop.custom.blueprint import Blueprint
from stepglass_tools.base.modules import forget, imports_in

MODULE = "stepglass_agent"
CLEAN_UP_SECONDS = 5
# While a file is being loaded, what its launch() does with the page that it would have started.
at_launch: ContextVar[Callable[[Any], NoReturn]] = ContextVar("at_launch")


class Launched(BaseException):
    """Ends the file at its launch(), which would never have returned."""


def split(setting: str) -> tuple[Path, str]:
    """The file, and the name in it if one is given."""
    file, _, name = setting.rpartition(":")
    if not file or not name.isidentifier():
        file, name = setting, ""
    path = Path(file).expanduser().absolute()
    if not path.is_file():
        raise Refused(f"There is no file {file}. Name your agent as FILE.py:NAME, such as app.py:agent.")
    return path, name


def load_agent(setting: str) -> Blueprint:
    path, name = split(setting)
    script = _Script(path, name)
    with _as_a_script(path):
        if script.stays_open:
            thread = threading.Thread(target=script.run, name="your agent's file", daemon=True)
            thread.start()
            atexit.register(thread.join, CLEAN_UP_SECONDS)
            atexit.register(script.may_end.set)  # the last one registered is called first
        else:
            copy_context().run(script.run)
        return script.loaded.result()


class _Script:
    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name, self._source = path, name, path.read_bytes()
        self._module = sys.modules[MODULE] = ModuleType(MODULE)
        self._module.__file__ = str(path)
        self.loaded: Future[Blueprint] = Future()
        # Leaving that block would close what the agent needs, such as an MCP client, so the file waits in it.
        self.stays_open, self.may_end = _launches_in_a_block(self._source), threading.Event()

    def run(self) -> None:
        at_launch.set(self._launch)
        try:
            exec(compile(self._source, self._path, "exec"), vars(self._module))
        except Launched:
            pass
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self._path)]
            place = f"{self._path.name}, line {lines[-1]}," if lines else self._path.name
            if not self.loaded.done():
                self.loaded.set_exception(failure_of(place, error))
        finally:
            self._take_agent(None)

    def _launch(self, ui: Any) -> NoReturn:
        self._take_agent(ui)
        if self.stays_open:
            self.may_end.wait()
        raise Launched

    def _take_agent(self, ui: Any) -> None:
        if self.loaded.done():
            return
        at_launch.set(_refuse_launch)
        try:
            self.loaded.set_result(Blueprint(self._agent(ui), getattr(ui, "reset_agent_memory", False)))
        except BaseException as error:  # for the thread that waits
            self.loaded.set_exception(error)

    def _agent(self, ui: Any) -> Any:
        names, name = vars(self._module), self._name
        agent = None if name else getattr(ui, "agent", None)
        if (agent := agent or names.get(name or "agent")) is None:
            found = [key for key, value in names.items() if isinstance(value, smolagents.MultiStepAgent)]
            advice = (
                f"Its agents are: {', '.join(found)}." if found else "Make it outside the __main__ guard."
            )
            raise Refused(f"{self._path.name} has no {name or 'agent'}. {advice}")
        return agent


def _launches_in_a_block(source: bytes) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return False
    blocks = (node for node in nodes if isinstance(node, ast.With) or getattr(node, "finalbody", None))
    return any(getattr(inner, "attr", None) == "launch" for block in blocks for inner in ast.walk(block))


def _refuse_launch(ui: Any) -> NoReturn:
    raise Refused("It must return the agent, and not launch it.")


@contextmanager
def _as_a_script(path: Path) -> Iterator[None]:
    folder = path.parent
    sys.path.insert(0, str(folder))
    for ours in ("agent", "tools"):  # a checkout of Stepglass has these names too
        if (folder / ours).is_dir() or (folder / f"{ours}.py").exists():
            forget(ours)
    with ExitStack() as stack:
        stack.enter_context(chdir(folder))
        stack.enter_context(redirect_stdout(sys.stderr))
        _replace(stack, sys, "argv", [str(path)])
        _replace(stack, smolagents.GradioUI, "launch", _launch)
        beside = (name for file in folder.glob("*.py") for name in imports_in(file.read_bytes()))
        if "gradio" in sys.modules or any(name.partition(".")[0] == "gradio" for name in beside):
            import gradio  # only then, since it takes seconds

            _replace(stack, gradio.Blocks, "launch", _launch)
            # Off a Space, a page with a sign-in button could not even be built without a Hub token.
            _replace(stack, gradio.routes, "attach_oauth", lambda app: None)
        _replace(stack, smolagents.GradioUI, "create_app", _unbuilt)
        yield


def _replace(stack: ExitStack, owner: Any, name: str, value: Any) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _launch(ui: Any, *args: Any, **kwargs: Any) -> NoReturn:
    at_launch.get()(ui)


def _unbuilt(ui: Any) -> Any:
    ui.queue = lambda *args, **kwargs: ui
    return ui
