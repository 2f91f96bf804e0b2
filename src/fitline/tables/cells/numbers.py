"""Numbers as people write them: decimal commas, thousands, signs, percentages and units."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from fitline.messages import Message
from fitline.tables.cells.style import Style
from fitline.tables.grid import Layout
from fitline.tables.spelling import (
    CURRENCY,
    NEGATIVE_LABELS,
    SPACES,
    STORED_POINT,
    UNIT,
    Look,
    look,
    narrow,
    narrow_cell,
)

_DIGITS = rf"[.,]?[0-9](?:[0-9.,' {STORED_POINT}]*[0-9])?\.?"
_NUMBER = (
    rf"^'?(?P<open>\()? ?(?P<sign>[-+])? ?(?P<money>{CURRENCY})? ?(?P<inner>[-+(])?"
    rf"(?P<digits>{_DIGITS})(?:[eE](?P<power>[-+]?[0-9]{{1,4}}))?"
    r" ?(?P<unit>[^-0-9().,+][^0-9()]*?[23]?)??(?P<close>[-)])?$"
)
_SPACED = "[1-9][0-9]{0,2}(?:[ '][0-9]{3})+"
_LAKHS = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_READS_WITH = {
    ".": rf"^(?:[0-9]*|{_SPACED}|[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+|{_LAKHS})"
    rf"(?:[.{STORED_POINT}][0-9]*)?$",
    ",": rf"^(?:[0-9]*|{_SPACED}|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+)(?:[,{STORED_POINT}][0-9]+)?$",
}
_OTHER = {".": ",", ",": "."}
_SAME_MONEY = {"元": "¥", "RMB": "¥", "CNY": "¥", "EUR": "€", "GBP": "£", "USD": "$", "US$": "$"}
_ENOUGH = 5000  # cells that, if they show a decimal mark, speak for their column
_SCALES = {"%": 2, "‰": 3}
_PLAIN = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf(?:inity)?)", re.I)
_MEASURE = re.compile(f"[%‰]|{CURRENCY}|{UNIT}")


class Unreadable(Exception):
    """The cell at `index` stops its column. The caller knows the row and the column's name."""

    def __init__(self, index: int, key: str, **values: object) -> None:
        self.index, self.key, self.values = index, key, values


def refuse(cells: pl.Series, key: str, **values: object) -> None:
    """Raise for the first cell that is marked True."""
    if cells.any():
        raise Unreadable(cells.arg_true()[0], key, **values)


@dataclass(frozen=True)
class Habits:
    """What the rest of the table says about its decimal mark, and how it spells a gap."""

    separator: str | None = None
    shown: frozenset[str] = frozenset()  # the decimal marks that numeric columns show
    gaps: tuple[str, ...] = ()  # their spellings of a missing value, which hold for labels too

    @classmethod
    def of(cls, layout: Layout, separator: str | None) -> "Habits":
        columns = [[row.cell(p) for row in layout.sample] for p in layout.numeric]
        # A spelling of a gap is short, and has no digit.
        words = {cell for column in columns for cell in column if not cell[-1:].isdigit()}
        gaps = tuple(
            cell
            for cell in sorted(words)
            if look(cell) is Look.MISSING and cell.lower() not in NEGATIVE_LABELS
        )
        if separator != ";" and not any(re.search("[,，]", "".join(c)) for c in columns):
            return cls(separator, gaps=gaps)
        shown = set()
        for column in columns:
            values = (narrow_cell(cell) for cell in column if look(cell) is Look.VALUE)
            found = (re.match(_NUMBER, cell) for cell in values)
            reads = [
                [mark for mark in _OTHER if re.match(_READS_WITH[mark], number["digits"])]
                for number in filter(None, found)
            ]
            marks = [marks[0] for marks in reads if len(marks) == 1]
            if marks:
                shown.add(max(sorted(_OTHER), key=marks.count))
        return cls(separator, frozenset(shown), gaps)

    def mark_for(self, seen: str, usual: str | None = None) -> str | None:
        """The decimal mark to assume for 1,204 or 1.204, if any. `seen` is its punctuation.

        `usual` is the column's mark in other tables. It holds unless this one speaks against it.
        """
        own = self._own_mark(seen)
        if usual is None:
            return own
        is_argued = self.shown or self.separator in (",", ";")
        return None if is_argued and own not in (None, usual) else usual

    def _own_mark(self, seen: str) -> str | None:
        if len(self.shown) > 1:
            return "." if seen == "." and self.separator == "," else None
        if "," in self.shown:
            return ","
        if self.separator != ";":
            return "."
        if seen == ",":
            return None if self.shown else ","
        return "." if self.shown else None


