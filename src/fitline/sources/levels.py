"""The order of a category's levels, and finding a label among them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

_MONTHS = (
    "january february march april may june july august september october november december".split()  # noqa: SIM905
)
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_NUMERALS = "一 二 三 四 五 六 七 八 九 十 十一 十二".split()  # noqa: SIM905


def _abbreviated(names: Sequence[str]) -> dict[str, int]:
    """Each name's place, also under its first three or more letters: Sep, Sept, Thurs."""
    return {name[:end]: at for at, name in enumerate(names) for end in range(3, len(name) + 1)}


# Each calendar maps a name, in lower case, to its place.
_CALENDARS = (
    _abbreviated(_MONTHS)
    | {
        f"{number}{suffix}": at
        for at, numeral in enumerate(_NUMERALS)
        for number in (at + 1, f"{at + 1:02}", numeral)
        for suffix in ("月", "月份")
    },
    _abbreviated(_WEEKDAYS)
    | {
        prefix + day: min(at, 6)
        for at, day in enumerate("一二三四五六日天")
        for prefix in ("星期", "周", "週", "礼拜", "禮拜")
    },
    {
        f"{prefix}{numeral}季度": at
        for at, numeral in enumerate(_NUMERALS[:4])
        for prefix in ("", "第")
    },
)
_ZERO_DECIMALS = re.compile(r"(-?[0-9]+)\.0+")


def sorted_levels(levels: Collection[str]) -> list[str]:
    """By value if all are numbers, by the calendar if all are its names, and else in byte order."""
    try:
        # Ties, such as 7 and 07, keep their byte order.
        names = sorted(levels)
        values = np.array(list(map(float, names)))
        if not np.isnan(values).any():
            return [names[at] for at in np.argsort(values, kind="stable").tolist()]
    except ValueError:
        pass
    for calendar in _CALENDARS:
        if all(_calendar_name(level) in calendar for level in levels):
            return sorted(levels, key=lambda level: (calendar[_calendar_name(level)], level))
    return sorted(levels)


def merged_order(listings: Mapping[tuple[str, ...], bool]) -> list[str] | None:
    """One order that agrees with each piece's list of levels, if some piece declared its own.

    The other lists count too, unless they contradict: they may be a declared order's sorted part.
    """
    declared = [levels for levels, is_declared in listings.items() if is_declared]
    for lists in (list(listings), declared) if declared else ():
        if len(lists) == 1:
            return list(lists[0])
        graph = TopologicalSorter({level: () for levels in lists for level in levels})
        for before, after in (pair for levels in lists for pair in pairwise(levels)):
            graph.add(after, before)
        with suppress(CycleError):
            return list(graph.static_order())
    return None


def _calendar_name(level: str) -> str:
    return level.lower().removesuffix(".").replace(" ", "")


def without_zero_decimals(label: str) -> str:
    """The label of a whole number that is written with decimals: 4 for 4.0."""
    found = _ZERO_DECIMALS.fullmatch(label)
    return found[1] if found else label


def as_known(labels: Iterable[str], known: Collection[str]) -> list[str]:
    """Each label as a model spells it: 4.0 is its level 4, unless it tells such levels apart."""
    labels = list(labels)
    if all(label in known for label in labels):
        return labels
    by_number = {without_zero_decimals(level): level for level in known}
    if len(by_number) < len(known):
        return labels
    return [by_number.get(without_zero_decimals(label), label) for label in labels]
