"""Chooses versions that fit each other and all that is installed, with resolvelib, which pip uses too."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version
from resolvelib import AbstractProvider, BaseReporter, ResolutionError, Resolver

from stepglass_tools.base.errors import ToolError

MOST_DOWNLOADS = 150
MOST_VERSIONS = 10  # of one package: a much older one may fit only because it states no bounds
MOST_ROUNDS = 2000
# Under these names an index has other packages than those that are meant.
MEANT = {"sklearn": "scikit-learn", "pil": "pillow", "docx": "python-docx", "pptx": "python-pptx"}

Key = tuple[str, frozenset[str]]  # a name and its extras
Download = Callable[[str], Path | None]


def requirement(text: object) -> Requirement:
    """With its name in the standard form, which pip cannot take for a file's."""
    with suppress(InvalidRequirement):
        wanted = Requirement(str(text))
        if not wanted.url and all(one.operator != "===" for one in wanted.specifier):
            name = canonicalize_name(wanted.name)
            wanted.name = MEANT.get(name, name)
            return wanted
    raise ToolError(f"Only a package's name, with or without a version, can be installed: not {text!r:.200}.")


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    requires: Sequence[str] = field(compare=False)
    wheel: Path | None = field(compare=False)  # None for one that is installed
    extras: frozenset[str] = frozenset()

    def fits(self, versions: SpecifierSet) -> bool:
        return versions.contains(self.version, prereleases=True)


def find(name: str, places: Sequence[str | Path], wheel: Path | None = None) -> Release | None:
    found = next(iter(metadata.distributions(name=name, path=[*map(str, places)])), None)
    return Release(name, found.version, found.requires or (), wheel) if found else None


def resolve(wanted: Sequence[Requirement], places: Sequence[str | Path], download: Download) -> list[Release]:
    """What has to be added to that which is installed in `places`."""
    provider = _Provider(places, download)
    try:
        chosen = Resolver(provider, BaseReporter()).resolve(wanted, MOST_ROUNDS).mapping.values()
    except ResolutionError:
        raise ToolError(provider.obstacle or "No versions of these packages fit each other.") from None
    return [release for release in chosen if release.wheel and not release.extras]


class _Provider(AbstractProvider[Requirement, Release, Key]):
    def __init__(self, places: Sequence[str | Path], download: Download) -> None:
        self._places, self._download = places, download
        self._installed: dict[str, Release | None] = {}
        self._asked: dict[str, list[tuple[SpecifierSet, Release | None]]] = defaultdict(list)
        self.obstacle = ""  # the first, which is that of the newest versions

    def identify(self, requirement_or_candidate: Requirement | Release) -> Key:
        return requirement_or_candidate.name, frozenset(requirement_or_candidate.extras)

    def get_preference(self, identifier: Key, *_: Any, **__: Any) -> Any:
        return not self._here(identifier[0]), identifier[0]

    def is_satisfied_by(self, requirement: Requirement, candidate: Release) -> bool:
        return candidate.fits(requirement.specifier)

    def find_matches(
        self,
        identifier: Key,
        requirements: Mapping[Key, Iterator[Requirement]],
        incompatibilities: Mapping[Key, Iterator[Release]],
    ) -> Callable[[], Iterator[Release]]:
        name, extras = identifier
        versions = SpecifierSet([bound for one in requirements[identifier] for bound in one.specifier])
        rejected = {one.version for one in incompatibilities[identifier]}
        return lambda: (
            replace(one, extras=extras)
            for one in self._releases(name, versions)
            if one.version not in rejected
        )

    def get_dependencies(self, candidate: Release) -> list[Requirement]:
        if candidate.extras:
            own = _needs(candidate, "")
            added = [one for extra in candidate.extras for one in _needs(candidate, extra) if one not in own]
            texts = [f"{candidate.name}=={candidate.version}", *added]
        else:
            texts = _needs(candidate, "") if candidate.wheel else []
        # A clash with what is installed then shows before anything more is downloaded.
        return sorted(map(requirement, texts), key=lambda one: not self._here(one.name))

    def _here(self, name: str) -> Release | None:
        if name not in self._installed:
            self._installed[name] = find(name, self._places)
        return self._installed[name]

    def _releases(self, name: str, versions: SpecifierSet) -> Iterator[Release]:
        """Newest first, each downloaded only when the one before has been turned down."""
        if here := self._here(name):
            if here.fits(versions):
                yield here
            else:
                self._note(
                    f"{name}{versions} is needed, but {name} {here.version} is here, and is never replaced."
                )
            return
        for tried in range(MOST_VERSIONS):
            if not (release := self._newest(name, versions)):
                if not tried:
                    self._note(
                        f"The index has no wheel of {name}{versions} for this Python, "
                        "and nothing is built from source."
                    )
                return
            yield release
            versions &= f"<{Version(release.version).public}"

    def _newest(self, name: str, versions: SpecifierSet) -> Release | None:
        for wider, release in self._asked[name]:
            if set(wider) <= set(versions) and (not release or release.fits(versions)):
                return release
        if sum(map(len, self._asked.values())) >= MOST_DOWNLOADS:
            raise ToolError(
                f"The dependencies were not settled in {MOST_DOWNLOADS} downloads. {self.obstacle}"
            )
        wheel = self._download(f"{name}{versions}")
        release = find(name, [wheel], wheel) if wheel else None
        self._asked[name].append((versions, release))
        return release

    def _note(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle


def _needs(release: Release, extra: str) -> list[str]:
    try:
        markers = [(text, Requirement(text).marker) for text in release.requires]
    except InvalidRequirement:
        raise ToolError(f"{release.name} {release.version} lists dependencies that cannot be read.") from None
    return [text for text, marker in markers if not marker or marker.evaluate({"extra": extra})]
