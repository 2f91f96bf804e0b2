"""`fitline.read`: a file as the cleaned table that a fit would see."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from fitline.calls.options import DataOptions, public_call
from fitline.calls.spec import parsed
from fitline.errors import FitlineError
from fitline.formula.terms import resolve
from fitline.sources.files import Files
from fitline.sources.opening import expand

if TYPE_CHECKING:
    import polars as pl


@public_call
def read(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    text: Sequence[str] = (),
    **options: Unpack[DataOptions],
) -> "pl.DataFrame":
    """The table in a file, or in all the files of a glob, as a polars frame.

        table = fitline.read("sales.xlsx", sheet="2024")

    `columns` reads only those, so that a mess in the others stops nothing. Columns in `text` stay
    text whatever they look like. docs/input-files.md has the other options.
    """
    import polars as pl

    spec = parsed("read", DataOptions, options)
    columns, text = (
        [names] if isinstance(names, str) else list(names or ()) for names in (columns, text)
    )
    files = Files(expand(path), spec.reading, columns)
    wanted, labels = (
        [resolve(name, files.names, files.hint()) for name in names] for names in (columns, text)
    )
    frames = files.frames(list(dict.fromkeys(wanted)) or files.names, labels, spec.head)
    if not frames:
        raise FitlineError("data.no_rows")
    for name, dtype in frames[0].schema.items():
        kinds = [frame.schema[name] for frame in frames]
        if isinstance(dtype, pl.Enum) and any(kind != dtype for kind in kinds):
            # Files may declare different levels, or none.
            listed = [kind.categories for kind in kinds if isinstance(kind, pl.Enum)]
            levels = pl.concat(listed).unique(maintain_order=True)
            common = pl.Enum(levels) if len(listed) == len(kinds) else pl.String
            frames = [frame.cast({name: pl.String}).cast({name: common}) for frame in frames]
    return pl.concat(frames, how="vertical_relaxed", rechunk=True)
