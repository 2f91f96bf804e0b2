"""One awkward table, and every route by which it can reach a fit."""

from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

# The first piece is tiny, one has no rows, and one has no complete row.
CUTS = (0, 3, 3, 30, 36, 90)


def table(seed=0):
    rng = np.random.default_rng(seed)
    n = CUTS[-1]
    frame = pd.DataFrame(
        {
            # Its first cells, written with a comma, could be thousands.
            "x": np.r_[1.125, 2.375, 3.625, rng.uniform(0.5, 4, n - 3).round(2)],
            # Its first cells could be numbers, and a rare level comes last.
            "g": ["07"] * 3
            + [*rng.choice(["07", "north", "north", "south", "west"], n - 5), "east", "east"],
            # Its first cells could be either day first or month first.
            "day": pd.Timestamp("2024-01-02") + pd.to_timedelta(np.arange(n), "D"),
            "w": rng.integers(1, 5, n).astype(float),
            "team": rng.choice(["a", "b"], n),
        }
    )
    signal = 2 * frame.x + 3 * (frame.g == "north") + 0.05 * np.arange(n)
    frame["y"] = (signal + rng.normal(size=n)).round(3)
    frame.loc[30:35, "y"] = np.nan
    return frame


def pieces(frame):
    return [frame[first:stop] for first, stop in pairwise(CUTS)]


def _as_text(frame):
    """As a European spreadsheet spells it."""
    spelled = {name: frame[name].map(lambda v: f"{v:g}".replace(".", ",")) for name in "xyw"}
    return frame.assign(**spelled, day=frame.day.dt.strftime("%d/%m/%Y")).replace("nan", None)


def _glob(frame, folder, suffix, write):
    for number, piece in enumerate(pieces(frame)):
        # Files need not agree on the order of their columns.
        write(piece[np.roll(piece.columns, number)], folder / f"part{number}.{suffix}")
    return str(folder / f"part*.{suffix}")


def _file(frame, path, write):
    write(frame, path, index=False)
    return path


def _hive(frame, folder):
    for number, piece in enumerate(pieces(frame)):
        runs = (piece.team != piece.team.shift()).cumsum()
        for run, rows in piece.groupby(runs):
            place = folder / "data [1]" / f"{number}-{run:02}" / f"team={rows.team.iloc[0]}"
            place.mkdir(parents=True)
            rows.drop(columns="team").to_parquet(place / "part.parquet", index=False)
    return str(folder / "data [1]" / "*" / "*" / "*.parquet")


def _dask(frames):
    import dask
    import dask.dataframe as dd

    return dd.from_delayed([dask.delayed(frame) for frame in frames], meta=frames[0][:0])


ROUTES = {
    "dict": lambda f, _: {name: f[name].tolist() for name in f},
    "dict of dicts": lambda f, _: f.to_dict() | {"y": f.y[::-1].to_dict()},
    "records": lambda f, _: f.to_dict("records"),
    "polars": lambda f, _: pl.from_pandas(f),
    "arrow": lambda f, _: pa.Table.from_pandas(f),
    "arrow dtypes": lambda f, _: pa.Table.from_pandas(f).to_pandas(types_mapper=pd.ArrowDtype),
    "text": lambda f, _: _as_text(f),
    "lazy": lambda f, _: pl.from_pandas(_as_text(f)).lazy(),
    "pieces": lambda f, _: pieces(f),
    "text pieces": lambda f, _: pieces(_as_text(f)),
    "category pieces": lambda f, _: [p.astype({"g": "category"}) for p in pieces(f)],
    "iterator": lambda f, _: iter(pieces(f.astype({"g": "category"}))),
    "csv": lambda f, folder: _file(f, folder / "t.csv", pd.DataFrame.to_csv),
    "xlsx": lambda f, folder: _file(f, folder / "t.xlsx", pd.DataFrame.to_excel),
    "tsv glob": lambda f, folder: _glob(
        _as_text(f), folder, "tsv", lambda p, path: p.to_csv(path, sep="\t", index=False)
    ),
    "parquet glob": lambda f, folder: _glob(
        f, folder, "parquet", lambda p, path: p.to_parquet(path, index=False)
    ),
    "hive": _hive,
    "dask": lambda f, _: _dask(pieces(_as_text(f))),
    "dask categories": lambda f, _: _dask(pieces(f)).astype({"g": "category"}),
}
each_route = pytest.mark.parametrize("route", ROUTES)
