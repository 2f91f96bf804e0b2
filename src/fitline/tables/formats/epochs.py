"""Dates in Stata, SPSS and SAS files: numbers whose display format says what they count."""

import re
from datetime import date
from typing import NamedTuple

import polars as pl

from fitline.tables.cells.clock import as_duration

_UNIX = date(1970, 1, 1)
_FIRST_DAY, _END_DAY = (date.min - _UNIX).days, (date.max - _UNIX).days + 1
_SECONDS = 86_400
_ORIGINS = {"Stata": date(1960, 1, 1), "SAS": date(1960, 1, 1), "SPSS": date(1582, 10, 14)}


class Count(NamedTuple):
    """What a column's numbers count."""

    kind: str  # "date", "moment", "duration", or "period" for weeks, months and so on
    per: int  # how many make a day, or for periods a year


_FORMATS = {
    "Stata": {
        Count("duration", 1000 * _SECONDS): r"%-?t[cC](?:[Hh]{2}|MM|mm|SS|s|[aA][mM]|[:._])+",
        Count("moment", 1000 * _SECONDS): r"%-?t[cC].*",
        Count("date", 1): r"%-?t?d.*",
        Count("period", 52): r"%-?tw.*",
        Count("period", 12): r"%-?tm.*",
        Count("period", 4): r"%-?tq.*",
        Count("period", 2): r"%-?th.*",
    },
    "SPSS": {
        Count("moment", _SECONDS): "DATETIME|YMDHMS",
        Count("date", _SECONDS): "[AEJS]?DATE|QYR|MOYR|WKYR",
        Count("duration", _SECONDS): "[DM]?TIME",
    },
    "SAS": {
        Count("moment", _SECONDS): (
            "DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT"
            "|(?:[BE]|IS)8601(?:D[NTXZ]|LX)"
        ),
        Count("date", 1): (
            "DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|WEEKDAT[EX]|WORDDAT[EX]|MONYY"
            "|YYMON|JULIAN|NLDATE[A-Z]*|(?:[BE]|IS)8601DA|EURDF(?:D[DE]|MY|WDX|WKX)|MINGUO|NENGO"
            "|YEAR|QTRR?|MONNAME|MONTH|DOWNAME|WEEKDAY|DAY"
        ),
        Count("duration", _SECONDS): (
            "TIME|TIMEAMPM|HHMM|HOUR|MMSS|TOD|NLTIM[A-Z]*|(?:[BE]|IS)8601(?:T[MXZ]|LZ)"
        ),
    },
}


def count_of(program: str, display: str) -> Count | None:
    """None for a format that shows a plain number."""
    # In SPSS and SAS a width follows the format's name, as in DATE9.
    name = display if program == "Stata" else display.upper().rstrip("0123456789.")
    formats = _FORMATS[program].items()
    return next((count for count, names in formats if re.fullmatch(names, name)), None)


def as_time(numbers: pl.Series, program: str, count: Count) -> pl.Series:
    """A Date, Datetime or Duration column, with null for what falls outside the years 1 to 9999."""
    numbers = numbers.cast(pl.Float64)
    if count.kind == "duration":
        return as_duration(numbers / count.per)
    if count.kind == "period":
        return _first_days(numbers.floor(), count.per)
    since = numbers - (_UNIX - _ORIGINS[program]).days * count.per
    since = since.set(~since.is_between(_FIRST_DAY * count.per, _END_DAY * count.per, "left"), None)
    if count.kind == "date":
        return (since.floor().cast(pl.Int64) // count.per).cast(pl.Date)
    ticks = (since * (_SECONDS * 10**6 // count.per)).round()
    return ticks.cast(pl.Int64).cast(pl.Datetime("us"))


def _first_days(periods: pl.Series, in_a_year: int) -> pl.Series:
    """Stata counts periods from 1960, and starts the first week of each year on 1 January."""
    periods = periods.set(~(periods / in_a_year + 1960).is_between(1, 10_000, "left"), None)
    whole = pl.lit(periods.cast(pl.Int64))
    year, part = whole // in_a_year + 1960, whole % in_a_year
    if in_a_year == 52:
        return pl.select(pl.date(year, 1, 1) + pl.duration(weeks=part)).to_series().alias("")
    return pl.select(pl.date(year, part * (12 // in_a_year) + 1, 1)).to_series().alias("")
