"""The files at the top of a Space: a checkout's own, or else from the installed package's metadata."""

import re
from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

import stepglass
import stepglass_tools
from stepglass.core.errors import Refused
from stepglass_tools.catalog import SOURCE_ROOT

PACKAGES = {
    "agent/stepglass": Path(stepglass.__path__[0]),
    "tools/stepglass_tools": Path(stepglass_tools.__path__[0]),
}
# None for an installed copy.
CHECKOUT = PACKAGES["agent/stepglass"].parents[1] if SOURCE_ROOT.name == "tools" else None
ENTRY = """import sys
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parent / root) for root in ("agent", "tools")]

if __name__ == "__main__":
    from stepglass.cli.main import main

    main(["serve"])
"""


def top_files() -> dict[str, bytes]:
    if CHECKOUT:
        names = ("app.py", "agent/__main__.py", "README.md", "requirements.txt", "LICENSE")
        return {name: (CHECKOUT / name).read_bytes() for name in names}
    installed = distribution("stepglass")
    # The package's own dependencies are ranges. Its extra `pinned` is requirements.txt.
    pins = [pin for pin in map(_as_pin, installed.requires or ()) if pin]
    texts = {
        "app.py": ENTRY,
        "README.md": str(installed.metadata.json["description"]),
        "requirements.txt": "".join(f"{pin}\n" for pin in pins),
        "LICENSE": installed.read_text("licenses/LICENSE") or "",
    }
    return {name: text.encode() for name, text in texts.items()}


def _as_pin(line: str) -> str | None:
    pin, found = re.subn(r'(;| and) extra == "pinned"$', "", line)
    return pin if found else None


def requirement_lines(content: bytes) -> list[str]:
    from charset_normalizer import from_bytes  # PowerShell's `pip freeze >` writes UTF-16

    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in str(from_bytes(content).best()).splitlines())
    return [line for line in lines if line]


def with_requirements(ours: bytes, theirs: Iterable[str]) -> bytes:
    """Refuses now what would fail in the Space's build, minutes later."""
    pins = {
        canonicalize_name(pinned.name): pin.version
        for pinned in map(Requirement, requirement_lines(ours))
        for pin in pinned.specifier
        if pin.operator == "=="
    }
    added = []
    for line in dict.fromkeys(theirs):
        try:
            wanted = Requirement(line)
        except InvalidRequirement:
            raise Refused(
                f"The requirement that starts with {line.split('//')[0][:40]!r} must be written as "
                "name, name==version or name @ URL."
            ) from None
        if wanted.url and "file:" in wanted.url:
            raise Refused(f"The requirement {wanted.name} is a file of this machine, which a Space lacks.")
        pin = pins.get(canonicalize_name(wanted.name))
        if pin and (wanted.url or pin not in wanted.specifier):
            raise Refused(f"Your tools ask for another {wanted.name} than Stepglass's {pin}. Allow that one.")
        added.append(line)
    return "\n".join([ours.decode().rstrip(), "# For your tools", *added, ""]).encode() if added else ours
