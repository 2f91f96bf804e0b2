"""The cell rules: what a column of text holds, and which of its cells are missing."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

import polars as pl

from fitline.arrays import Ints
from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.cells.dates import Dates, are_dates
from fitline.tables.cells.kinds import kind_of
from fitline.tables.cells.numbers import Habits, Numbers, Unreadable, refuse
from fitline.tables.cells.style import JUDGED_CELLS, UNSETTLED, CellKind, Style, joined_spellings
from fitline.tables.names import name_key
from fitline.tables.options import ReadOptions
from fitline.tables.spelling import (
    ERROR_CELLS,
    MISSING_LABELS,
    MISSING_VALUES,
    SPACES,
    STORED_POINT,
    UNSAVED,
    as_text,
    narrow,
    shown,
)

_DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|day|datum)s?(?![a-z]))|[a-z]Date|日期|时间|時間")
_TRUTHS = {"true": True, "false": False}


def as_days_if_whole(values: pl.Series) -> pl.Series:
    is_days = values.dtype == pl.Datetime and (values.dt.truncate("1d") == values).all()
    return values.cast(pl.Date) if is_days else values


class Column:
    """Cleans one column, block after block. Its first cells decide its kind for good.

    `ahead` gives the column's cells again from the top, for what those first cells leave open.
    `style` is what earlier tables, or a fitted model, have settled.
    """

    def __init__(
        self,
        name: str,
        options: ReadOptions,
        habits: Habits | None = None,
        ahead: Callable[[], Iterable[pl.Series]] = tuple,
        style: Style = UNSETTLED,
    ) -> None:
        habits = habits or Habits()
        self.name, self.kind, self.ahead = name, style.kind, ahead
        self.listed = joined_spellings(style.listed, options.missing)
        self.given = replace(
            style,
            mark=options.decimal or style.mark,
            order=options.dates or style.order,
            gaps=tuple(dict.fromkeys([*style.gaps, *habits.gaps])),
        )
        self.numbers = Numbers(self.given, habits, ahead)
        self.dates = Dates(self.given, ahead)
        self.is_blank = style.kind is None  # whether no cell has shown the column's kind
        self.missing: Counter[str] = Counter()
        self.labels: set[str] = set()
        self.is_plain = True  # whether polars could have parsed every cell so far by itself
        self.is_lenient = False

    @property
    def takes_floats(self) -> bool:
        return self.kind in (None, CellKind.NUMBER) and self.numbers.takes_floats

    @property
    def style(self) -> Style:
        """What the cells so far have settled."""
        numbers, dates, shown = self.numbers, self.dates, self.numbers.habits.shown
        return replace(
            self.given,
            kind=None if self.is_blank else self.kind,
            mark=numbers.mark,
            usual_mark=numbers.usual_mark or (min(shown) if len(shown) == 1 else None),
            unit=numbers.unit,
            money=numbers.money,
            are_fractions=numbers.are_fractions,
            order=dates.order,
            is_zoned=dates.is_zoned,
            gaps=self.given.gaps if self.kind is CellKind.LABEL else (),
        )

    def clean(self, cells: pl.Series, rows: Ints) -> pl.Series:
        """`cells` are String, or Float64 where they are known to be numbers.

        They must not bear the user's name for them, since polars takes "^a$" for a pattern.
        """
        if self.kind is None:
            kinds = map(self._kind_of, chain([cells], _lazily(self.ahead)))
            kind = next((kind for kind in kinds if kind is not None), None)
            self.kind, self.is_blank = kind or CellKind.NUMBER, kind is None
        try:
            return self._clean(cells)
        except Unreadable as fault:
            value = shown(as_text(cells.slice(fault.index, 1))[0])
            place = {"row": int(rows[fault.index]), "column": self.name, "value": value}
            raise FitlineError(fault.key, **place, **fault.values) from None

    def notes(self) -> list[Message]:
        notes = (self.dates if self.kind is CellKind.DATE else self.numbers).notes(self.name)
        alike = defaultdict(list)
        for label in sorted(self.labels.difference(self.missing)):
            alike[_likeness(label)].append(label)
        for labels in [labels for labels in alike.values() if len(labels) > 1][:3]:
            notes.append(Message("tables.alike", column=self.name, labels=labels))
        counts = [
            Message("tables.spelling" if cell else "tables.empty_cells", cell=cell, count=count)
            for cell, count in sorted((+self.missing).items())
        ]
        if counts:
            notes.append(Message("tables.missing", column=self.name, counts=counts))
        return notes

    def without_nan(self, values: pl.Series) -> pl.Series:
        if values.dtype.is_float() and math.isnan(values.sum()):
            self.missing["NaN"] += int(values.is_nan().sum())
            return values.fill_nan(None)
        return values

    def without_listed(self, values: pl.Series) -> pl.Series:
        """Numbers with those that the user listed as missing, such as -999, set to null."""
        for spelling in self.listed or ():
            if (number := pl.Series([spelling]).cast(pl.Float64, strict=False)[0]) is not None:
                self.missing[spelling] += int((values == number).sum())
                values = values.set(values == number, None)
        return values

    def _clean(self, cells: pl.Series) -> pl.Series:
        self.missing[""] += cells.null_count()
        if self.kind is CellKind.NUMBER:
            return self._numbers(cells)
        self.is_plain = False
        if self.kind is CellKind.LABEL:
            return self._labels(as_text(cells))
        text = self._without_missing(as_text(cells))
        if self.kind is CellKind.DATE:
            return self.dates.read(text)
        lower = narrow(text).str.to_lowercase()
        refuse(~lower.is_in(list(_TRUTHS)), "tables.not_a_truth")
        return lower == "true"

    def _numbers(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            self.numbers.check_bare(cells)
            self.numbers.note_floats(cells)
            return self.without_listed(cells)
        if self.takes_floats:
            values = cells.cast(pl.Float64, strict=False)
            if values.count() == cells.count() and not math.isnan(values.sum()):
                return self._numbers(values)
            self.is_plain = False
            others = cells.filter(values.fill_nan(None).is_null()).drop_nulls()
            if self._is_missing(others.unique()).all():
                self._count(others)
                return self._numbers(values.fill_nan(None))
        self.is_plain = False
        return self.without_listed(
            self.without_nan(self.numbers.read(self._without_missing(cells)))
        )

    def _is_missing(self, cells: pl.Series) -> pl.Series:
        """Which cells are missing in a column of numbers, dates or truth values."""
        listed = cells.str.strip_chars(SPACES).is_in(list(self.listed or ()))
        return narrow(cells).str.to_lowercase().is_in(list(MISSING_VALUES)) | listed

    def _without_missing(self, text: pl.Series) -> pl.Series:
        refuse(text.str.starts_with(UNSAVED), "tables.no_value")
        # None of the usual spellings has a digit other than 0.
        suspects = (text if self.listed else text.filter(~text.str.contains("[1-9]"))).unique()
        return self._blank(text, suspects.filter(self._is_missing(suspects)))

    def _blank(self, text: pl.Series, spellings: pl.Series) -> pl.Series:
        """`text` with these spellings counted and set to null."""
        if spellings.is_empty():
            return text
        is_missing = text.is_in(spellings.implode()).fill_null(False)
        self._count(text.filter(is_missing))
        return text.set(is_missing, None)

    def _count(self, missing: pl.Series) -> None:
        for cell, count in missing.alias("cell").value_counts().iter_rows():
            self.missing[shown(cell)] += count

    def _labels(self, text: pl.Series) -> pl.Series:
        distinct = text.unique().drop_nulls()
        labels = (
            distinct.str.replace_many([STORED_POINT, UNSAVED, "\xa0"], [".", "", " "])
            .str.strip_chars(SPACES)
            .str.normalize("NFC")
        )
        if not self.is_lenient and distinct.str.contains(f"[\ufffd{UNSAVED}]").any():
            refuse(text.str.starts_with(UNSAVED), "tables.no_value")
            refuse(text.str.contains("\ufffd", literal=True), "tables.bad_bytes")
        text = self._blank(text, distinct.filter(labels.is_in(self._missing_labels(labels))))
        if len(self.labels) + len(labels) <= JUDGED_CELLS:
            self.labels.update(labels)
        changed = labels != distinct
        return (
            text.replace(distinct.filter(changed), labels.filter(changed))
            if changed.any()
            else text
        )

    def _missing_labels(self, labels: pl.Series) -> list[str]:
        usual = [*MISSING_LABELS, *self.given.gaps]
        if labels.is_in(["*", "**"]).any():
            usual = [gap for gap in usual if gap.strip("*")]  # stars are a rating here
        spellings = {*(usual if self.listed is None else ()), *ERROR_CELLS}
        return ["", *spellings.difference(self.given.levels), *(self.listed or ())]

    def _kind_of(self, cells: pl.Series) -> CellKind | None:
        """What most of the cells are, or None if all are missing."""
        if not cells.count():
            return None
        if _DATE_NAME.search(self.name) and self._are_compact_dates(cells):
            return CellKind.DATE
        if cells.dtype != pl.String:
            return CellKind.NUMBER
        # Evenly spaced cells, so that a sorted column is judged by all of its parts.
        cells = cells.filter(cells != "")
        sample = cells.gather_every(len(cells) // JUDGED_CELLS + 1)
        if sample.cast(pl.Float64, strict=False).is_not_nan().sum() > len(sample) / 2:
            return CellKind.NUMBER
        if self._is_missing(sample).all() and not (are_gaps := self._is_missing(cells)).all():
            sample = cells.filter(~are_gaps).head(JUDGED_CELLS)
        return kind_of(Counter(sample.to_list()), self.listed or ())

    def _are_compact_dates(self, cells: pl.Series) -> bool:
        text = as_text(cells.drop_nulls().head(JUDGED_CELLS)).str.strip_chars(SPACES)
        compact = text.filter(text.str.contains("^(?:19|20)[0-9]{6}$"))
        text = text.filter(~self._is_missing(text))
        return 2 * len(compact) > len(text) and 2 * are_dates(compact, True).sum() > len(text)


def _likeness(label: str) -> str | float:
    """What labels share that a reader would take for one: "North" and "north ", 07 and 7."""
    is_number = re.fullmatch(r"-?[0-9]{1,15}(?:\.[0-9]*)?", label)
    return float(label) if is_number else name_key(label).rstrip(".。")


def _lazily(cells: Callable[[], Iterable[pl.Series]]) -> Iterable[pl.Series]:
    yield from cells()
