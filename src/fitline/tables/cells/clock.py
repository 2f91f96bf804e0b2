"""Durations and times of day, which are numbers of days in files as they are in frames."""

import polars as pl

_IN_A_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def as_days(cells: pl.Series) -> pl.Series:
    """A Duration or Time column as floats."""
    unit = cells.dtype.time_unit if isinstance(cells.dtype, pl.Duration) else "ns"
    # NumPy divides, where polars would multiply by a rounded reciprocal.
    ticks = cells.to_physical().cast(pl.Float64).to_numpy()
    return pl.Series(ticks / _IN_A_DAY[unit], nan_to_null=True)


def as_duration(days: pl.Series) -> pl.Series:
    ticks = (days * _IN_A_DAY["us"]).round().cast(pl.Int64, strict=False)
    return ticks.cast(pl.Duration("us"))


def as_clock_text(cells: pl.Series) -> pl.Series:
    """A Duration column as a spreadsheet writes one: 26:05:00, or -0:00:01.5."""
    ticks = cells.dt.total_microseconds().abs()
    hour = 3_600_000_000
    sign = (cells.to_physical() < 0).replace_strict({True: "-", False: ""}, return_dtype=pl.String)
    rest = (ticks % hour * 1000).cast(pl.Time).dt.to_string(":%M:%S%.f")
    return sign + (ticks // hour).cast(pl.String) + rest
