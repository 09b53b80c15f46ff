"""Everything that is said to a model comes from the templates in prompts/."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, StrictUndefined, Template

from stepglass.core.events import Attachment
from stepglass.models.contract import ChatTurn
from stepglass.sandbox.libraries import importable
from stepglass_tools.base.function import Function

_JINJA = Environment(undefined=StrictUndefined, keep_trailing_newline=True)
_JINJA.filters["python"] = repr


@cache
def _template(source: str) -> Template:
    return _JINJA.from_string(source)


class Prompt:
    def __init__(self, *names: str) -> None:
        self._parts: dict[str, Any] = {}
        for name in names:
            self._parts |= yaml.safe_load((Path(__file__).parent / "prompts" / f"{name}.yaml").read_bytes())

    def say(self, part: str, **values: Any) -> str:
        return _template(self._parts[part]).render(values).strip()

    def prefill(self, table_file: Attachment | None, failures: int) -> str:
        """How the reply is begun for the model."""
        return _template(self._parts["prefill"]).render(file=table_file, failures=failures)

    def opening(
        self,
        instruction: str,
        tools: Collection[Function],
        note: str,
        folders: Mapping[str, str] | None = None,
    ) -> list[ChatTurn]:
        """The turns with which every request of an agent begins."""
        system = self.say(
            "system",
            instruction=instruction,
            tools=list(tools),
            note=note,
            libraries=importable(),
            folders=folders or {},
            today=date.today(),
        )
        turns = [ChatTurn("system", system)]
        for example in self._parts["examples"]:
            if example.get("needs") in (None, *(tool.name for tool in tools)):
                turns += [ChatTurn("user", example["task"]), ChatTurn("assistant", example["reply"])]
        return [replace(turn, is_fixed=True) for turn in turns]


@cache
def prompt_for(small: bool) -> Prompt:
    return Prompt("default", "small") if small else Prompt("default")
