"""pandas' periods as Arrow and Parquet store them: counts of periods since 1970."""

import re
from typing import Any

import numpy as np

from fitline.errors import FitlineError

_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905
_WEEKDAYS = "SUN MON TUE WED THU FRI SAT".split()  # noqa: SIM905
_CLOCK_UNITS = {"D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_OLDER_NAMES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def period_starts(ordinals: Any, frequency: str, name: str) -> Any:
    """When each period begins, as datetime64. `frequency` is pandas' own, such as M or Q-MAR."""
    unit, _, end = re.sub("^[0-9]+", "", frequency).partition("-")
    unit = _OLDER_NAMES.get(unit, unit)
    if unit in _CLOCK_UNITS:
        return ordinals.astype(f"M8[{_CLOCK_UNITS[unit]}]")
    if unit in ("M", "Q", "Y") and end in ("", *_MONTHS):
        # A fiscal year is numbered by the calendar year in which it ends.
        early = 11 - _MONTHS.index(end or "DEC")
        return (ordinals * {"M": 1, "Q": 3, "Y": 12}[unit] - early).astype("M8[M]")
    if unit == "W" and end in ("", *_WEEKDAYS):
        # Week 0 ends on Sunday 28 December 1969, or on its own last weekday after that.
        return (7 * ordinals - 10 + _WEEKDAYS.index(end or "SUN")).astype("M8[D]")
    if unit == "B":
        return np.busday_offset(np.datetime64(0, "D"), ordinals)
    raise FitlineError("data.bad_type", name=name, kind=f"period[{frequency}]")
