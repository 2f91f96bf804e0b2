"""Extreme sizes, bad parameters and degenerate data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from remedy_problems import correlated
from scipy import sparse
from sklearn import linear_model
from sklearn.base import BaseEstimator, clone

import fitline
import fitline.sklearn as ours

# Each shape takes another route to the solvers.
SHAPES = {"small": (30, 3), "tall": (900, 4), "wide": (12, 30), "sparse": (40, 4)}


def problem(shape):
    x, y = correlated(*SHAPES[shape], signal=3)
    return x, y, sparse.csr_array if shape == "sparse" else np.asarray


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1e150, 1.0), (1e-140, 1e-140), (1.0, 1e155), (1e80, 1e-170)]
)
def test_units_change_nothing_when_the_penalty_follows_them(shape, x_unit, y_unit):
    x, y, stored = problem(shape)
    grid = np.array([0.1, 3.0, 100.0])
    for make in (
        lambda x, y: ours.LinearRegression(positive=True),
        lambda x, y: ours.Ridge(x * x),
        lambda x, y: ours.RidgeCV(grid * x * x),
        lambda x, y: ours.RidgeCV(grid * x * x, cv=3),
        lambda x, y: ours.Lasso(0.1 * x * y),
        lambda x, y: ours.LassoCV(alphas=4, cv=2),
    ):
        plain = make(1.0, 1.0).fit(stored(x), y)
        scaled = make(x_unit, y_unit).fit(stored(x * x_unit), y * y_unit)
        assert_allclose(scaled.coef_ * x_unit / y_unit, plain.coef_, rtol=1e-7, atol=1e-9)
        assert_allclose(scaled.intercept_ / y_unit, plain.intercept_, rtol=1e-7)


@pytest.mark.parametrize("shape", ["small", "tall", "sparse"])
@pytest.mark.parametrize("name", ["Ridge", "RidgeCV", "Lasso", "ElasticNet"])
def test_huge_columns_do_not_feel_the_penalty(shape, name):
    x, y, stored = problem(shape)
    model = getattr(ours, name)().fit(stored(x * 1e155), y)
    assert_allclose(model.coef_ * 1e155, linear_model.LinearRegression().fit(x, y).coef_, rtol=1e-9)


def test_each_column_meets_the_penalty_in_its_own_units():
    x, y = correlated(30, 3)
    model = ours.Ridge(5.0).fit(x * [1e155, 1.0, 1e-170], y)
    x, y = x - x.mean(axis=0), y - y.mean()
    slopes = np.linalg.solve(x[:, :2].T @ x[:, :2] + np.diag([0, 5.0]), y @ x[:, :2])
    tiny = x[:, 2] @ (y - x[:, :2] @ slopes) / 5.0
    assert_allclose(model.coef_ * [1e155, 1.0, 1e170], [*slopes, tiny], rtol=1e-10)


def test_the_elastic_net_keeps_both_penalties_and_its_grid():
    x, y = correlated(30, 3)
    model = ours.ElasticNetCV(l1_ratio=[0.3, 0.9], alphas=5, cv=3)
    plain, scaled = clone(model).fit(x, y), model.fit(x * 1e100, y * 1e100)
    assert_allclose(scaled.coef_, plain.coef_, rtol=1e-9)
    assert_allclose(scaled.alphas_, plain.alphas_ * 1e200, rtol=1e-9)
    assert_allclose(scaled.mse_path_, plain.mse_path_ * 1e200, rtol=1e-9)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("cv", [None, 3])
def test_scores_come_back_in_the_units_of_the_data(scoring, cv):
    x, y = correlated(30, 3)
    w = np.arange(30) % 3 + 1.0
    model = ours.RidgeCV(scoring=scoring, cv=cv, store_cv_results=cv is None)
    plain, scaled = clone(model).fit(x, y, w), model.fit(x, y * 1e100, w)
    unit = 1e100 if scoring else 1.0 if cv else 1e200
    assert_allclose(scaled.best_score_, plain.best_score_ * unit, rtol=1e-9)
    if cv is None:
        assert_allclose(scaled.cv_results_, plain.cv_results_ * unit, rtol=1e-9)


def test_huge_batches_and_weights():
    x, y = correlated(40, 3)
    expected = linear_model.Ridge(2.0).fit(x, y).coef_
    model = ours.Ridge(2e200).partial_fit(x[:15] * 1e100, y[:15])
    assert_allclose(model.partial_fit(x[15:] * 1e100, y[15:]).coef_ * 1e100, expected, rtol=1e-10)
    assert_allclose(ours.Ridge(2e200).fit(x, y, sample_weight=1e200).coef_, expected, rtol=1e-10)


def test_slopes_that_no_float_can_hold_are_refused():
    x, y = correlated(30, 3)
    with pytest.raises(fitline.FitlineError, match="Rescale"):
        ours.Ridge(0.0).fit(x * 1e-200, y * 1e200)


@pytest.mark.parametrize("column", [0, 20])
@pytest.mark.parametrize("unit", [1e12, 1e155])
def test_the_least_norm_still_fits_with_one_huge_column(column, unit):
    x, y = correlated(12, 30)
    x[:, column] *= unit
    assert_allclose(ours.LinearRegression().fit(x, y).predict(x), y, rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("name", "parameters", "error"),
    [
        ("RidgeCV", {"alphas": ["1", "2"]}, TypeError),
        ("RidgeCV", {"alphas": [1.0, None], "cv": 3}, TypeError),
        ("RidgeCV", {"alphas": [[1.0, 2.0], [3.0, 4.0]]}, TypeError),
        ("RidgeCV", {"alphas": [0.0, 1.0]}, ValueError),
        ("LassoCV", {"alphas": np.array(["1", "2"])}, TypeError),
        ("LassoCV", {"alphas": [1j, 1.0]}, TypeError),
        ("LassoCV", {"alphas": [-1.0, 1.0]}, ValueError),
        ("ElasticNetCV", {"l1_ratio": ["0.5"]}, TypeError),
        ("Ridge", {"alpha": ["much"]}, ValueError),
        ("Lasso", {"alpha": "1"}, ValueError),
    ],
    ids=str,
)
def test_bad_parameters_are_refused_as_scikit_learn_refuses_them(name, parameters, error):
    for package in (linear_model, ours):
        with pytest.raises(error):
            getattr(package, name)(**parameters).fit(*correlated(20, 3))


@pytest.mark.parametrize("name", ours.__all__)
def test_a_gap_among_objects_in_y_is_refused(name):
    x, y = correlated(700, 3)
    with pytest.raises(ValueError, match="NaN"):
        getattr(ours, name)().fit(x, np.where(y > 8, None, y))


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV"])
@pytest.mark.parametrize("case", ["constant y", "constant x", "no positive slope"])
def test_the_grid_where_no_column_bears_on_y(name, case):
    x, y = correlated(20, 3)
    x, y = {"constant y": (x, 0 * y + 2), "constant x": (0 * x, y)}.get(case, (x, -x.sum(axis=1)))
    options = {"alphas": 4, "positive": case == "no positive slope"}
    model, peer = (getattr(own, name)(**options).fit(x, y) for own in (ours, linear_model))
    assert_allclose([model.alpha_, *model.alphas_], [peer.alpha_, *peer.alphas_], rtol=1e-12)
    assert not model.coef_.any()


def test_the_one_private_part_of_scikit_learn_that_is_used_is_still_there():
    assert hasattr(BaseEstimator, "_validate_params"), (
        "fitline.sklearn.arguments needs another check"
    )
    with pytest.raises(ValueError, match="'alpha' parameter of Lasso"):
        ours.Lasso(alpha=-1).fit(*correlated(20, 3))
