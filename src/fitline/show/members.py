"""The separate results inside one that has several responses or groups."""

from typing import Any

from fitline.models.groups import GroupSet
from fitline.models.model import Model
from fitline.models.responses import ResponseSet
from fitline.sources.keyed import Key


def group_name(groups: GroupSet, labels: Key) -> str:
    pairs = zip(groups.by, labels, strict=True)
    return ", ".join(f"{name} = {label}" for name, label in pairs)


def fitted_groups(groups: GroupSet, most: int) -> dict[str, Model]:
    """The first groups that have a fit, by name. The rest need never be fitted one by one."""
    found: dict[str, Model] = {}
    at = 0
    while len(found) < most and at < len(groups):
        places = range(at, min(at + most - len(found), len(groups)))
        for place, outcome in zip(places, groups.outcomes(places), strict=True):
            if isinstance(outcome, Model):
                found[group_name(groups, groups.labels[place])] = outcome
        at = places.stop
    return found


def responses_of(result: Any) -> list[Any]:
    return list(result.values()) if isinstance(result, ResponseSet) else [result]
