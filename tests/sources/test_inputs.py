"""Every kind of input in memory, and every kind of bad one."""

import datetime
import decimal
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from support import ELEVEN, STUDENTS, close

from fitline import FitlineError, ols
from fitline.results.result import analysis_of

FRAME = pd.DataFrame(ELEVEN)
X, Y = FRAME.drop(columns="y").to_numpy(), FRAME.y.to_numpy()
EXPECTED = sm.OLS(Y, sm.add_constant(X)).fit()


@pytest.mark.parametrize(
    "data",
    [
        ELEVEN,
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.astype(object),
        FRAME.astype(str),
        FRAME.to_records(index=False),
        FRAME.to_dict("records"),
        FRAME.to_dict(),
        FRAME.map(lambda v: decimal.Decimal(str(v))),
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME).lazy(),
        pa.table(FRAME),
        [FRAME[:4], pl.from_pandas(FRAME[4:].iloc[:, ::-1])],
    ],
    ids=lambda data: type(data).__name__,
)
def test_tables(data):
    fit = ols("y ~ .", data)
    close([*fit.coef.values(), *fit.se.values()], [*EXPECTED.params, *EXPECTED.bse])
    close(fit.predict(data), EXPECTED.fittedvalues)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "make_x", [np.array, np.matrix, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, np.ma.array]
)
@pytest.mark.parametrize(
    "make_y", [list, np.matrix, np.vstack, pd.Series, pl.Series, pa.array, pd.DataFrame]
)
def test_arrays(make_x, make_y):
    fit = ols(make_x(X), make_y(Y))
    close(fit.coef, EXPECTED.params)
    close(fit.predict(make_x(X)), EXPECTED.fittedvalues)
    close(fit.predict(X[3]), EXPECTED.fittedvalues[3:4])
    close(fit.score(X, Y).r2, EXPECTED.rsquared)


@pytest.mark.parametrize("at", [0, 4])
def test_a_column_of_ones(at):
    x = np.insert(X, at, 1.0, axis=1)
    expected = sm.OLS(Y, x).fit()
    own = ols(x, Y, intercept=False)
    close(
        [*own.coef.values(), own.r2, own.f], [*expected.params, expected.rsquared, expected.fvalue]
    )
    both = ols(x, Y)
    assert list(both.aliases) == [f"x{at + 1}"]
    for fit in (own, both):
        close(fit.predict(x), expected.fittedvalues)


def test_several_responses_each_keep_their_rows():
    data = FRAME.assign(z=np.log(Y))
    for table in (data, data.assign(z=data.z.where(data.index != 3))):
        fits = ols("y + z ~ x1 + poly(x2, 2)", table, se="hc1")
        for name in "yz":
            alone = ols(f"{name} ~ x1 + poly(x2, 2)", table, se="hc1")
            close(fits[name].se, alone.se)
            assert fits[name].summary() == alone.summary()
    assert fits.predict(data).shape == (11, 2)
    assert fits.table().columns[:2] == ["response", "term"]
    close(ols(X, np.column_stack([Y, -Y]))["y2"].coef, -EXPECTED.params)


def test_missing_values_in_every_spelling():
    expected = ols([1, 2, 4, 5], [2, 1, 5, 4]).coef
    gaps = [
        [1, 2, None, 4, 5],
        pd.array([1, 2, None, 4, 5]),
        pl.Series([1, 2, None, 4, 5], dtype=pl.Int8),
    ]
    for x in [*gaps, np.ma.masked_equal([1, 2, 9, 4, 5], 9), [1, 2, pd.NA, 4, 5]]:
        close(ols("y ~ x", {"x": x, "y": [2, 1, 3, 5, 4]}).coef, expected)


def test_missing_values_in_a_large_array():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(150_000, 3)), rng.normal(size=150_000)
    x[149_001, 1] = np.nan
    fit = ols(x, y)
    close(fit.coef, ols(np.delete(x, 149_001, 0), np.delete(y, 149_001)).coef)
    assert analysis_of(fit).provenance.tally.examples == (149_001,)


def test_dates_of_every_library():
    days = [datetime.date(2024, 1, d) for d in (1, 2, 4, 8)]
    for dates in (
        days,
        pl.Series(days),
        pd.to_datetime(days, utc=True),
        np.array(days, "M8[ns]"),
        list(map(str, days)),
    ):
        close(ols("y ~ t", {"t": dates, "y": [1, 2, 4, 8]}).coef, [-19722, 1])


