"""Fitting from files."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm

import fitline
from benchmarks.harness import columns, duration, python, race, regression, row, seconds, slopes

WORKBOOK = Path(__file__).parents[2] / "shared/reference/datasets/weights_heights.xls"
SCRIPT = """
import sys, pandas, statsmodels.formula.api as smf
fit = smf.ols("Weight ~ Height", pandas.read_excel(sys.argv[1])).fit()
print(fit.summary(), fit.get_prediction({"Height": [70]}).summary_frame())
"""


def table(n, p=10):
    return pl.DataFrame(columns(*regression(n, p))).with_columns(pl.all().round(6))


def with_statsmodels(frame):
    return sm.OLS(frame.pop("y"), sm.add_constant(frame)).fit().params.to_numpy()[1:]


def command():
    if not WORKBOOK.exists():
        row("the whole command", "skipped: needs ../shared/reference")
        return
    words = [
        sys.executable,
        "-m",
        "fitline",
        "ols",
        WORKBOOK,
        "Weight ~ Height",
        "--predict",
        "Height=70",
    ]
    script = {"pandas and statsmodels": lambda: python(SCRIPT, WORKBOOK) and None}
    race(
        "the whole command, 25,000-row .xls",
        lambda: subprocess.run(words, capture_output=True, check=True),
        script,
        2,
    )


def csv():
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("short.csv", "long.csv")]
        for path, n in zip(paths, (96_000, 960_000), strict=True):
            table(n).write_csv(path)
        parse = {"polars, parsing only": lambda: pl.read_csv(paths[1]).is_empty() or None}
        long = race(
            f"a {paths[1].stat().st_size / 1e6:.0f} MB CSV",
            lambda: slopes(fitline.ols("y ~ .", paths[1])),
            parse,
            0.59,
        )
        short, _ = seconds(lambda: slopes(fitline.ols("y ~ .", paths[0])))
        row(
            "the same, over a tenth of its rows",
            duration(short),
            ratio=f"{long / short:.1f}x the time",
            target="at most 10x",
        )


def workbook():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.xlsx")
        table(200_000, 4).write_excel(path, column_formats=dict.fromkeys(["y"], "General"))
        theirs = {"pandas and statsmodels": lambda: with_statsmodels(pd.read_excel(path))}
        race("a 200,000 x 5 .xlsx", lambda: slopes(fitline.ols("y ~ .", path)), theirs, 5)


def parquet():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        table(3_000_000).with_columns(
            note=pl.Series(np.arange(3_000_000)).cast(pl.String)
        ).write_parquet(path)
        from benchmarks.peers import on_polars

        def theirs():
            return on_polars(pl.read_parquet(path, columns=list(range(11))))[
                "polars-ds on a frame"
            ]()

        formula = "y ~ " + " + ".join(f"x{j + 1}" for j in range(10))
        race(
            "a 3M x 10 Parquet file",
            lambda: slopes(fitline.ols(formula, path)),
            {"polars and polars-ds": theirs},
        )


CASES = [command, csv, workbook, parquet]
