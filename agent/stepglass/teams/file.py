"""Reads a team file, and refuses a bad one with the place and a suggestion. Loading runs no code."""

import keyword
import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import yaml
from pydantic import ValidationError

from stepglass.core.errors import Refused
from stepglass.teams.team import EVERY_TOOL, PLACEHOLDER, Member, Team
from stepglass_tools.remote.mcp_server import McpServer

BUNDLED = {path.stem: path for path in sorted((Path(__file__).parent / "bundled").glob("*.yaml"))}
BUILT_IN = ("final_answer", "parallel", "transfer_to_agent")
MOST_BYTES = 1_000_000
YAML_MEND = "Indent with spaces, and put text in quotes if it holds a colon or begins with *, { or [."
MENDS = {
    "dict_type": "write `name:` with its keys indented below it, not a list or text.",
    "model_type": "write its keys indented below it, such as `instruction: …`.",
    "missing": "this key is missing.",
}

Place = tuple[str | int, ...]


def suggest(word: object, choices: Collection[str]) -> str:
    if close := get_close_matches(str(word).lower(), choices, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(choices)}." if choices else ""


def team_path(name: str) -> Path:
    path = BUNDLED.get(name.lower(), Path(name).expanduser())
    if not path.is_file():
        raise Refused(f"There is no bundled team or team file {name!r}. {suggest(name, BUNDLED)}")
    return path


def load_team(name: str, tools: Collection[str]) -> Team:
    """`name` is a bundled team or a path; `tools` are the names that it may list."""
    path = team_path(name)
    if path.stat().st_size > MOST_BYTES:
        raise Refused(f"{path.name} is over {MOST_BYTES:,} bytes, too large for a team file.")
    source = path.read_bytes()
    try:
        tree, data = yaml.compose(source, yaml.SafeLoader), yaml.safe_load(source)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise Refused(
            f"{path.name}{where}: not valid YAML: {getattr(error, 'problem', error)}. {YAML_MEND}"
        ) from None
    if not isinstance(tree, yaml.MappingNode):
        raise Refused(f"{path.name} must have the keys root and agents.")
    if repeated := next(_repeated_keys(tree), None):
        raise Refused(
            f"{path.name}, line {repeated.start_mark.line + 1}: {repeated.value} stands twice. Keep one."
        )
    if cut := re.search(rb"^ *(instruction|description): +[^\s\"'|>#][^#\n]* #\S", source, re.MULTILINE):
        line = source.count(b"\n", 0, cut.start()) + 1
        raise Refused(f"{path.name}, line {line}: YAML drops the text from the # on. Put it in quotes.")
    try:
        team = Team.model_validate(data)
        problem = next(_problems(team, tools), None)
    except ValidationError as error:
        problem = _first_of(error)
    if problem:
        place, text = problem
        raise Refused(f"{path.name}, line {_line(tree, place)} ({'.'.join(map(str, place))}): {text}".strip())
    return team


def _first_of(error: ValidationError) -> tuple[Place, str]:
    # A misspelt key also leaves the right one missing; the misspelling is the cause.
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    place = first["loc"]
    if first["type"] != "extra_forbidden":
        return place, MENDS.get(first["type"], f"{first['msg']}.")
    model = Team if len(place) == 1 else Member if place[0] == "agents" else McpServer
    return place, f"unknown key {place[-1]}. {suggest(place[-1], model.model_fields)}"


def _problems(team: Team, tools: Collection[str]) -> Iterator[tuple[Place, str]]:
    if team.root not in team.agents:
        yield ("root",), f"there is no agent {team.root}. {suggest(team.root, team.agents)}"
    known = [*tools, *BUILT_IN]
    for section, names in (
        ("spaces", team.spaces),
        ("mcp_servers", team.mcp_servers),
        ("agents", team.agents),
    ):
        for name in names:
            if not name.isidentifier() or keyword.iskeyword(name):
                yield (section, name), "code calls this by name, so use letters, digits and underscores."
            if name in known:
                yield (section, name), f"the name {name} is taken by a tool. Choose another."
            known.append(name)
    keys = [member.output_key for member in team.agents.values() if member.output_key]
    handed_to = {team.root, *(name for member in team.agents.values() for name in member.sub_agents)}
    for name, member in team.agents.items():
        for index, tool in enumerate(member.tools):
            if tool not in known and tool != EVERY_TOOL:
                yield (
                    ("agents", name, "tools", index),
                    f"unknown tool or agent {tool}. {suggest(tool, known)}",
                )
        for index, sub in enumerate(member.sub_agents):
            if sub not in team.agents:
                yield (
                    ("agents", name, "sub_agents", index),
                    f"unknown agent {sub}. {suggest(sub, team.agents)}",
                )
        if name in member.sub_agents:
            yield ("agents", name, "sub_agents"), "an agent cannot hand off to itself. Take it out."
        if member.sub_agents and name not in handed_to:
            yield (
                ("agents", name, "sub_agents"),
                "an agent that is only a tool cannot hand off. List them in tools.",
            )
        for key, optional in PLACEHOLDER.findall(member.instruction):
            if key not in keys and not optional:
                mend = suggest(key, keys) or f"Give an agent `output_key: {key}`, or write {{{key}?}}."
                yield ("agents", name, "instruction"), f"nothing sets {{{key}}}. {mend}"
    try:
        TopologicalSorter({name: member.tools for name, member in team.agents.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        yield ("agents", cycle[0], "tools"), f"{' → '.join(cycle)} is a cycle. Take one out of tools."


def _repeated_keys(node: yaml.Node, depth: int = 3) -> Iterator[yaml.Node]:
    """YAML lets the last of two equal keys win in silence."""
    if isinstance(node, yaml.MappingNode) and depth:
        seen = set()
        for key, value in node.value:
            if key.value in seen:
                yield key
            seen.add(key.value)
            yield from _repeated_keys(value, depth - 1)


def _line(node: yaml.Node, place: Place) -> int:
    found = node
    for part in place:
        if isinstance(node, yaml.MappingNode):
            found, node = next((pair for pair in node.value if pair[0].value == str(part)), (found, node))
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            found = node = node.value[part]
    return found.start_mark.line + 1
