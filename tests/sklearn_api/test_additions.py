"""What the estimators do that scikit-learn's do not."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from remedy_problems import awkward, correlated
from sklearn.base import clone

import fitline
from fitline.sklearn import LinearRegression, Ridge


def test_a_large_column_does_not_erase_a_small_one():
    x = np.column_stack([[1e6, 3e6, 2e6, 5e6, 4e6, 6e6], [0, 1, 1, 0, 1, 0]])
    model = LinearRegression().fit(x, [1, 14, 12, 5, 13, 6])
    assert_allclose([model.intercept_, *model.coef_], [1 / 4, 3 / 3200000, 159 / 16], rtol=1e-12)
    assert model.rank_ == 2


def test_year_and_its_square():
    year = np.arange(2000.0, 2012)
    x = np.column_stack([year, year**2])
    model = LinearRegression().fit(x, [30, 21, 13, 10, 4, 3, 4, 5, 9, 15, 21, 31])
    exact = [7247367807 / 2002, -516261 / 143, 901 / 1001]
    assert_allclose([model.intercept_, *model.coef_], exact, rtol=1e-12)
    assert_allclose(model.singular_, np.linalg.svd(x - x.mean(axis=0))[1], rtol=1e-8)


def test_single_precision_input_is_solved_in_double():
    x = np.array([[1, 2, 3, 4, 5, 6], [1.0001, 1.9999, 3, 4.0001, 4.9999, 6.0002]], "f4").T
    model = LinearRegression().fit(x, np.array([3, 1, 2, 6, 3, 9], "f4"))
    exact = [0.45080216871503714, -16967.152218708878, 16968.004841012462]
    assert_allclose([model.intercept_, *model.coef_], exact, rtol=1e-10)


def test_duplicates_share_their_effect_whatever_the_other_units():
    x, y = correlated(50, 2)
    slopes = LinearRegression().fit(x, y).coef_
    model = LinearRegression().fit(x[:, [0, 1, 1]] * [1e-9, 1e9, 3e9], y)
    assert_allclose(model.coef_, [slopes[0] * 1e9, slopes[1] * 1e-10, slopes[1] * 3e-10], rtol=1e-9)


def test_inference_is_that_of_ols():
    x, y = correlated(40, 3)
    frame = pd.DataFrame(x, columns=["a", "b c", "身高"])
    model = pickle.loads(pickle.dumps(LinearRegression().fit(frame, y)))
    assert model.inference_.p == pytest.approx(fitline.ols(frame, y).p, rel=1e-9)
    assert "b c" in model.inference_.summary()
    assert not hasattr(LinearRegression(positive=True).fit(x, y), "inference_")


MODELS = [LinearRegression(), LinearRegression(positive=True), Ridge(1e-3), Ridge(positive=True)]


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize("cuts", [[1, 2, 4, 30], [700]])
def test_batches_equal_one_fit(model, intercept, targets, cuts):
    x, y = correlated(1000, 5)
    x[:, 0], x[:500, 1] = x[:, 0] * 60 + 1.7e9 * intercept, 2.0
    y = y if targets == 1 else np.column_stack([y, np.sin(y)])
    w = np.where(np.arange(1000) < cuts[0], 1.0, np.arange(1000) % 3 + 0.5)
    whole, batched = (clone(model).set_params(fit_intercept=intercept) for _ in range(2))
    whole.fit(x, y, sample_weight=w)
    first, *rest = np.split(np.arange(1000), cuts)
    (batched.fit if len(cuts) == 1 else batched.partial_fit)(x[first], y[first])
    for rows in rest:
        batched = pickle.loads(pickle.dumps(batched)).partial_fit(x[rows], y[rows], w[rows])
    assert_allclose(batched.coef_, whole.coef_, rtol=1e-9, atol=1e-13)
    assert_allclose(batched.intercept_, whole.intercept_, rtol=1e-9)


def test_inference_follows_the_batches():
    x, y = correlated(60, 3)
    model = LinearRegression()
    for rows in np.split(np.arange(60), 30):
        model.partial_fit(x[rows], y[rows])
    assert model.inference_.se == pytest.approx(fitline.ols(x, y).se, rel=1e-10)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(1e-12)], ids=str)
def test_batches_keep_the_digits_of_ill_conditioned_columns(model):
    x, y = awkward("powers", 90, 8)
    batched = clone(model)
    for rows in np.split(np.arange(90), 9):
        batched.partial_fit(x[rows], y[rows])
    assert_allclose(batched.coef_, clone(model).fit(x, y).coef_, rtol=1e-7)


def test_a_buffer_may_be_reused():
    x, y = correlated(60_000, 4)
    buffer, batched = x[:30_000].copy(), LinearRegression()
    alone = LinearRegression().fit(buffer, y[:30_000])
    batched.partial_fit(buffer, y[:30_000])
    buffer[:] = x[30_000:]
    assert_allclose(
        batched.partial_fit(buffer, y[30_000:]).coef_, LinearRegression().fit(x, y).coef_
    )
    assert_allclose(pickle.loads(pickle.dumps(alone)).predict(x), alone.predict(x))


def test_batches_that_do_not_follow_on_are_refused():
    x, y = correlated(20, 600)
    with pytest.raises(fitline.FitlineError, match="cannot go on"):
        Ridge().fit(x, y).partial_fit(x, y)
    with pytest.raises(fitline.FitlineError, match="2 target"):
        Ridge().partial_fit(x, y).partial_fit(x, np.column_stack([y, y]))
