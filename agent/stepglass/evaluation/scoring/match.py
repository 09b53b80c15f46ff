"""GAIA's comparison, the course's, and the vote between several answers."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from decimal import Decimal

NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
NUMBER = re.compile(r"[-+]?(\d{1,3}(,\d{3})+|\d+)(\.\d*)?|[-+]?\.\d+")


def gaia_match(answer: str, truth: str) -> bool:
    """The truth picks the rule."""
    if _float(truth) is not None:
        return _item_match(answer, truth)
    given, wanted = _items(answer), _items(truth)
    if len(wanted) > 1:
        return len(given) == len(wanted) and all(map(_item_match, given, wanted))
    return _squeezed(answer).translate(NO_PUNCTUATION) == _squeezed(truth).translate(NO_PUNCTUATION)


def course_match(answer: str, truth: str) -> bool:
    return answer.strip().lower() == truth.strip().lower()


def vote(answers: Iterable[str]) -> list[list[str]]:
    """Groups of equivalent answers, the largest first, each led by its commonest spelling.

    A tie goes to the earlier answer.
    """
    groups: dict[Hashable, list[str]] = defaultdict(list)
    for answer in answers:
        groups[_meaning(answer)].append(answer)
    ranked = sorted(groups.values(), key=len, reverse=True)
    return [[one for one, times in Counter(group).most_common() for _ in range(times)] for group in ranked]


def _meaning(answer: str, in_list: bool = False) -> Hashable:
    if NUMBER.fullmatch(number := re.sub("[$%]", "", answer).strip()):
        return Decimal(number.replace(",", ""))
    if len(items := _items(answer)) > 1:
        return tuple(_meaning(item, in_list=True) for item in items)
    text = _squeezed(answer)
    # Between digits, punctuation says something: 1/23 is not 12/3.
    return text if in_list or re.search(r"\d\W+\d", text) else text.translate(NO_PUNCTUATION) or text


def _item_match(answer: str, truth: str) -> bool:
    if (number := _float(truth)) is not None:
        return _float(re.sub("[$%,]", "", answer)) == number
    return _squeezed(answer) == _squeezed(truth)


def _float(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _items(text: str) -> list[str]:
    return re.split("[,;]", text)


def _squeezed(text: str) -> str:
    return re.sub(r"\s", "", text).lower()
