"""How the text of a fit's columns reads: decided once, saved with the model, and replayed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from fitline.frozen import inner_record

JUDGED_CELLS = 2000  # evenly spaced cells that decide a column's kind


class CellKind(Enum):
    NUMBER = "number"
    DATE = "date"
    TRUTH = "truth"
    LABEL = "label"


@dataclass(frozen=True)
class Style:
    """What is settled about one column's cells. None stands for what no cell has shown yet."""

    kind: CellKind | None = None
    mark: str | None = None  # the decimal mark
    order: str | None = None  # of day, month and year
    unit: str | None = None  # "" for bare numbers
    money: str | None = None
    are_fractions: bool = False  # bare numbers within ±1, beside which 30% is 0.3
    is_zoned: bool | None = None
    # These settle cells that read two ways, and yield to cells that read only one way.
    usual_mark: str | None = None
    usual_order: str | None = None
    # Labels that are missing because the file's numeric columns spell a gap that way.
    gaps: tuple[str, ...] = ()
    listed: tuple[str, ...] | None = None  # the fit's `missing` option
    levels: Sequence[str] = ()  # a model's levels, none of which can be a gap
    is_replayed: bool = False  # the cells are new rows for a fitted model


UNSETTLED = Style()


@inner_record
class CellReading:
    """How a fit read its cells: the options that it was given, and each text column's style."""

    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] | None = None
    styles: Mapping[str, Style] = field(default_factory=dict)

    def replayed(self, name: str, levels: Sequence[str] = ()) -> Style:
        """The style that new rows of this column are held to.

        They may be written by another program, so a decimal mark or an order of dates that they
        plainly show is believed. A unit or a kind of cell other than the fit's is refused.
        """
        style = self.styles.get(name, UNSETTLED)
        return replace(
            style,
            mark=None,
            order=None,
            is_zoned=None,
            usual_mark=style.mark or style.usual_mark or self.decimal,
            usual_order=style.order or style.usual_order or self.dates,
            listed=self.missing,
            levels=levels,
            is_replayed=True,
        )


def joined_spellings(*lists: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """All the spellings in several `missing` lists, or None if there is no list."""
    given = [spellings for spellings in lists if spellings is not None]
    return tuple(dict.fromkeys(s for spellings in given for s in spellings)) if given else None
