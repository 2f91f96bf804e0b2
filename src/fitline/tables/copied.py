"""A column on its way from one file to another."""

from typing import NamedTuple

import polars as pl


class Copied(NamedTuple):
    """Each format takes what it can hold: text takes `written`, and Parquet takes `values`."""

    name: str  # may repeat within a table
    values: pl.Series
    written: pl.Series | None = None  # the cells as text, where that says more than `values`


def as_frame(columns: list[Copied]) -> pl.DataFrame:
    """The values, under names that do not repeat."""
    names = distinct([column.name for column in columns])
    return pl.DataFrame(c.values.alias(name) for name, c in zip(names, columns, strict=True))


def distinct(names: list[str]) -> list[str]:
    """The names, with underscores after each repeat until it is new."""
    taken, found = set(names), dict[str, None]()
    for name in names:
        if name in found:
            while name in taken:
                name += "_"
            taken.add(name)
        found[name] = None
    return list(found)
