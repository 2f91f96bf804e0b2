"""The one record of a fitting call, from which the call can be written out again."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Setting = str | int | float | bool | list[str] | list[float]

# A longer list of penalties would fill the page.
MOST_LISTED = 200


@dataclass(frozen=True)
class Call:
    function: str
    formula: str | None  # as typed; None for (X, y)
    files: tuple[str, ...]  # the paths or globs as typed; none for data in memory
    options: Mapping[str, Setting]  # those that were given and can be typed
    lang: str | None = None
    # The options that were given and cannot be typed, such as an array of weights.
    untyped: tuple[str, ...] = ()
    # For one result among several: the function that made them all, and the keys that lead to it.
    parent: str | None = None
    keys: tuple[str | tuple[str, ...], ...] = ()
    is_updated: bool = False  # rows were added since
    has_folders: bool = True  # False if `files` lost theirs on the way into a model file

    @property
    def file_names(self) -> list[str]:
        return [os.path.basename(path) for path in self.files]

    def member(self, key: str | tuple[str, ...]) -> "Call":
        """The call for the part of this one's result that has this key."""
        return replace(self, keys=(*self.keys, key))


def recorded(
    function: str, formula: str | None, data: Any, options: Mapping[str, Any], lang: str | None
) -> Call:
    """`options` are all that the call was given. Each is kept, or else listed as untyped."""
    given = {name: _setting(value) for name, value in options.items() if value is not None}
    typed = {name: setting for name, setting in given.items() if setting is not None}
    untyped = tuple(name for name in given if name not in typed)
    return Call(function, formula, _paths(data), typed, lang, untyped)


# Stands for an option whose value is a column of the data's length.
ARRAY = object()


def _setting(value: Any) -> Setting | None:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bool | int | float):
        return value
    if isinstance(value, str):
        return str(value)
    if not isinstance(value, Iterable):
        return None
    items: list[Any] = list(map(_setting, value))
    is_flat = all(isinstance(item, str | int | float) for item in items)
    return items if is_flat and len(items) <= MOST_LISTED else None


def _paths(data: Any) -> tuple[str, ...]:
    if isinstance(data, str | os.PathLike):
        return (os.fsdecode(data),)
    is_list = isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike)
    return tuple(map(os.fsdecode, data)) if is_list else ()
