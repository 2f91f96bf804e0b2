"""The cell rules: what a column of text holds, and which of its cells are missing."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from enum import Enum
from itertools import chain

import polars as pl

from fitline.arrays import Ints
from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.dates import Dates, are_dates
from fitline.tables.names import name_key
from fitline.tables.numbers import Habits, Numbers, Unreadable, are_numbers, refuse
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
_JUDGED = 2000  # distinct spellings that decide a column's kind


class Kind(Enum):
    NUMBER = 0
    DATE = 1
    TRUTH = 2
    LABEL = 3


def clean_text_column(
    column: pl.Series, rows: Ints, options: ReadOptions
) -> tuple[pl.Series, list[Message]]:
    """A whole String column as numbers, dates, truth values or labels, with notes on how."""
    reader = Column(column.name, options)
    values = as_days_if_whole(reader.clean(column.alias(""), rows))
    return values.alias(column.name), reader.notes()


def as_days_if_whole(values: pl.Series) -> pl.Series:
    is_days = values.dtype == pl.Datetime and (values.dt.truncate("1d") == values).all()
    return values.cast(pl.Date) if is_days else values


class Column:
    """Cleans one column, block after block. Its first cells decide its kind for good.

    `ahead` gives the column's cells again from the top, for what those first cells leave open.
    """

    def __init__(
        self,
        name: str,
        options: ReadOptions,
        habits: Habits | None = None,
        ahead: Callable[[], Iterable[pl.Series]] = tuple,
        kind: Kind | None = None,
    ) -> None:
        self.name, self.kind, self.ahead = name, kind, ahead
        self.listed = options.missing
        self.numbers = Numbers(options.decimal, habits or Habits(), ahead)
        self.dates = Dates(options.dates, ahead)
        self.missing: Counter[str] = Counter()
        self.labels: set[str] = set()
        self.is_plain = True  # whether polars could have parsed every cell so far by itself
        self.is_lenient = False

    @property
    def takes_floats(self) -> bool:
        return self.kind in (None, Kind.NUMBER) and self.numbers.takes_floats

    def clean(self, cells: pl.Series, rows: Ints) -> pl.Series:
        """`cells` are String, or Float64 where they are known to be numbers.

        They must not bear the user's name for them, since polars takes "^a$" for a pattern.
        """
        if self.kind is None:
            kinds = map(self._kind_of, chain([cells], _lazily(self.ahead)))
            self.kind = next((kind for kind in kinds if kind is not None), Kind.NUMBER)
        try:
            return self._clean(cells)
        except Unreadable as fault:
            value = shown(as_text(cells.slice(fault.index, 1))[0])
            place = {"row": int(rows[fault.index]), "column": self.name, "value": value}
            raise FitlineError(fault.key, **place, **fault.values) from None

    def notes(self) -> list[Message]:
        notes = (self.dates if self.kind is Kind.DATE else self.numbers).notes(self.name)
        alike = defaultdict(list)
        for label in sorted(self.labels.difference(self.missing)):
            alike[name_key(label).rstrip(".。")].append(label)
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
        if self.kind is Kind.NUMBER:
            return self._numbers(cells)
        self.is_plain = False
        if self.kind is Kind.LABEL:
            return self._labels(as_text(cells))
        text = self._without_missing(as_text(cells))
        if self.kind is Kind.DATE:
            return self.dates.read(text)
        lower = narrow(text).str.to_lowercase()
        refuse(~lower.is_in(list(_TRUTHS)), "tables.not_a_truth")
        return lower == "true"

    def _numbers(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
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
        listed = MISSING_LABELS if self.listed is None else self.listed
        text = self._blank(text, distinct.filter(labels.is_in(["", *listed, *ERROR_CELLS])))
        if len(self.labels) + len(labels) <= _JUDGED:
            self.labels.update(labels)
        changed = labels != distinct
        return (
            text.replace(distinct.filter(changed), labels.filter(changed))
            if changed.any()
            else text
        )

    def _kind_of(self, cells: pl.Series) -> Kind | None:
        """What most of the cells are, or None if all are missing."""
        if not cells.count():
            return None
        if _DATE_NAME.search(self.name) and self._are_compact_dates(cells):
            return Kind.DATE
        if cells.dtype != pl.String:
            return Kind.NUMBER
        # Evenly spaced cells, so that a sorted column is judged by all of its parts.
        cells = cells.filter(cells != "")
        sample = cells.gather_every(len(cells) // _JUDGED + 1)
        if sample.cast(pl.Float64, strict=False).is_not_nan().sum() > len(sample) / 2:
            return Kind.NUMBER
        if self._is_missing(sample).all():
            sample = cells.filter(~self._is_missing(cells)).head(_JUDGED)
        if sample.is_empty():
            # Nothing but "None" and "-" is a column of labels; nothing but "NA" says nothing.
            return Kind.LABEL if cells.str.contains(r"(?i)none|nil|[无無]").any() else None
        text, counts = sample.filter(~self._is_missing(sample)).alias("cell").value_counts()
        if narrow(text).str.to_lowercase().is_in(list(_TRUTHS)).all():
            return Kind.TRUTH
        if not text.str.contains(r"\d|(?i:inf)").any():
            return Kind.LABEL
        for kind, test in ((Kind.NUMBER, are_numbers), (Kind.DATE, are_dates)):
            fits = test(text)
            # Many numbers beside one repeated word such as "unknown" are still numbers.
            if 2 * counts.filter(fits).sum() >= counts.sum() or 2 * fits.sum() > len(fits):
                return kind
        return Kind.LABEL

    def _are_compact_dates(self, cells: pl.Series) -> bool:
        text = as_text(cells.drop_nulls().head(_JUDGED)).str.strip_chars(SPACES)
        compact = text.filter(text.str.contains("^(?:19|20)[0-9]{6}$"))
        text = text.filter(~self._is_missing(text))
        return 2 * len(compact) > len(text) and 2 * are_dates(compact, True).sum() > len(text)


def _lazily(cells: Callable[[], Iterable[pl.Series]]) -> Iterable[pl.Series]:
    yield from cells()
