"""The command line. Each command imports what it needs, so that --help is instant."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from stepglass.cli.deploy_options import add_deploy
from stepglass.cli.evaluation_options import add_commands
from stepglass.cli.shared import SETTING_FLAGS, app_from
from stepglass.core.errors import Refused


def parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    group = shared.add_argument_group("settings (also STEPGLASS_<NAME>, in the environment or .env)")
    for flag, text in SETTING_FLAGS.items():
        group.add_argument(f"--{flag}", help=text)
    group.add_argument(
        "--folder", action="append", dest="folders", metavar="PATH", help="let code read it; may be repeated"
    )
    top = argparse.ArgumentParser(prog="stepglass", description="A code agent that you can watch.")
    commands = top.add_subparsers(title="commands", required=True, metavar="COMMAND")

    serve = commands.add_parser("serve", parents=[shared], help="serve the page and the API")
    serve.add_argument(
        "--port", type=int, help="default: GRADIO_SERVER_PORT, or the first free one from 7860"
    )
    serve.add_argument("--share", action="store_true", default=None, help="make a public link")
    serve.set_defaults(command=_serve)

    run = commands.add_parser("run", parents=[shared], help="do one task in the terminal")
    run.add_argument("task")
    run.add_argument(
        "--file", type=Path, action="append", default=[], help="attach a file or folder; may be repeated"
    )
    run.add_argument("--json", action="store_true", help="print an event a line")
    run.set_defaults(command=_run)

    add_deploy(commands, shared)

    add_commands(commands, shared)

    doctor = commands.add_parser(
        "doctor", parents=[shared], help="say what works here, and how to mend the rest"
    )
    doctor.add_argument("--web", action="store_true", help="also call each web tool once")
    doctor.set_defaults(command=_doctor)
    return top


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parser().parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace", line_buffering=True)
    try:
        sys.exit(arguments.command(arguments))
    except Refused as refusal:
        sys.exit(str(refusal))
    except KeyboardInterrupt:
        sys.exit(130)


def _serve(arguments: argparse.Namespace) -> int:
    app = app_from(arguments)
    from stepglass.web.server import serve

    serve(app, arguments.port)
    return 0


def _run(arguments: argparse.Namespace) -> int:
    for path in arguments.file:
        if not path.exists():
            raise Refused(f"There is no file {path}.")
    files = [path.absolute() for path in arguments.file]  # a user's agent has its own working directory
    app = app_from(arguments)
    from stepglass.cli.run import run_task

    return run_task(app, arguments.task, files, arguments.json)


def _doctor(arguments: argparse.Namespace) -> int:
    app = app_from(arguments)
    from stepglass.cli.doctor import examine

    return examine(app, arguments.web)
