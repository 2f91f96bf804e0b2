"""The separate results inside one that has several responses or groups."""

from typing import Any

from fitline.models.groups import Groups
from fitline.models.model import Fit
from fitline.models.responses import Responses
from fitline.sources.keyed import Key


def group_name(groups: Groups, labels: Key) -> str:
    pairs = zip(groups.by, labels, strict=True)
    return ", ".join(f"{name} = {label}" for name, label in pairs)


def fitted_groups(groups: Groups, most: int) -> dict[str, Fit]:
    """The first groups that have a fit, by name. The rest need never be fitted one by one."""
    found: dict[str, Fit] = {}
    at = 0
    while len(found) < most and at < len(groups):
        places = range(at, min(at + most - len(found), len(groups)))
        for place, outcome in zip(places, groups.outcomes(places), strict=True):
            if isinstance(outcome, Fit):
                found[group_name(groups, groups.labels[place])] = outcome
        at = places.stop
    return found


def responses_of(result: Any) -> list[Any]:
    return list(result.values()) if isinstance(result, Responses) else [result]