def split(text: pl.Series) -> pl.DataFrame:
    """The parts of each number; all null where a cell is not shaped like one."""
    # Some exports write ="12" to keep a spreadsheet from changing the cell.
    return narrow(text).str.replace('^="(.*)"$', "$1").str.extract_groups(_NUMBER).struct.unnest()


def is_number(cell: str) -> bool:
    """Whether a cell speaks for a numeric column, as "12 kg" and "1.5 bar" do, but not "3rd"."""
    cell = narrow_cell(cell).strip(SPACES)
    if _PLAIN.fullmatch(cell):
        return True
    parts = re.match(_NUMBER, re.sub('^="(.*)"$', r"\1", cell)) if len(cell) < 500 else None
    if parts is None or not any(re.match(reads, parts["digits"]) for reads in _READS_WITH.values()):
        return False
    unit = parts["unit"]
    return not unit or bool(_MEASURE.fullmatch(unit) or re.search("[.,][0-9]+$", parts["digits"]))


def are_numbers(text: pl.Series) -> pl.Series:
    return pl.Series(list(map(is_number, text)), dtype=pl.Boolean)


def rough_values(column: pl.Series, habits: Habits) -> pl.Series:
    """The cells that read as numbers, without complaint about the others."""
    if column.dtype != pl.String:
        return column
    mark = habits.mark_for(",") or "."
    values = _plain(column, mark)
    if values.count() == column.count():
        return values
    others = (values.is_null() & column.is_not_null()).arg_true()
    return values.scatter(others, _values(split(column.gather(others)), mark))


class Numbers:
    """Reads one column, block after block, and holds it to the style that it began with."""

    def __init__(
        self, style: Style, habits: Habits, ahead: Callable[[], Iterable[pl.Series]]
    ) -> None:
        self.habits, self.ahead = habits, ahead
        self.mark, self.usual_mark = style.mark, style.usual_mark
        self.unit, self.money, self.are_fractions = style.unit, style.money, style.are_fractions
        # A model knows its unit, so new rows need not repeat it.
        self.takes_bare = style.is_replayed and self.unit not in _SCALES
        self.styles: dict[str, None] = {}

    @property
    def takes_floats(self) -> bool:
        """Whether numbers that polars parsed by itself mean what they would mean here."""
        mark = self.mark or self.habits.mark_for(".", self.usual_mark)
        return (not self.unit or self.takes_bare) and mark == "."

    def check_bare(self, values: pl.Series) -> None:
        """Refuse numbers that are stored as such, if the column's other cells have a unit."""
        if self.unit and self.unit not in _SCALES and not self.takes_bare:
            refuse(values.is_not_null(), "tables.other_unit", unit=self.unit)

    def note_floats(self, values: pl.Series) -> None:
        if self.mark is None and _has_fractions(values):
            self.mark = "."
        if self.unit is None and values.count():
            self.unit, self.are_fractions = "", not (np.abs(values.to_numpy()) > 1).any()

    def read(self, text: pl.Series) -> pl.Series:
        """Float64 for cells that are null or must be numbers."""
        self.mark = self.mark or self._settle(text)
        mark = self.mark or "."
        values = _plain(text, mark)
        if mark == "," and _has_fractions(values):
            self.styles["decimal_comma"] = None
        if values.count() == text.count() and (not self.unit or self.takes_bare):
            self.note_floats(values)
            return values
        others = (values.is_null() & text.is_not_null()).arg_true()
        parts = split(text.gather(others))
        values.scatter(others, _values(parts, mark))
        is_bad = values.is_null() & text.is_not_null()
        if is_bad.any():
            first = is_bad.arg_true()[0]
            if _values(split(text.slice(first, 1)), _OTHER[mark]).count():
                raise Unreadable(first, "tables.other_mark", mark=mark, other=_OTHER[mark])
            raise Unreadable(first, "tables.not_a_number")
        self._check_style(values, parts, others)
        return values

    def notes(self, column: str) -> list[Message]:
        return [
            Message(f"tables.read_{style}", column=column, unit=self.unit, money=self.money)
            for style in self.styles
        ]

    def _settle(self, text: pl.Series) -> str | None:
        """The column's decimal mark, or None while no cell depends on it."""
        if not text.str.contains("[.,．，]").any():
            return None
        digits = split(text.head(_ENOUGH))["digits"]
        if len(text) > _ENOUGH and _shown_mark(digits) is None:
            digits = split(text)["digits"]
        point, comma = (digits.str.contains(_READS_WITH[mark]) for mark in ".,")
        is_open = (point & comma & digits.str.contains("[.,]")).fill_null(False)
        mark = _shown_mark(digits)
        if not is_open.any():
            return mark
        first = is_open.arg_true()[0]
        seen = "," if "," in digits[first] else "."
        assumed = self.habits.mark_for(seen, self.usual_mark)
        if mark is None and assumed != seen:
            marks = (_shown_mark(split(more.unique())["digits"]) for more in self.ahead())
            mark = next(chain(filter(None, marks), [None]))
        elif mark and seen == assumed != mark:
            # One mistyped mark must not multiply the rest of the column by a thousand.
            has_both = digits.str.contains(r"\..*[.,]|,.*[.,]").any()
            if not has_both and (point != comma).sum() < max(2, is_open.sum() / 10):
                mark = assumed = None
        if not (mark or assumed):
            raise Unreadable(first, "tables.open_mark")
        return mark or assumed

    def _check_style(self, values: pl.Series, parts: pl.DataFrame, at: pl.Series) -> None:
        """Refuse a cell whose unit or currency differs from the column's, and record the style."""

        def spread(part: pl.Series) -> pl.Series:
            return pl.repeat("", len(values), eager=True).scatter(at, part.fill_null(""))

        unit = parts["unit"].str.strip_chars()
        is_money = unit.str.contains(f"^(?:{CURRENCY}|元)$").fill_null(False)
        money = spread(unit.zip_with(is_money, parts["money"])).replace(_SAME_MONEY)
        units = spread(unit.set(is_money, ""))
        is_there = values.is_not_null()
        if self.unit is None and is_there.any():
            self.unit = units.filter(is_there).mode().sort()[0]
            self.are_fractions = bool((values.filter(units == "").abs() <= 1).all())
        differs = is_there & (units != (self.unit or ""))
        if self.unit in _SCALES:
            differs &= ~((units == "") & (values.abs() <= 1))
        elif self.are_fractions and not self.unit:
            differs &= units != "%"
        elif self.takes_bare:
            differs &= units != ""
        unwanted = "reading.unwanted_unit" if self.takes_bare else "tables.not_a_number"
        refuse(differs, "tables.other_unit" if self.unit else unwanted, unit=self.unit)
        if (money != "").any():
            self.money = self.money or money.filter(money != "").mode().sort()[0]
            refuse((money != "") & (money != self.money), "tables.other_unit", unit=self.money)
        ends_in_minus = spread(parts["close"]) == "-"
        if ends_in_minus.sum() == 1 and "negatives" not in self.styles:
            refuse(ends_in_minus, "tables.not_a_number")
        grouping = _OTHER[self.mark or "."]
        styles = {
            "decimal_comma": self.mark == "," and parts["digits"].str.contains(",").any(),
            f"thousands_{'comma' if grouping == ',' else 'point'}": parts["digits"]
            .str.contains(grouping, literal=True)
            .any(),
            "percent": (units == "%").any(),
            "unit": self.unit not in (None, "", *_SCALES),
            "money": self.money,
            "negatives": parts["close"].count(),
        }
        self.styles |= dict.fromkeys(style for style, is_used in styles.items() if is_used)


