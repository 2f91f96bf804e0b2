"""Any input gives a result or a FitlineError."""

import datetime
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from every_kind import KINDS, each_kind, model_of
from hypothesis import given, settings, strategies as st
from routes import table

from fitline import FitlineError

ROWS = table()[40:52].reset_index(drop=True)
N = len(ROWS)
DAYS = [datetime.date(2024, 1, 1 + i) for i in range(N - 1)] + [None]
COLUMNS = {
    "all missing": [None] * N,
    "constant": [1.0] * N,
    "infinite": [np.inf, *range(N - 1)],
    "huge": np.arange(N) * 1e300,
    "long integers": [10**30 + i % 3 for i in range(N)],
    "mixed": [1, "a", None, 2.5, True, DAYS[0]] * 2,
    "bytes": np.array(["é".encode(), b"b"] * 6),
    "bad bytes": [b"\xff", b"b"] * 6,
    "surrogate": ["\ud800", "b"] * 6,
    "surrogate array": np.array(["\ud8001", "b"] * 6),
    "complex": np.arange(N) * 1j,
    "nested": [[1, 2], [3]] * 6,
    "dicts": [{"a": 1}, {"a": 2}] * 6,
    "decimals": [Decimal(i) / 3 for i in range(N)],
    "too short": [1, 2, 3],
    "matrix": np.ones((N, 2)),
    "set": set(range(N)),
    "generator": (i for i in ()),
    "masked": np.ma.masked_less(np.arange(N), 2),
    "float16": np.arange(N, dtype=np.float16),
    "sparse truths": pd.arrays.SparseArray([True, False] * 6),
    "sparse integers": pd.arrays.SparseArray([0, 1, 2] * 4),
    "intervals": pd.cut(np.arange(N), 3),
    "tuples as categories": pd.Categorical([(1, 2), (3, 4)] * 6),
    "no categories": pd.Categorical([None] * N),
    "periods": pd.period_range("2024-01", periods=N, freq="Q"),
    "zones": pd.date_range("2024-01-01", periods=N, tz="Asia/Shanghai"),
    "arrow dates": pd.array(DAYS, dtype="date32[pyarrow]"),
    "arrow decimals": pd.array([Decimal(1), None, Decimal(3)] * 4, pd.ArrowDtype(pa.decimal128(5))),
    "arrow lists": pa.array([[1], [2]] * 6),
    "arrow nulls": pa.nulls(N),
    "arrow times": pa.array([datetime.time(i) for i in range(N)]),
    "arrow runs": pa.RunEndEncodedArray.from_arrays([6, N], [1.0, 2.0]),
    "arrow no chunks": pa.chunked_array([], pa.dictionary(pa.int8(), pa.string())),
    "polars binary": pl.Series([b"a", b"b"] * 6),
    "polars structs": pl.Series([{"a": 1}] * N),
    "polars objects": pl.Series([object()] * N, dtype=pl.Object),
}
SETTINGS = [
    0,
    -1,
    1,
    2.5,
    10**30,
    np.nan,
    True,
    "",
    "x",
    "g",
    [],
    ["x", "g"],
    [None],
    {},
    (1, 2),
    b"x",
]
OPTIONS = "weights head test shuffle seed intercept lang by missing decimal dates sheet".split()  # noqa: SIM905


def used(result, rows, folder):
    fit = model_of(result)
    assert result.summary()
    assert result.to_dict()
    result.save(folder / "model.json")
    assert len(fit.predict(rows)) == N


@pytest.mark.parametrize("column", COLUMNS)
def test_any_column_in_any_role(tmp_path, column):
    rows = {name: ROWS[name].to_numpy() for name in "xyw"} | {"c": COLUMNS[column]}
    calls = [(formula, {}) for formula in ("y ~ x + c", "c ~ x", "y ~ C(c)", "y ~ log(c)", "y ~ .")]
    calls += [("y ~ x", {role: value}) for role in ("weights", "by") for value in ("c", rows["c"])]
    # Columns are read before the kinds part ways, so each column needs only some of them.
    for fit in (KINDS["ols"], list(KINDS.values())[list(COLUMNS).index(column) % len(KINDS)]):
        for formula, options in calls:
            with suppress(FitlineError):
                used(fit(formula, rows, **options), rows, tmp_path)


@each_kind
@settings(max_examples=60)
@given(st.dictionaries(st.sampled_from(OPTIONS), st.sampled_from(SETTINGS), min_size=1, max_size=2))
def test_any_option(tmp_path_factory, kind, options):
    with suppress(FitlineError):
        used(KINDS[kind]("y ~ x + w", ROWS, **options), ROWS, tmp_path_factory.getbasetemp())


TABLES = [
    *(None, 3, "", "no such file", b"x", [], [[]], {}, [None], [{"x": 1, "y": 2}, None], object()),
    *([ROWS, None], [ROWS, 3], [ROWS, ROWS[["x"]]], [ROWS[:0]], iter(()), ROWS.x, ROWS.iloc[0]),
    *({"x": {0: 1, 1: 2}, "y": [1]}, {1: [1, 2], "y": [1, 2]}, np.ones((2, 2, 2)), np.array(1.0)),
    *([[1, 2], [3]], [["a", 2], [3]], ["a", [1]], pl.DataFrame(), pa.table({}), ROWS.T, range(3)),
    *(ROWS[["x", "x", "y"]], ROWS.set_index("g"), pd.concat({"top": ROWS}, axis=1), [__file__, 3]),
    *(pa.table([[1.0, 2.0]] * 3, ["x", "x", "y"]), pl.LazyFrame({"x": ["a"]}).cast(pl.Int8), "\0"),
]


@each_kind
def test_anything_as_data(tmp_path, kind):
    fit, results = model_of(KINDS[kind]("y ~ x + w", ROWS)), 0
    for data in TABLES:
        for call in (
            lambda data: KINDS[kind]("y ~ x", data),
            lambda data: KINDS[kind]("y ~ .", data),
            lambda data: KINDS[kind](data, ROWS.y),
            lambda data: KINDS[kind](ROWS[["x"]], data),
            *(fit.predict, fit.intervals, fit.score, fit.update),
            lambda data: fit.score(ROWS, data),
            lambda data: fit.score(ROWS, weights=data),
            lambda data: fit.update(ROWS[["x", "w"]], data),
        ):
            with suppress(FitlineError):
                results += call(data) is not None
    assert results > 10
