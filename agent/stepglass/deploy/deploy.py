"""`stepglass deploy`: gathers what goes to a Space, checks it, and sends or lists it."""

import argparse
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from huggingface_hub import SpaceHardware
from huggingface_hub.utils import disable_progress_bars, validate_repo_id

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings, named
from stepglass.deploy import environment, leaks
from stepglass.deploy.advice import advice, agent_advice
from stepglass.deploy.folder import OWN_AGENT, OWN_TOOLS, Folder
from stepglass.deploy.hub import MANIFEST, HubSpace, explained, manifest
from stepglass.deploy.imports import missing_packages
from stepglass.loop.custom.loading import load_agent
from stepglass.teams.custom import team_of
from stepglass.teams.file import load_team, suggest
from stepglass.teams.team import Team
from stepglass_tools.base.errors import ToolError
from stepglass_tools.catalog import catalog
from stepglass_tools.remote.hub import space_id

HARDWARE = {"zerogpu": SpaceHardware.ZERO_A10G} | {kind.value: kind for kind in SpaceHardware}


def deploy(settings: Settings, asked: argparse.Namespace) -> None:
    id, hardware = _space(asked.space), _hardware(asked.hardware)
    try:
        folder = Folder(settings, asked.include, asked.requirement)
    except OSError as error:
        raise Refused(f"{error.filename} cannot be read: {error.strerror}.") from None
    _list("Left out", (f"{path} ({why})" for path, why in folder.left_out.items()))
    team = _rehearse(settings, folder)
    files = folder.files | {MANIFEST: manifest(folder.files)}
    variables = environment.variables_of(settings, team) | folder.variables
    variables |= environment.given_variables(asked.variable)
    secrets = environment.asked_secrets(asked.secret, variables)
    variables = {name: value for name, value in variables.items() if name not in secrets}
    keys = leaks.known_keys(secrets)
    leaks.check_variables(variables, keys)
    leaks.check_team(team)
    leaks.check_files(files, keys)

    if asked.dry_run:
        _list("Files", sorted(files))
        there = variables | secrets
        kind = f"{'private ' if asked.private else ''}Space {id}{f' on {hardware.value}' if hardware else ''}"
        outcome = f"Nothing was sent. Without --dry-run, this goes to the {kind}."
    else:
        space = HubSpace(id)
        with explained(id, hardware, secrets.values()), disable_progress_bars():
            created = space.prepare(asked.private, hardware)
            hidden = space.set_secrets(secrets)
            stale_files = space.set_files(files)
            _list("Secrets there already, so not changed", sorted(hidden & variables.keys()))
            variables = {name: value for name, value in variables.items() if name not in hidden}
            shown, stale_variables = space.set_variables(variables)
        _list("Removed", stale_files + stale_variables)
        there = shown | dict.fromkeys(hidden, "") | secrets
        outcome = f"{'Created' if created else 'Updated'} {space.url} with {len(files)} files."
    _list("Variables", (f"{name}={value}" for name, value in variables.items()))
    _list("Secrets", secrets)
    on_agent = agent_advice(files, there, folder.left_out)
    for warning in (*advice(settings, team, there), *on_agent, *missing_packages(files)):
        print(f"Warning: {warning}", file=sys.stderr)
    print(outcome)


def _rehearse(settings: Settings, folder: Folder) -> Team:
    """Loads the team with a copy of just what goes, so that it fails here and not after the Space's build."""
    with tempfile.TemporaryDirectory() as stage:
        own = Path(stage, OWN_TOOLS)
        own.mkdir()
        for name, content in folder.files.items():
            if (path := Path(stage, name)).is_relative_to(own) or name.startswith(f"{OWN_AGENT}/"):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        try:
            tools = catalog(Path(stage, folder.variables.get("STEPGLASS_TOOLS", OWN_TOOLS)))
        except ToolError as error:
            raise Refused(str(error).replace(str(own), str(settings.tools))) from None
        if settings.agent:
            try:
                return team_of(load_agent(f"{stage}/{folder.variables['STEPGLASS_AGENT']}"))
            except Refused as error:
                raise Refused(
                    f"{error}\nIt ran with only the files that go. --include sends another."
                ) from None
    spaces = named(settings.spaces, "STEPGLASS_SPACES")
    if taken := spaces.keys() & tools.keys():
        raise Refused(f"STEPGLASS_SPACES: the name {min(taken)} is taken by a tool. Choose another.")
    return load_team(settings.team, [*tools, *spaces])


def _space(given: str) -> str:
    id = space_id(given) or ""
    try:
        validate_repo_id(id)
    except ValueError:
        raise Refused(f"{given!r} is not a Space's name. Write OWNER/NAME, such as ada/my-agent.") from None
    return id


def _hardware(given: str | None) -> SpaceHardware | None:
    if given and given.lower() not in HARDWARE:
        raise Refused(f"There is no hardware {given!r}. {suggest(given, HARDWARE)}")
    return HARDWARE[given.lower()] if given else None


def _list(heading: str, items: Iterable[str]) -> None:
    if lines := list(items):
        print(f"{heading}:", *lines, sep="\n  ")
