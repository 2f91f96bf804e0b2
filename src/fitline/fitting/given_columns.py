"""Options such as `weights` and `cluster`, which name columns or bring them as arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitline.formula.terms import resolve
from fitline.sources.chunk import Column
from fitline.sources.data import Data

MOST_NAMES = 8  # a longer list in an option is a column of labels


def named_by(labels: Mapping[str, Any]) -> list[str]:
    """The column names among options that may be names or arrays."""
    lists = (
        v if isinstance(v, list | tuple) and len(v) <= MOST_NAMES else [v] for v in labels.values()
    )
    return [name for names in lists for name in names if isinstance(name, str)]


def free_name(name: str, data: Data, beside: Mapping[str, Column]) -> str:
    while name in beside or name in data.names:
        name += "_"
    return name


def columns_of(role: str, value: Any, data: Data, beside: dict[str, Column]) -> tuple[str, ...]:
    """The columns that an option names or holds. Arrays are added to `beside`."""
    if isinstance(value, str):
        return (resolve(value, data.names, data.hint()),)
    if isinstance(value, list | tuple) and 0 < len(value) <= MOST_NAMES and role != "weights":
        if all(item in data.names if isinstance(item, str) else np.ndim(item) for item in value):
            return tuple(name for item in value for name in columns_of(role, item, data, beside))
        if all(isinstance(item, str) for item in value) and len(value) != data.size:
            return tuple(resolve(item, data.names, data.hint()) for item in value)
    shape: tuple[int, ...] = getattr(value, "shape", ())
    if len(shape) == 2 and shape[1] > 1 and shape[0] != 1:
        parts = (
            value.T if isinstance(value, np.ndarray) else [value[name] for name in value.columns]
        )
        return tuple(name for part in parts for name in columns_of(role, part, data, beside))
    own = getattr(value, "name", None)
    name = free_name(own if isinstance(own, str) and own else role, data, beside)
    beside[name] = data.column_beside(value, name)
    return (name,)
