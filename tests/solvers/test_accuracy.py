"""Ten digits against exact rational arithmetic, whatever the data."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, reject, settings, strategies as st
from support import close, exact_fit

import fitline
from fitline.results.result import analysis_of


def assert_exact(fit, x, y, weights=None, intercept=True):
    """On the columns that are not aliased; a coefficient near zero, relative to its error."""
    columns = [np.ones(len(y))] * intercept + list(x.T)
    kept = [place for place, b in enumerate(fit.coef.values()) if b == b]
    coef, variances, rss = exact_fit([columns[place] for place in kept], y, weights)
    # The stated limit: residuals of 1e-20 of y, far below its own rounding.
    if fit.df_resid and rss < Fraction(float(abs(y).max())) ** 2 / 10**40:
        reject()
    ours, errors = list(fit.coef.values()), list(fit.se.values())
    tolerance = Fraction(1, 10**10) ** 2
    for place, b, variance in zip(kept, coef, variances, strict=True):
        assert (Fraction(ours[place]) - b) ** 2 <= tolerance * max(b * b, variance)
        if fit.df_resid:
            assert (Fraction(errors[place]) ** 2 - variance) ** 2 <= 4 * tolerance * variance**2


def awkward(seed, n, p):
    """Data with a random mix of everything that costs digits."""
    rng = np.random.default_rng(seed)

    def sometimes():
        return rng.random() < 0.35

    x = rng.normal(size=(n, p))
    if sometimes():
        left, right = np.linalg.qr(rng.normal(size=(2, p, p)))[0]
        x = x @ (left * np.logspace(0, -rng.uniform(1, 13), p)) @ right
    if sometimes():
        x[:, rng.integers(p)] = rng.choice([0.1, 0.3], n)
    if sometimes():
        x += 10 ** rng.uniform(0, 10, p)
    if sometimes():
        x[rng.integers(n), rng.integers(p)] *= 10 ** rng.uniform(3, 12)
    if sometimes() and p > 2:
        x[:, 2] = x[:, 0] + 2 * x[:, 1]
    noise = 10 ** rng.uniform(-17, 2) if sometimes() else 1.0
    y = x @ (rng.normal(size=p) * (rng.random(p) < 0.7)) + noise * rng.normal(size=n)
    if sometimes():
        y += 10 ** rng.uniform(0, 10)
    if sometimes():
        y[rng.integers(n)] *= 10 ** rng.uniform(3, 12)
    if rng.random() < 0.15:
        x, y = x.astype(np.float32), y.astype(np.float32)
    elif sometimes():
        reach = 120 if sometimes() else 15
        x, y = x * 10 ** rng.uniform(-reach, reach, p), y * 10 ** rng.uniform(-reach, reach)
    weights = (
        10 ** rng.uniform(-1, 1, n) * 10 ** (rng.uniform(-8, 8, n) * sometimes())
        if sometimes()
        else None
    )
    order = np.argsort(x[:, 0]) if sometimes() else np.arange(n)
    return x[order], y[order], weights, not sometimes()


@settings(max_examples=400)
@given(st.integers(0, 10**9), st.integers(2, 60), st.integers(1, 7))
def test_small_problems(seed, n, p):
    x, y, weights, intercept = awkward(seed, n, p)
    assert_exact(fitline.ols(x, y, weights=weights, intercept=intercept), x, y, weights, intercept)


@settings(max_examples=40)
@given(st.integers(0, 10**9), st.integers(1500, 3000), st.integers(3, 5))
def test_medium_problems(seed, n, p):
    x, y, weights, intercept = awkward(seed, n, p)
    assert_exact(fitline.ols(x, y, weights=weights, intercept=intercept), x, y, weights, intercept)


@pytest.mark.parametrize("seed", range(5))
def test_the_compiled_path(seed):
    x, y, weights, intercept = awkward(seed, 101_000, 3)
    assert_exact(fitline.ols(x, y, weights=weights, intercept=intercept), x, y, weights, intercept)


@settings(max_examples=60)
@given(st.integers(0, 10**9), st.integers(20, 80), st.integers(1, 5))
def test_rows_in_pieces_read_once(seed, n, p):
    x, y, _, _ = awkward(seed, n, p)
    pieces = (
        {**{f"x{j}": x[at : at + 7, j] for j in range(p)}, "y": y[at : at + 7]}
        for at in range(0, n, 7)
    )
    assert_exact(fitline.ols("y ~ .", pieces), x, y)


@settings(max_examples=100)
@given(st.integers(0, 10**9), st.integers(20, 80), st.integers(1, 5), st.integers(2, 15))
def test_updating(seed, n, p, first):
    x, y, weights, intercept = awkward(seed, n, p)
    sizes = np.append(abs(x).max(axis=0), abs(y).max()).astype(float)
    assume(sizes.min() > 1e-40 and sizes.max() < 1e40)
    early, late = (None, None) if weights is None else (weights[:first], weights[first:])
    fit = fitline.ols(x[:first], y[:first], weights=early, intercept=intercept)
    assert_exact(fit.update(x[first:], y[first:], weights=late), x, y, weights, intercept)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4", "i2", "u1", "?", ">f8"])
@pytest.mark.parametrize("layout", ["C", "F", "sliced"])
def test_the_kernel_reads_every_layout(dtype, layout):
    rng = np.random.default_rng(1)
    x = rng.integers(0, 3, (140_001, 5)).astype(dtype, order="F" if layout == "F" else "C")
    x = x[::-1, ::2] if layout == "sliced" else x
    y, weights = x.astype(float).sum(axis=1) + rng.normal(size=len(x)), rng.integers(1, 4, len(x))
    design = np.column_stack([np.ones(len(x)), x]) * np.sqrt(weights)[:, None]
    coef, rss, *_ = np.linalg.lstsq(design, y * np.sqrt(weights))
    fit = fitline.ols(x, y, weights=weights)
    close([*fit.coef.values(), fit.rss], [*coef, *rss], 1e-9)


def test_wide_blocks():
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(2500, 420)) + 3, rng.normal(size=2500)
    close(fitline.ols(x, y).coef, np.linalg.lstsq(np.column_stack([np.ones(2500), x]), y)[0], 1e-7)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_total_is_aliased_whatever_the_units(dtype):
    rng = np.random.default_rng(3)
    for _ in range(30):
        parts = (rng.normal(size=(50, 2)) * 10 ** rng.uniform(-2, 2, 2)).astype(dtype)
        x = np.column_stack([parts, parts.sum(axis=1), rng.normal(size=50).astype(dtype)])
        fit = fitline.ols(x, rng.normal(size=50))
        assert [name for name, b in fit.coef.items() if math.isnan(b)] == ["x3"]


def test_an_end_time_is_aliased_on_a_unix_clock():
    rng = np.random.default_rng(4)
    start, duration = 1.7e9 + rng.uniform(0, 1e4, 99), rng.uniform(0, 60, 99)
    fit = fitline.ols(
        "y ~ .",
        {"start": start, "duration": duration, "end": start + duration, "y": rng.normal(size=99)},
    )
    assert list(fit.aliases) == ["end"]
    assert list(fit.aliases["end"]) == ["start", "duration"]


def test_more_columns_than_rows():
    rng = np.random.default_rng(5)
    x, y = rng.normal(size=(12, 40)), rng.normal(size=12)
    fit = fitline.ols(x, y)
    assert (analysis_of(fit).rank, fit.df_resid, fit.rss) == (12, 0, 0)
    assert_exact(fit, x, y)


def test_many_levels_with_a_close_fit_and_an_aliased_column():
    rng = np.random.default_rng(6)
    g, x = np.arange(400) % 40, 1e6 + rng.normal(size=400)
    y = 3 * x + g + 1e-7 * rng.normal(size=400)
    fit = fitline.ols("y ~ x + z + C(g)", {"x": x, "z": (g > 20) * 0.3, "g": g, "y": y})
    assert analysis_of(fit).design.sparse
    assert list(fit.aliases) == ["z"]
    assert_exact(fit, np.column_stack([x, (g > 20) * 0.3, g[:, None] == np.arange(1, 40)]), y)
    close(np.sum(fit.residuals**2), fit.rss, 1e-9)