def test_declared_levels_keep_their_order():
    labels, y = ["low", "high", "low", "high"], [1, 5, 2, 7]
    for g in (
        pd.Categorical(labels, ["low", "high"]),
        pl.Series(labels, dtype=pl.Enum(["low", "high"])),
    ):
        assert list(ols("y ~ g", {"g": g, "y": y}).coef) == ["Intercept", "g[high]"]
    assert list(ols("y ~ C(g)", {"g": [10, 9, 10, 9], "y": y}).coef) == ["Intercept", "C(g)[10]"]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([], []), {}, "no rows"),
        (("y ~ x", {"x": [], "y": []}), {}, "no rows"),
        (("y ~ x", {"x": [None, 1], "y": [1, None]}), {}, r"each of the 2 rows.*x \(1\)"),
        (([1, 2, 3], [1, 2]), {}, "3 rows and y has 2"),
        (("y ~ x", {"x": [1, 2, 3], "y": [1, 2]}), {}, "x has 3 rows and y has 2"),
        (([[1, 2], [3]], [1, 2]), {}, "differ in length"),
        (([1, np.inf, 3], [1, 2, 3]), {}, "x1 is infinite .* row 1"),
        (([1, 2, 3], [1, 2, 3]), {"weights": [1, np.inf, 1]}, "weights is infinite"),
        (([1, 2, 3], [1, 2, 3]), {"weights": [0, 0, 0]}, "weight zero"),
        (([1, 2, 3], [1, 2, 3]), {"weights": [1, 1]}, "weights has 2"),
        (([1, 2, 3], [1, 2, 3]), {"weights": list("abc")}, "must be numbers"),
        (("log(y) ~ x", {"x": [1, 2, 3], "y": [1, 0, 3]}), {}, r"log\(y\) .* row 1, where y = 0"),
        (([1j, 2, 3], [1, 2, 3]), {}, "complex"),
        ((np.ones((2, 2, 2)), [1, 2]), {}, "rows and columns"),
        (("y ~ x", 5), {}, "rows and columns"),
        (("y ~ x",), {}, "needs a formula and data"),
        ((ELEVEN, "y ~ x1"), {}, "formula comes first"),
        (("y ~ x", "absent.csv"), {}, "absent.csv"),
        (
            ("y ~ x", pd.DataFrame([[1, 2, 3]], columns=list("xxy"))),
            {},
            "More than one column is named x",
        ),
        ((X, Y), {"wieghts": 1}, "Did you mean weights"),
        ((X, Y), {"head": 0}, "head=0"),
        ((X, Y), {"test": 11}, "leave none"),
        ((X, Y), {"test": 1.5}, "test=1.5"),
        ((X, Y), {"sheet": 2}, "sheet"),
        ((X, Y), {"se": "hc9"}, "hc3"),
        ((X, Y), {"lags": 2}, "only with"),
        ((X, Y), {"se": "hc3", "cluster": Y}, "together"),
        ((X, Y), {"lang": "fr"}, "en, zh"),
        (("y ~ z", ELEVEN), {"lang": "zh"}, "没有列 z"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(FitlineError, match=message):
        ols(*arguments, **options)


def test_a_fit_is_immutable_and_notices_changed_data():
    fit = ols("weight ~ height", STUDENTS)
    fit.coef["height"] = 0
    assert fit.coef["height"] != 0
    with pytest.raises(AttributeError):
        fit.n = 3
    with pytest.raises(ValueError, match="read-only"):
        fit.residuals[0] = 0
    for size in (50, 200_000):
        x, y = np.random.default_rng(0).normal(size=(2, size))
        fit = ols(x, y)
        y[5] += 1
        if size == 50:
            close(fit.residuals @ fit.residuals, fit.rss)
            continue
        for late in (lambda f: f.residuals, lambda f: f.influence(), lambda f: f.summary()):
            with pytest.raises(FitlineError, match="changed"):
                late(fit)


def test_holding_out_is_reproducible_and_keeps_rows_together():
    fit = ols(X, Y, test=0.2, seed=3)
    rows = fit.test_rows()
    assert rows.equals(
        ols("y ~ .", [FRAME[:5], FRAME[5:]], test=3, seed=3)
        .test_rows()
        .with_columns(rows["predicted", "error"])
    )
    close(rows["actual"], Y[rows["row"]])
    close(fit.coef, ols(np.delete(X, rows["row"], 0), np.delete(Y, rows["row"])).coef)
    counts = np.bincount(
        np.concatenate([ols(X, Y, test=3, seed=s).test_rows()["row"] for s in range(220)])
    )
    assert counts.min() > 35
    assert counts.max() < 85


def large_slope(seed):
    x = np.random.default_rng(seed).normal(size=(150_000, 3))
    return ols(x, seed * x[:, 0] + np.sin(x[:, 1] * 99), se="hc1").coef["x1"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_forks_and_pickles():
    expected = list(map(large_slope, range(4)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(large_slope, range(4))) == expected
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.map_async(large_slope, range(4)).get(120) == expected
    fit = ols("y ~ .", ELEVEN)
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


def test_a_small_fit_loads_nothing_heavy():
    code = "import sys, fitline; str(fitline.ols([1, 2, 3, 4], [1, 3, 2, 5])); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert not {"numba", "pandas", "polars", "matplotlib", "sklearn", "scipy.stats"} & set(
        loaded.split()
    )
