"""`fitline.read`: a file as the cleaned table that a fit would see."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from fitline.fits.options import READING, Reading, check_options, in_its_language, read_options
from fitline.formula.terms import resolve
from fitline.sources.opening import expand

if TYPE_CHECKING:
    import polars as pl


@in_its_language
def read(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    text: Sequence[str] = (),
    head: int | None = None,
    lang: str | None = None,
    **reading: Unpack[Reading],
) -> "pl.DataFrame":
    """The table in a file, or in all the files of a glob, as a polars frame.

    `columns` reads only those, so that a mess in the others stops nothing. Columns in `text` stay
    text whatever they look like. docs/input-files.md has the other options.
    """
    import polars as pl

    from fitline.tables.reader import open_table

    check_options("read", {**reading, "head": head}, (*READING, "head"))
    columns, text = (
        [names] if isinstance(names, str) else list(names or ()) for names in (columns, text)
    )
    frames = []
    for file in expand(path):
        table = open_table(file, read_options(reading), columns)
        wanted, labels = (
            [resolve(n, table.names, table.hint()) for n in names] for names in (columns, text)
        )
        frames += [
            batch.frame for batch in table.batches(wanted or table.names, head=head, text=labels)
        ]
    whole = pl.concat(frames, how="diagonal_relaxed", rechunk=True)
    return whole.head(head) if head else whole
