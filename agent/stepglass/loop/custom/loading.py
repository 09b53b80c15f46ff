"""`--agent FILE:NAME`: runs the user's file up to where it would start a page of its own."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import smolagents

from stepglass.core.errors import Refused
from stepglass.loop.checks import failure_of
from stepglass.loop.custom.blueprint import Blueprint
from stepglass_tools.base.modules import forget, imports_in

MODULE = "stepglass_agent"
is_loading: ContextVar[bool] = ContextVar("is_loading", default=False)


class Launched(BaseException):
    """Ends the file at its launch(), which would never have returned."""

    def __init__(self, ui: Any) -> None:
        self.ui = ui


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
    module = sys.modules[MODULE] = ModuleType(MODULE)
    module.__file__, ui = str(path), None
    try:
        with _as_a_script(path):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Launched as launched:
        ui = launched.ui
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        raise failure_of(f"{path.name}, line {lines[-1]}," if lines else path.name, error) from error
    agent = None if name else getattr(ui, "agent", None)
    if (agent := agent or vars(module).get(name or "agent")) is None:
        found = [key for key, value in vars(module).items() if isinstance(value, smolagents.MultiStepAgent)]
        advice = f"Its agents are: {', '.join(found)}." if found else "Make it outside the __main__ guard."
        raise Refused(f"{path.name} has no {name or 'agent'}. {advice}")
    with chdir(path.parent):  # a function that makes the agent may read files too
        return Blueprint(agent, getattr(ui, "reset_agent_memory", False))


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
        stack.callback(is_loading.reset, is_loading.set(True))
        _replace(stack, sys, "argv", [str(path)])
        _replace(stack, smolagents.GradioUI, "launch", _launch)
        beside = (name for file in folder.glob("*.py") for name in imports_in(file.read_bytes()))
        if "gradio" in sys.modules or any(name.partition(".")[0] == "gradio" for name in beside):
            import gradio  # only then, since it takes seconds

            _replace(stack, gradio.Blocks, "launch", _launch)
        _replace(stack, smolagents.GradioUI, "create_app", _unbuilt)
        yield


def _replace(stack: ExitStack, owner: Any, name: str, value: Any) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _launch(ui: Any, *args: Any, **kwargs: Any) -> NoReturn:
    raise Launched(ui)


def _unbuilt(ui: Any) -> Any:
    ui.queue = lambda *args, **kwargs: ui
    return ui
