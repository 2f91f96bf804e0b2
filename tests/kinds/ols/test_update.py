"""An update is the fit on all the rows, however thin its batches are."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from support import close, exact_fit

import fitline
from fitline import ols


def rare_cells(rng, rows):
    data = pd.DataFrame(
        {
            "x": rng.normal(size=rows).round(2),
            "g": rng.choice(list("abcd"), rows, p=[0.05, 0.15, 0.3, 0.5]),
            "h": rng.choice(list("uvw"), rows, p=[0.1, 0.3, 0.6]),
        }
    )
    return data.assign(y=(data.x + rng.normal(size=rows)).round(2))


def assert_same(fit, whole, data):
    assert list(fit.coef) == list(whole.coef)
    assert (list(fit.aliases), fit.df_resid) == (list(whole.aliases), whole.df_resid)
    close(fit.coef, whole.coef, rtol=1e-9, atol=1e-10)
    close([fit.sigma, fit.r2], [whole.sigma, whole.r2], rtol=1e-9, atol=1e-12)
    close(fit.predict(data), whole.predict(data), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", [35, 66])
def test_a_cell_that_stays_empty_when_the_reference_changes(seed):
    data, formula = rare_cells(np.random.default_rng(seed), 60), "y ~ x + g*h"
    fit = ols(formula, data[:20]).update(data[20:40]).update(data[40:])
    assert_same(fit, ols(formula, data), data)


@pytest.mark.parametrize(
    "terms",
    [
        "x + g*h",
        "t:g",
        "t + t:g",
        "0 + g:h",
        "0 + t + x",
        "g + g:h",
        "x*g*h",
        "0 + g + h + x:h:g",
        "size * t",
        "of_g + x + g",
    ],
)
def test_any_batches(tmp_path, terms):
    for seed in range(8):
        rng = np.random.default_rng([seed, len(terms)])
        data = rare_cells(rng, 30)
        sizes = ["small", "medium", "large"]
        data = data.assign(
            t=rng.random(30) < 0.3,
            w=10 ** rng.uniform(-2, 2, 30),
            of_g=np.sqrt(data.g.map(ord).astype(float)),
            size=pd.Categorical(rng.choice(sizes, 30), sizes, ordered=True),
        )
        # In this order the first batch has one level, and each new one becomes the reference.
        data = data.sort_values(["g", "t"], ascending=False) if seed % 2 else data
        cuts = [*np.unique(rng.integers(1, 30 if seed > 3 else 6, 3)), 30]
        formula, weights = f"y ~ {terms}", "w" if seed % 3 == 0 else None
        ols(formula, data[: cuts[0]], weights=weights).save(tmp_path / "model.json")
        fit = fitline.load(tmp_path / "model.json")
        for start, stop in pairwise(cuts):
            fit = fit.update(data[start:stop])
        assert_same(fit, ols(formula, data, weights=weights), data)


@pytest.mark.parametrize("seed", range(10))
def test_ill_conditioned_rows_one_at_a_time_with_an_outlier(seed):
    rng = np.random.default_rng(seed)
    left, right = np.linalg.qr(rng.normal(size=(2, 4, 4)))[0]
    x = rng.normal(size=(20, 4)) @ (left * np.logspace(0, -12, 4)) @ right
    x *= 10.0 ** rng.integers(-12, 12, 4)
    y = rng.normal(size=20)
    y[rng.integers(20)] = 1e20
    fit = ols(x[:1], y[:1])
    for start, stop in pairwise([1, 2, 3, 4, 5, 6, 20]):
        fit = fit.update(x[start:stop], y[start:stop])
    close(fit.coef, exact_fit([np.ones(20), *x.T], y)[0], rtol=1e-10)
