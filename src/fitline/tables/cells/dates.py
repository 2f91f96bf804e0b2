"""Dates and times in their usual spellings."""

from collections.abc import Callable, Iterable
from itertools import chain

import polars as pl

from fitline.messages import Message
from fitline.tables.cells.numbers import Unreadable, refuse
from fitline.tables.cells.style import Style
from fitline.tables.spelling import MONTH, MONTHS, narrow

_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,9})?)?$"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\(?(?:星期|周|週)[一二三四五六日天]\)?"
_CLOCK = (
    r"(?:t|,? +|[日号號] *)(?P<half>上午|下午)? ?(?P<hour>[0-9]{1,2})"
    r"[:时時](?P<minute>[0-9]{1,2})分?"
    r"(?::?(?P<second>[0-9]{1,2})秒?(?:[.,](?P<fraction>[0-9]{1,9}))?)? ?(?P<noon>[ap]\.?m\.?)?"
    r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[-+][0-9]{2}(?::?[0-9]{2})?)?$"
)
# Unix's date and C's ctime put the clock before the year.
_LATE_YEAR = r"( [0-9]{2}:[0-9]{2}:[0-9]{2}(?: utc| gmt| [-+][0-9]{4})?)( [12][0-9]{3})$"
_SMALL, _YEAR, _ANY_YEAR = "([0-9]{1,2})", "([12][0-9]{3})", "([12][0-9]{3}|[0-9]{2})"
_DAY = f"{_SMALL}(?:st|nd|rd|th)?"
# Each spelling is rewritten as "year month day", or "a b c ?" if its order is open.
_SPELLINGS = [
    (rf"([0-9]{{4}}) ?[-/.] ?{_SMALL} ?[-/.] ?{_SMALL}\.?", "$1 $2 $3"),
    (f"{_ANY_YEAR} ?年 ?{_SMALL} ?月 ?{_SMALL} ?[日号號]?", "$1 $2 $3"),
    (f"{_YEAR}(?:[-m]([0-9]{{2}})|/{_SMALL}| ?年 ?{_SMALL} ?月份?)", "$1 $2$3$4 1"),
    (f"(?:{_SMALL}/|([0-9]{{2}})-){_YEAR}", "$3 $1$2 1"),
    (f"{_SMALL}[-/]{_SMALL}[-/]{_ANY_YEAR}", "$1 $2 $3 ?"),
    (rf"{_SMALL}\. ?{_SMALL}\. ?{_YEAR}\.?", "$1 $2 $3 ?"),
    (f"{_SMALL} {_SMALL} {_YEAR}", "$1 $2 $3 ?"),
    (r"([0-9]{2})\.([0-9]{2})\.([0-9]{2})", "$1 $2 $3 ?"),
    (f"{_YEAR}[-/ ]({MONTH})[-/ ]{_SMALL}", "$1 $2 $3"),
    (f"{_DAY}[-/. ]*({MONTH})[-/., ]*{_ANY_YEAR}", "$3 $2 $1"),
    (f"({MONTH})[-/. ]+{_DAY}[-/, ]+{_ANY_YEAR}", "$3 $1 $2"),
    (f"({MONTH})(?:[-/., ]*{_YEAR}|-([0-9]{{2}}))", "$2$3 $1 1"),
]
_COMPACT = (f"{_YEAR}([0-9]{{2}})([0-9]{{2}})", "$1 $2 $3")
_FIELDS = r"^=(?P<a>[0-9]+) (?P<b>[0-9a-z]+) (?P<c>[0-9]+)(?P<open> \?)?$"
_ORDERS = {"day-first": "cba", "month-first": "cab", "year-first": "abc"}


def are_dates(text: pl.Series, compact: bool = False) -> pl.Series:
    """Which cells are a date in some order. With `compact`, 20240105 is one too."""
    parts = _split(text, compact)
    readings = (_moments(parts, order).is_not_null() for order in _ORDERS)
    return pl.select(pl.any_horizontal(*readings)).to_series()


