from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from remedy_problems import STORAGE, awkward, correlated, parts_of

from fitline.solvers.penalized.ridge import ridge_slopes
from fitline.solvers.penalized.spectrum import LeaveOneOut, spectrum


def exact_ridge(x, y, alpha):
    """Gaussian elimination in rational numbers."""
    table = np.vectorize(Fraction)(np.column_stack([x, y]))
    table = table - table.sum(axis=0) / len(y)
    system = table[:, :-1].T @ table
    for i in range(len(system)):
        system[i, i] += Fraction(alpha)
    for i in range(len(system)):
        system[i] = system[i] / system[i, i]
        for other in range(len(system)):
            if other != i:
                system[other] = system[other] - system[other, i] * system[i]
    return system[:, -1].astype(float)


@pytest.mark.parametrize(("n", "storage"), [(30, "moments"), (30, "rows"), (7, "rows")])
@pytest.mark.parametrize("alpha", [1e-6, 1.0, 1e6])
def test_ridge_is_right_on_columns_twelve_decades_apart(n, storage, alpha):
    x, y = awkward("units", n, 10)
    sample = parts_of(x, y, storage, standardize=False).sample((0,))
    exact = exact_ridge(x, y, alpha)
    assert_allclose(ridge_slopes(sample, alpha / n).coef[0], exact, rtol=1e-7)
    assert_allclose(spectrum(sample).ridge(np.r_[alpha / n])[0], exact, rtol=1e-7)


def test_rows_keep_the_digits_that_cross_products_lose():
    x, y = awkward("powers", 40, 8)
    sample = parts_of(x, y, "rows", standardize=False).sample((0,))
    assert_allclose(ridge_slopes(sample, 1e-14).coef[0], exact_ridge(x, y, 40e-14), rtol=1e-7)


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("shape", [(40, 10), (8, 30)])
def test_no_penalty_gives_the_least_norm(storage, shape):
    x, y = awkward("duplicates", *shape)
    sample = parts_of(x, y, storage, standardize=False).sample((0,))
    expected = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    assert_allclose(ridge_slopes(sample, 0.0).coef[0], expected, atol=1e-10)


def test_each_sample_keeps_its_own_spectrum():
    x, y = correlated(30, 4)
    sample = parts_of(x, np.column_stack([y, 2 * y]), "rows").sample((0,))
    both = spectrum(sample)
    assert spectrum(sample) is both
    assert_allclose(spectrum(sample.only(1)).loads, both.loads[1:], rtol=1e-12)


@pytest.mark.parametrize("shape", [(25, 5), (12, 11), (12, 40)])
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_equals_refitting(shape, intercept):
    x, y = correlated(*shape)
    x[:, 1] = np.arange(len(y)) == 3  # least squares fits this row exactly
    w = np.random.default_rng(2).uniform(0.5, 2, len(y))
    alphas = np.array([1e-9, 0.1, 10.0])
    parts = parts_of(x, y, "rows", len(y), w, standardize=False, intercept=intercept)
    whole = parts.sample(tuple(range(len(y))))
    ours = LeaveOneOut(whole, spectrum(whole), alphas / w.sum()).residuals(x, y[:, None], w)[0]
    for row in range(len(y)):
        rest = parts.sample(tuple(other for other in range(len(y)) if other != row))
        intercepts, slopes = rest.in_units(spectrum(rest).ridge(alphas / rest.weight))
        assert_allclose(ours[row], y[row] - intercepts - slopes @ x[row], rtol=1e-6)
