"""A conversation and its branches are a family. Where two of them part, each is a version of that place."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stepglass.core.events import Event
from stepglass.core.projections import AgentHistory

# The branchings that led to a conversation, as (place, when). The family's first has none.
Lineage = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Versions:
    seq: int  # of a message or a step
    of_reply: bool  # the message is the same, and what followed it differs
    ids: list[str]  # a conversation for each version, oldest first
    current: int


def _anchors(log: Sequence[Event]) -> list[int]:
    return [event.seq for event in AgentHistory(log).events if event.type in ("message", "step_started")]


def place_of(log: Sequence[Event], seq: int, of_reply: bool = False) -> int:
    """Counts messages and steps, so that it is the same in each version, as a seq is not."""
    return 2 * _anchors(log).index(seq) + of_reply


def _before(lineage: Lineage, place: int) -> Lineage:
    return tuple(fork for fork in lineage if fork[0] < place)


def branched(lineage: Lineage, place: int) -> Lineage:
    return (*_before(lineage, place), (place, time.time_ns()))


def versions_in(log: Sequence[Event], id: str, family: Mapping[str, Lineage]) -> list[Versions]:
    """`family` has the last used first, and that one stands for all that share a version."""
    places = {place for lineage in family.values() for place, _ in lineage}
    anchors, mine, found = _anchors(log) if places else [], family[id], []
    for place in sorted(place for place in places if place // 2 < len(anchors)):
        by_age = {dict(mine).get(place, 0): id}
        for other, lineage in family.items():
            if _before(lineage, place) == _before(mine, place):
                by_age.setdefault(dict(lineage).get(place, 0), other)
        if len(ids := [by_age[age] for age in sorted(by_age)]) > 1:
            found.append(Versions(anchors[place // 2], bool(place % 2), ids, ids.index(id)))
    return found
