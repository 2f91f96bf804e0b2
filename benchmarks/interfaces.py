"""Other layouts, dtypes and jobs, each beside its fastest peer."""

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import fitline
from benchmarks import peers
from benchmarks.harness import columns, duration, race, regression, row, seconds, slopes

N, P = 3_000_000, 17


def _arrays(name, x, y, weights=None, rtol=1e-6):
    others = peers.on_arrays(x, y, weights, slow=False)
    race(name, lambda: slopes(fitline.ols(x, y, weights=weights)), others, 1, rtol)


def layouts():
    x, y = regression(N, P, seed=5)
    _arrays("3M x 17, column-major", np.asfortranarray(x), y)
    _arrays("every other row and column", x[::2, ::2], y[::2])
    _arrays("float32", x.astype("f4"), y.astype("f4"), rtol=1e-2)
    _arrays("integers", (x * 100).astype(int), y)
    _arrays("weights", x, y, np.random.default_rng(0).uniform(1, 2, N))
    _arrays("a close fit, noise 1e-3", *regression(N, P, seed=6, noise=1e-3))
    many = np.column_stack([y, -y + x[:, 0], np.sin(y)])
    race(
        "three responses",
        lambda: [slopes(fit) for fit in fitline.ols(x, many).values()],
        peers.on_arrays(x, many),
        1,
    )


def frames():
    rng = np.random.default_rng(7)
    frame = pl.DataFrame(columns(*regression(N, 6, seed=7)))
    gaps = frame.with_columns(x2=pl.when(pl.Series(rng.random(N) > 0.05)).then("x2"))
    race(
        "3M x 6, 5% missing",
        lambda: slopes(fitline.ols("y ~ .", gaps)),
        peers.on_polars(gaps, null_policy="skip"),
        1,
    )
    pieces = pl.concat(frame.iter_slices(70_000), rechunk=False)
    race(
        "a polars frame in 43 pieces",
        lambda: slopes(fitline.ols("y ~ .", pieces)),
        peers.on_polars(pieces),
        1,
    )

    def with_columns(table, **more):
        return lambda: peers.on_polars(table.with_columns(**more))["polars-ds on a frame"]()

    products = {"x7": pl.col("x1") * pl.col("x2"), "x8": pl.col("x3") * pl.col("x4")}
    race(
        "two interactions",
        lambda: slopes(fitline.ols("y ~ . + x1:x2 + x3:x4", frame)),
        {"polars-ds": with_columns(frame, **products)},
        1,
    )
    text = frame.with_columns(g=pl.Series(list("abcdefgh")).gather(rng.integers(0, 8, N)))
    dummies = {f"x_{level}": (pl.col("g") == level).cast(pl.Float64) for level in "bcdefgh"}
    race(
        "a text column of 8 levels",
        lambda: slopes(fitline.ols("y ~ .", text)),
        {"polars-ds": with_columns(text, **dummies)},
        1,
    )


def prediction():
    x, y = regression(10**7, 5, seed=8)
    ours, theirs = fitline.ols(x, y), LinearRegression().fit(x, y)
    race(
        "predicting 10M rows",
        lambda: ours.predict(x),
        {"scikit-learn": lambda: theirs.predict(x)},
        1,
    )
    race(
        "predicting one row",
        lambda: ours.predict(x[:1]),
        {"scikit-learn": lambda: theirs.predict(x[:1])},
    )
    table = pd.DataFrame(x, columns=list(ours.coef)[1:])
    race(
        "predicting a 10M-row pandas frame",
        lambda: ours.predict(table),
        {"scikit-learn": lambda: theirs.predict(table)},
        1,
    )
    design = sm.add_constant(x[: 10**6])
    ours, peer = fitline.ols(x[: 10**6], y[: 10**6]), sm.OLS(y[: 10**6], design).fit()
    intervals = {"statsmodels": lambda: peer.get_prediction(design).summary_frame()["obs_ci_lower"]}
    race(
        "intervals for 1M rows", lambda: ours.intervals(x[: 10**6])["prediction_low"], intervals, 1
    )


def growth():
    x, y = regression(10**7, 8, seed=9)
    jobs = {
        "the fit": lambda n: fitline.ols(x[:n], y[:n]).se,
        "HC3 and the summary": lambda n: fitline.ols(x[:n], y[:n], se="hc3").summary(),
        "the lasso": lambda n: fitline.lasso(x[:n], y[:n]),
    }
    for name, job in jobs.items():
        short, long = (seconds(lambda n=n, job=job: job(n))[0] for n in (10**6, 10**7))
        row(
            f"{name}, 10M x 8",
            duration(long),
            f"1M rows {duration(short)}",
            f"{long / short:.1f}x the time",
            "at most 10x",
        )


CASES = [layouts, frames, prediction, growth]