class Dates:
    """Reads one column, block after block, in one order of day and month."""

    def __init__(self, style: Style, ahead: Callable[[], Iterable[pl.Series]]) -> None:
        self.order, self.usual_order, self.is_zoned = style.order, style.usual_order, style.is_zoned
        self.ahead = ahead
        self.used_order = False

    def read(self, text: pl.Series) -> pl.Series:
        """Datetimes, in UTC if offsets are given, for cells that are null or must be dates."""
        if text.str.contains(_ISO).all():
            padded = (text + "T00:00:00").zip_with(text.str.len_bytes() == 10, text)
            values = _from_iso(padded.str.replace(" ", "T", literal=True))
            is_zoned = pl.repeat(False, len(text), eager=True)
        else:
            distinct = text.drop_nulls().unique(maintain_order=True)
            index = text.replace_strict(distinct, range(len(distinct)), return_dtype=pl.UInt32)
            parts = _split(distinct, compact=True)
            if parts["open"].count():
                self.used_order = True
                self.order = self.order or self._settle(parts, index)
            values = _moments(parts, self.order or "day-first").gather(index)
            is_zoned = parts["zone"].is_not_null().gather(index)
        key = "tables.not_a_date_in_order" if self.used_order else "tables.not_a_date"
        refuse(values.is_null() & text.is_not_null(), key, order=self._order_name())
        if self.is_zoned is None and text.count():
            self.is_zoned = is_zoned.filter(text.is_not_null())[0]
        refuse((is_zoned != bool(self.is_zoned)) & text.is_not_null(), "tables.mixed_zones")
        return values

    def notes(self, column: str) -> list[Message]:
        key = "tables.read_dates_in_order" if self.used_order else "tables.read_dates"
        notes = [Message(key, column=column, order=self._order_name())]
        return notes + [Message("tables.read_zones", column=column)] * bool(self.is_zoned)

    def _order_name(self) -> Message:
        return Message(f"tables.{(self.order or 'day-first').replace('-', '_')}")

    def _settle(self, parts: pl.DataFrame, index: pl.Series) -> str | None:
        """The order that the cells show, here or further down; None if it changes nothing here."""
        is_open = parts["open"].is_not_null()
        first = is_open.gather(index).arg_true()[0]
        order, usual = _shown_order(parts), self.usual_order
        if usual and _moments(parts, usual).count() >= _moments(parts, order or usual).count():
            order = None  # these cells read as well in the usual order as in any other
        if order and _may_start_with_year(parts.filter(is_open)):
            raise Unreadable(first, "tables.open_year")
        if order and _was_half_converted(parts):
            raise Unreadable(first, "tables.half_converted")
        differs = is_open & (parts["a"].str.zfill(2) != parts["b"].str.zfill(2))
        if order or not (usual or differs.any()):
            return order
        if usual:
            return usual
        later = (_shown_order(_split(more.unique())) for more in self.ahead())
        if order := next(chain(filter(None, later), [None])):
            return order
        raise Unreadable(differs.gather(index).arg_true()[0], "tables.open_order")


def _split(text: pl.Series, compact: bool = False) -> pl.DataFrame:
    """The three fields of each date, and those of its time of day."""
    text = narrow(text).str.to_lowercase().str.replace(_WEEKDAY, "").str.replace(_LATE_YEAR, "$2$1")
    day = text.str.replace(_CLOCK, "").str.replace("^=", "?")
    for pattern, fields in [*_SPELLINGS, *[_COMPACT] * compact]:
        day = day.str.replace(f"^{pattern}$", f"={fields}")
    return pl.DataFrame(
        [
            *day.str.extract_groups(_FIELDS).struct.unnest(),
            *text.str.extract_groups(_CLOCK).struct.unnest(),
        ]
    )


def _moments(parts: pl.DataFrame, order: str) -> pl.Series:
    year, month, day = (
        pl.when(pl.col("open").is_null()).then(settled).otherwise(field)
        for settled, field in zip("abc", _ORDERS[order], strict=True)
    )
    # Two-digit years turn at 69, as in C's strptime.
    century = pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))
    year = pl.when(year.str.len_bytes() == 2).then(century + year).otherwise(year)
    month = month.str.head(3).replace(MONTHS, [str(number) for number in range(1, 13)])
    hour = pl.col("hour").cast(pl.Int32).fill_null(0)
    half = pl.coalesce("half", "noon").str.head(1)
    hour = (
        pl.when(half.is_null() | (hour > 12))
        .then(hour)
        .otherwise(hour % 12 + 12 * half.is_in(["p", "下"]).cast(pl.Int32))
    )
    clock = (pl.col(name).fill_null("0") for name in ("minute", "second"))
    iso = pl.format(
        "{}-{}-{}T{}:{}:{}.{}",
        year,
        *(field.str.zfill(2) for field in (month, day, hour.cast(pl.String), *clock)),
        pl.col("fraction").fill_null("0"),
    )
    offset = pl.col("zone").str.replace_all("[^-+0-9]", "").str.pad_end(5, "0").cast(pl.Int32)
    minutes = (offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)).fill_null(0)
    found = parts.select(iso=iso.str.extract("^([0-9]{4}-.*)"), lag=pl.duration(minutes=minutes))
    return _from_iso(found["iso"]) - found["lag"]


def _from_iso(text: pl.Series) -> pl.Series:
    return text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)


def _shown_order(parts: pl.DataFrame) -> str | None:
    valid = {order: _moments(parts, order).count() for order in _ORDERS}
    if valid["year-first"] > max(valid["day-first"], valid["month-first"]) + len(parts) / 10:
        return "year-first"
    if valid["day-first"] == valid["month-first"]:
        return None
    return max(("day-first", "month-first"), key=valid.__getitem__)


def _may_start_with_year(parts: pl.DataFrame) -> bool:
    """Whether dates such as 24/01/05 are as likely to begin with their year as to end with it."""
    fits = (
        _moments(parts, "year-first").count() == len(parts) == _moments(parts, "day-first").count()
    )
    return fits and parts["a"].n_unique() < parts["c"].n_unique()


def _was_half_converted(parts: pl.DataFrame) -> bool:
    """Whether a spreadsheet took the dates that it could in its own order, and left the rest."""
    fields = parts.select(pl.col("a", "b", "c").cast(pl.Int32, strict=False), "open").drop_nulls(
        "b"
    )
    text, converted = (fields.filter(pl.col("open").is_null() == side) for side in (False, True))
    could_not = ((text["a"] > 12) | (text["b"] > 12)).all()
    return len(converted) > 1 and bool(could_not and (converted["c"] <= 12).all())
