"""Making the pieces of one input agree on what each column holds.

The first piece settles a column's style, and the others are held to it. Where one objects, or
the first was too small to speak for the rest, the style is settled again from all of them.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

import numpy as np

from fitline.errors import FitlineError
from fitline.sources.chunk import Chunk, Column, Days, Labels, as_labels, is_truth, length, rows_of
from fitline.sources.text import counted_labels
from fitline.tables.cells.style import JUDGED_CELLS, UNSETTLED, CellKind, Style
from fitline.tables.options import ReadOptions

# Evidence for a column's style is taken from this many of its cells at most.
MOST_CELLS = 100 * JUDGED_CELLS


class Agreement:
    """Watches one pass. `fixed` names the columns whose kind the pieces do not decide."""

    def __init__(self, fixed: Collection[str]) -> None:
        self.fixed = fixed
        self.are_labels: dict[str, bool] = {}
        self.labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.pieces = self.rows = 0

    def add(self, chunk: Chunk, styles: Mapping[str, Style]) -> None:
        """Refuse labels where earlier chunks had numbers or dates, and the reverse."""
        for name, column in chunk.columns.items():
            if name in self.fixed or _is_empty(column):
                continue
            are_labels = isinstance(column, Labels) and not is_truth(column)
            if self.are_labels.setdefault(name, are_labels) != are_labels:
                raise FitlineError("reading.kinds_differ", column=name, row=chunk.row_number(0))
            is_guessed = styles.get(name, UNSETTLED).kind is CellKind.LABEL
            if are_labels and is_guessed and self.rows < MOST_CELLS:
                self.labels[name] += counted_labels(column)
        self.pieces, self.rows = self.pieces + 1, self.rows + chunk.size

    def close(self) -> None:
        """Refuse a column that began with words, but turned out to be mostly numbers or dates."""
        for name, counts in self.labels.items() if self.pieces > 1 else ():
            if any(map(str.isdigit, "".join(counts))):
                from fitline.tables.cells.kinds import kind_of

                if kind_of(counts) in (CellKind.NUMBER, CellKind.DATE):
                    raise FitlineError(
                        "reading.mostly_values", column=name, value=next(iter(counts))
                    )


def _is_empty(column: Column) -> bool:
    if isinstance(column, Labels):
        return bool(column.codes[0] < 0 and column.codes.max() < 0)
    values = column.values if isinstance(column, Days) else column
    return bool(np.isnan(values[0]) and np.isnan(values).all())


def sampled_cells(column: Column) -> list[str]:
    """Evenly spaced cells of one piece's column, as text."""
    from fitline.tables.spelling import STORED_POINT

    labels = as_labels(rows_of(column, slice(None, None, length(column) // JUDGED_CELLS + 1)))
    cells = [labels.levels[code] for code in labels.codes.tolist() if code >= 0]
    is_text = isinstance(column, Labels | Days)
    return cells if is_text else [cell.replace(".", STORED_POINT) for cell in cells]


def settled_style(
    name: str, samples: Iterable[list[str]], options: ReadOptions, style: Style = UNSETTLED
) -> Style:
    """The style of a column whose pieces gave these cells, as if they were one table."""
    import polars as pl

    from fitline.tables.cells import column as cells

    text = pl.Series(list(_first_cells(samples)), dtype=pl.String)
    reader = cells.Column(name, options, style=style)
    # A cell that still does not fit is reported, with its row, when its piece is read.
    with suppress(FitlineError):
        reader.clean(text, np.arange(len(text)))
    return reader.style


def _first_cells(samples: Iterable[list[str]]) -> Iterator[str]:
    count = 0
    for sample in samples:
        yield from sample
        if (count := count + len(sample)) >= MOST_CELLS:
            return
