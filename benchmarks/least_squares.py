"""Least squares in memory. Our time includes standard errors; the peers' need not."""

import os
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.formula.api as smf

import fitline
from benchmarks import peers
from benchmarks.harness import columns, duration, python, race, regression, row, shape, slopes

SHAPES = [
    (10**7, 1),
    (8 * 10**6, 4),
    (5 * 10**6, 10),
    (2 * 10**6, 30),
    (1_500_000, 57),
    (10**6, 100),
]


def _tall(n, p):
    x, y = regression(n, p)
    frame = pl.DataFrame(columns(x, y))
    table = pd.DataFrame(columns(x, y))
    race(
        f"{shape(n, p)}, row-major array",
        lambda: slopes(fitline.ols(x, y)),
        peers.on_arrays(x, y, slow=p <= 10) | peers.on_polars(frame),
        2,
    )
    others = peers.on_arrays(table.drop(columns="y"), table["y"], slow=False)
    others.pop("scikit-learn" if len(others) > 1 else "", None)
    race(
        f"{shape(n, p)}, polars frame",
        lambda: slopes(fitline.ols("y ~ .", frame)),
        peers.on_polars(frame),
        2,
    )
    race(
        f"{shape(n, p)}, pandas frame",
        lambda: slopes(fitline.ols("y ~ .", table)),
        others | peers.on_polars(frame),
        2,
    )


def tall():
    for n, p in SHAPES:
        _tall(n, p)


def wide():
    x, y = regression(20_000, 1000)
    race(
        "20,000 x 1,000", lambda: slopes(fitline.ols(x, y)), peers.on_arrays(x, y, slow=False), 1.3
    )


def small():
    for n, p in [(100, 3), (25_000, 1)]:
        x, y = regression(n, p)
        others = peers.on_arrays(x, y)

        def ours(x=x, y=y):
            return slopes(fitline.ols(x, y))

        race(
            f"{shape(n, p)}, against scikit-learn",
            ours,
            {"scikit-learn": others["scikit-learn"]},
            2,
        )
        race(f"{shape(n, p)}, against all", ours, others)


def formula():
    table = pd.DataFrame(columns(*regression(10**6, 10)))
    table["g"] = np.array([f"level {i}" for i in range(10)])[
        np.random.default_rng(1).integers(0, 10, 10**6)
    ]
    names = [f"x{j + 1}" for j in range(10)]
    text = f"y ~ {' + '.join(names)} + g"
    theirs = {"statsmodels": lambda: smf.ols(text, table).fit().params[names]}
    race(
        "formula, 1M rows, 10 numbers and 10 levels",
        lambda: slopes(fitline.ols(text, table))[:10],
        theirs,
        10,
    )


def precise():
    rng = np.random.default_rng(2)
    left, right = np.linalg.qr(rng.normal(size=(2, 100, 100)))[0]
    for power in (5, 10):
        x = rng.normal(size=(10**6, 100)) @ ((left * np.logspace(0, -power, 100)) @ right)
        y = x @ rng.normal(size=100) + rng.normal(size=10**6)
        theirs = peers.on_arrays(x, y, slow=False)["scikit-learn"]
        # Past a condition number of 1e6 scikit-learn drops directions, so its answer is another.
        peer = theirs if power < 6 else lambda theirs=theirs: theirs() is None or None
        race(
            f"1M x 100, condition 1e{power}",
            lambda x=x, y=y: slopes(fitline.ols(x, y)),
            {"scikit-learn": peer},
            1,
        )


MEMORY = """
import numpy as np, fitline
from benchmarks.harness import peak_megabytes
x, y = np.random.default_rng(0).normal(size=(10**6, 100)), np.arange(1e6)
fitline.ols(x[:10_000], y[:10_000]).se
before = peak_megabytes()
fitline.ols(x, y).se
print((peak_megabytes() - before) * 2**20 / x.nbytes)
"""

FIRST = """
import sys, time, numpy as np
n, p = map(int, sys.argv[1:])
x, y = np.random.default_rng(0).normal(size=(n, p)), np.sin(np.arange(n))
start = time.perf_counter()
import fitline
fitline.ols(x, y).se
print(time.perf_counter() - start)
"""


def memory():
    share = float(python(MEMORY))
    row(
        "extra memory at 1M x 100, once Numba is loaded",
        f"{share:.1%} of the input",
        target="under 10%",
    )


def first_call():
    for n, p in [(100, 3), (5 * 10**6, 10)]:
        best = min(float(python(FIRST, n, p)) for _ in range(3))
        row(f"first call in a new process with imports, {shape(n, p)}", duration(best))
    with tempfile.TemporaryDirectory() as cache:
        cold = float(python(FIRST, 5 * 10**6, 10, env=os.environ | {"NUMBA_CACHE_DIR": cache}))
    row("the same, the first time after installing", duration(cold))


CASES = [tall, wide, small, formula, precise, memory, first_call]
