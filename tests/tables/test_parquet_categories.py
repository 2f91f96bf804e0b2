"""Categoricals in Parquet files give the model that their frames give."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fitline

SIZES = ["small", "unused", "medium", "large"]
CATEGORICALS = {
    "ordered": pd.Categorical(["medium", "small", "large"] * 5, SIZES, ordered=True),
    "listed": pd.Categorical(["medium", "small", "large"] * 5, SIZES),
    "text": pd.Categorical(["b", None, "a"] * 5),
    "whole numbers": pd.Categorical([10, 2, 3] * 5),
    "decimals": pd.Categorical([10, 2.5, 3] * 5),
}


def frame_with(categorical):
    return pd.DataFrame({"y": np.random.default_rng(0).normal(size=15), "g": categorical})


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ C(g)", "y ~ ."])
@pytest.mark.parametrize("kind", CATEGORICALS)
def test_a_pandas_categorical(tmp_path, kind, formula):
    frame = frame_with(CATEGORICALS[kind])
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=4)
    found, expected = (fitline.ols(formula, data).coef for data in (tmp_path / "a.parquet", frame))
    assert dict(found) == pytest.approx(dict(expected), rel=1e-12)


def test_without_pyarrow_the_levels_are_sorted(tmp_path, monkeypatch):
    frame_with(CATEGORICALS["ordered"]).to_parquet(tmp_path / "a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert list(fitline.ols("y ~ g", tmp_path / "a.parquet").coef)[1:] == ["g[medium]", "g[small]"]


def test_an_enum_keeps_its_order_inside_c(tmp_path):
    frame = pl.from_pandas(frame_with(["medium", "small", "large"] * 5))
    frame.cast({"g": pl.Enum(SIZES)}).write_parquet(tmp_path / "a.parquet")
    fit = fitline.ols("y ~ C(g)", tmp_path / "a.parquet")
    assert list(fit.coef)[1:] == ["C(g)[medium]", "C(g)[large]"]


def test_a_category_may_be_listed_as_missing(tmp_path):
    frame_with(CATEGORICALS["whole numbers"]).to_parquet(tmp_path / "a.parquet")
    assert fitline.ols("y ~ g", tmp_path / "a.parquet", missing=["10"]).n == 10


def test_a_file_with_no_rows_is_not_said_to_have_a_header_row(tmp_path):
    pl.DataFrame({"x": [1.0], "y": [2.0]}).head(0).write_parquet(tmp_path / "none.parquet")
    with pytest.raises(fitline.FitlineError, match=r"no data rows in .*none\.parquet\.$"):
        fitline.ols("y ~ x", tmp_path / "none.parquet")
