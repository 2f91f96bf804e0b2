import numpy as np
import pytest
from numpy.testing import assert_allclose
from remedy_problems import STORAGE, correlated, parts_of
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fitline.solvers.validation.cross_validation import (
    Curve,
    each_in_turn,
    in_time_order,
    nested_errors,
    tune,
)
from fitline.solvers.validation.methods import ElasticNetMethod

ALPHAS = np.array([1.0, 0.3, 0.1, 0.01])
ALL = (0, 1, 2, 3)


def search(x, y, fold):
    pipeline = make_pipeline(StandardScaler(), Lasso(tol=1e-13, max_iter=100_000))
    grid, folds = {"lasso__alpha": ALPHAS}, PredefinedSplit(fold)
    return GridSearchCV(pipeline, grid, cv=folds, scoring="neg_mean_squared_error").fit(x, y)


@pytest.mark.parametrize("storage", STORAGE)
def test_scaling_is_redone_in_each_fold_even_with_a_wild_value(storage):
    x, y = correlated(40, 6)
    x[5, 0] = 999_999_999.0
    parts = parts_of(x, y, storage, folds=4)
    curve = tune(parts, parts.sample(ALL), ElasticNetMethod(1.0), each_in_turn(ALL), ALPHAS).curve
    scores = search(x, y, np.arange(40) % 4).cv_results_
    assert_allclose(-curve.sums / 10, [scores[f"split{i}_test_score"] for i in ALL], rtol=1e-8)


def test_nesting_equals_a_search_inside_each_fold():
    x, y = correlated(48, 10, noise=4.0)
    fold, parts = np.arange(48) % 4, parts_of(x, y, folds=4)
    nested = nested_errors(
        parts, parts.sample(ALL), ElasticNetMethod(1.0), ALPHAS, each_in_turn(ALL), each_in_turn
    )
    for part in ALL:
        test = fold == part
        misses = search(x[~test], y[~test], fold[~test]).predict(x[test]) - y[test]
        assert nested.test.sums[part, 0] == pytest.approx(misses @ misses, rel=1e-8)


def test_time_order_never_trains_on_the_future():
    assert in_time_order(ALL) == [((0,), 1), ((0, 1), 2), ((0, 1, 2), 3)]


def test_the_grid_grows_until_the_error_stops_falling():
    parts = parts_of(*correlated(80, 6, noise=1e-4), "rows", folds=4)
    curve = tune(parts, parts.sample(ALL), ElasticNetMethod(1.0), each_in_turn(ALL), None).curve
    assert curve.mse.min() < 2e-8 < curve.mse[99]


def test_one_standard_error_takes_the_simplest_that_is_near_enough():
    curve = Curve(np.arange(3.0), np.array([[9.0, 2.5, 1.0], [9.0, 3.0, 3.0]]), np.ones(2))
    assert_allclose(curve.se, [0.0, 0.25, 1.0])
    assert (curve.choose(), curve.choose(one_se=True)) == (2, 1)
