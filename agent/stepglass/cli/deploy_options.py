"""The arguments of `stepglass deploy`. Nothing heavy is imported here, so that --help is instant."""

import argparse
from pathlib import Path
from typing import Any

from stepglass.cli.shared import settings_from


def add_deploy(commands: Any, shared: argparse.ArgumentParser) -> None:
    deploy = commands.add_parser("deploy", parents=[shared], help="create or update a Hugging Face Space")
    deploy.add_argument("space", metavar="OWNER/NAME")
    deploy.add_argument("--dry-run", action="store_true", help="list what would go; needs no token")
    deploy.add_argument("--private", action="store_true", help="only you or your organisation can open it")
    deploy.add_argument("--hardware", help="zerogpu, cpu-basic, t4-small, …")
    repeated = deploy.add_argument_group("what else goes (each may be repeated)")
    for flag, metavar, kind, text in (
        ("--secret", "NAME", str, "a variable of the environment or .env, sent as a secret"),
        ("--variable", "NAME=VALUE", str, "a variable that anyone may read"),
        ("--requirement", "PACKAGE", str, "a package that your tools need, such as pint==0.24"),
        ("--include", "PATH", Path, "a file or folder among your tools that is not Python"),
    ):
        repeated.add_argument(flag, metavar=metavar, type=kind, action="append", default=[], help=text)
    deploy.set_defaults(command=_deploy)


def _deploy(arguments: argparse.Namespace) -> int:

    settings = settings_from(arguments)  # first: huggingface_hub reads the environment as it is imported
    from stepglass.deploy.deploy import deploy

    deploy(settings, arguments)
    return 0
