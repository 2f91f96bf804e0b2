"""The account of a fit: how it was asked for, and what became of the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fitline.messages import Message
from fitline.sources.selection import Tally

Setting = str | int | float | bool | list[str]


@dataclass(frozen=True)
class Call:
    """Enough to repeat a fit."""

    function: str
    formula: str | None  # as typed; None for (X, y)
    file: str | None  # without its folder
    options: Mapping[str, Setting]  # those that were given and can be typed
    lang: str | None = None


@dataclass(frozen=True)
class Account:
    call: Call
    tally: Tally
    weights: str | None  # the name of their column
    notes: tuple[Message, ...]  # how the data were read, and what `.` passed over
    inputs: tuple[str, ...] = ()  # X's columns, in order, for new rows that have no names
    # Where X had its own column of ones and no other intercept: its name and place.
    ones: tuple[str, int] | None = None
    paths: tuple[Path, ...] = ()  # never written over, and never saved