def _has_fractions(values: pl.Series) -> bool:
    parts = (part.to_numpy() for part in (values.head(64), values))
    return any((part > np.floor(part)).any() for part in parts)


def _plain(text: pl.Series, mark: str) -> pl.Series:
    """The cells that need nothing but parsing."""
    text = text.str.strip_chars(" ")
    if mark == ",":
        text = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _shown_mark(digits: pl.Series) -> str | None:
    point, comma = (digits.str.contains(_READS_WITH[mark]) for mark in ".,")
    points, commas = int((point & ~comma).sum()), int((comma & ~point).sum())
    return None if not points + commas else "." if points >= commas else ","


def _values(parts: pl.DataFrame, mark: str) -> pl.Series:
    digits, close = pl.col("digits"), pl.col("close").fill_null("")
    signs = pl.concat_str("open", "sign", "inner", "close", ignore_nulls=True)
    # The percent sign goes into the exponent, since 5.5 / 100 is not the float 0.055.
    scale = pl.col("unit").replace_strict(_SCALES, default=0, return_dtype=pl.Int32).fill_null(0)
    spelled = pl.concat_str(
        pl.when((close != "") | (signs == "-")).then(pl.lit("-")).otherwise(pl.lit("")),
        digits.str.replace_all(f"[ '{_OTHER[mark]}]", "").str.replace(f"[,{STORED_POINT}]", "."),
        pl.lit("e"),
        pl.col("power").cast(pl.Int32).fill_null(0) - scale,
    )
    is_valid = digits.str.contains(_READS_WITH[mark]) & signs.is_in(["", "+", "-", "()"])
    return parts.select(pl.when(is_valid).then(spelled.cast(pl.Float64, strict=False))).to_series()
