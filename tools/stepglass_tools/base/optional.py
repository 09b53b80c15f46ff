"""Packages that have no build for some Macs, where Stepglass is installed without them."""

from importlib.util import find_spec

NO_BUILD_FOR = {"torch": "Intel Macs or macOS 13 and older", "av": "Apple silicon with macOS 13 and older"}


def missing(package: str) -> str:
    """How to go on after "X needs", or empty if the package is there."""
    if find_spec(package):
        return ""
    return f"{package}, which is not installed: it has no build for {NO_BUILD_FOR[package]}."
