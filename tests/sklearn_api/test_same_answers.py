"""Beside scikit-learn's own estimators, run to a tolerance at which they are right."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from remedy_problems import awkward, correlated
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.base import clone
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fitline.sklearn as ours

TIGHT = {"tol": 1e-13, "max_iter": 100_000}
SHAPES = {"small": (30, 5), "tall": (400, 8), "wide": (15, 40)}
SPLITTERS = {
    "default": None,
    "count": 3,
    "shuffled": KFold(4, shuffle=True, random_state=0),
    "overlapping": ShuffleSplit(3, test_size=0.3, random_state=0),
    "time": TimeSeriesSplit(3),
    "resampled": [(np.arange(12).repeat(2), np.arange(12, 15)), (np.arange(4, 15), np.arange(4))],
}


def problem(shape, targets=0, weighted=False):
    x, y = correlated(*SHAPES[shape])
    x[np.abs(x) < 0.7] = 0.0
    rng = np.random.default_rng(1)
    if targets:
        y = np.column_stack([y, *(x @ rng.normal(size=(x.shape[1], targets - 1))).T + np.sin(y)])
    return x, y, rng.uniform(0.5, 3, len(y)) if weighted else None


def assert_same(name, x, y, w, skip=(), form=np.asarray, rtol=1e-6, **params):
    """Every fitted attribute of scikit-learn's is here, with its shape and value."""
    tight = TIGHT if "max_iter" in getattr(theirs, name)().get_params() else {}
    mine = getattr(ours, name)(**params).fit(form(x), y, sample_weight=w)
    other = getattr(theirs, name)(**params | tight).fit(x, y, sample_weight=w)
    for key, value in vars(other).items():
        if key.endswith("_") and key not in skip:
            own = getattr(mine, key)
            if key not in ("n_iter_", "solver_"):
                assert np.shape(own) == np.shape(value), key
                assert_allclose(own, value, rtol=rtol, atol=rtol / 10, err_msg=key)
    assert_allclose(mine.predict(form(x)), other.predict(x), rtol=rtol, atol=rtol)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso", "ElasticNet", "RidgeCV"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("targets", "weighted"), [(0, False), (1, True), (3, True)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
def test_fits(name, shape, targets, weighted, intercept, form):
    params = {"alpha": 0.1} if name in ("Lasso", "ElasticNet") else {}
    assert_same(
        name, *problem(shape, targets, weighted), form=form, fit_intercept=intercept, **params
    )


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso", "ElasticNetCV"])
@pytest.mark.parametrize("shape", ["small", "tall"])
def test_positive(name, shape):
    assert_same(name, *problem(shape, weighted=True), positive=True, rtol=1e-5)


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV", "RidgeCV"])
@pytest.mark.parametrize("cv", SPLITTERS)
@pytest.mark.parametrize(("shape", "weighted"), [("small", False), ("tall", True)])
def test_cross_validation(name, cv, shape, weighted):
    alphas = (
        [0.0, 0.1, 3.0, 30.0, 300.0] if name == "RidgeCV" and cv != "default" else [0.1, 3, 0.5]
    )
    alphas = 8 if name == "LassoCV" else alphas
    assert_same(name, *problem(shape, weighted=weighted), cv=SPLITTERS[cv], alphas=alphas)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_several_ratios_on_wide_data(form):
    assert_same(
        "ElasticNetCV", *problem("wide"), form=form, l1_ratio=[0.2, 0.9], alphas=5, eps=0.05
    )


def test_a_split_for_each_row():
    assert_same("LassoCV", *problem("small"), cv=LeaveOneOut(), alphas=4)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize(("targets", "each"), [(0, False), (3, False), (3, True)])
def test_ridge_leaving_one_out(scoring, targets, each):
    options = {"scoring": scoring, "alpha_per_target": each, "store_cv_results": True}
    assert_same(
        "RidgeCV", *problem("small", targets, True), alphas=np.geomspace(0.01, 99, 9), **options
    )


@pytest.mark.parametrize(
    "scoring",
    ["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error", None],
)
def test_ridge_scored_on_folds(scoring):
    assert_same("RidgeCV", *problem("tall", 2, True), scoring=scoring, cv=3)


def test_a_penalty_for_each_target():
    assert_same("Ridge", *problem("tall", 3), alpha=[0.1, 10, 1000])


@pytest.mark.parametrize("shape", [(40, 10), (400, 10), (8, 30), (20, 300)])
@pytest.mark.parametrize("intercept", [True, False])
def test_least_norm_when_columns_are_dependent(shape, intercept):
    assert_same("LinearRegression", *awkward("duplicates", *shape), None, fit_intercept=intercept)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
def test_large_sparse_input_stays_sparse_and_right(name):
    rng = np.random.default_rng(0)
    x = sparse.random_array((6000, 1600), density=0.005, rng=rng, format="csr")
    y = x @ rng.normal(size=1600) + rng.normal(size=6000)
    model = getattr(ours, name)().fit(x, y)
    residuals = y - model.predict(x)
    assert_allclose(x.T @ residuals, getattr(model, "alpha", 0) * model.coef_, atol=1e-8)
    assert abs(residuals.sum()) < 1e-8


def test_pipeline_and_grid_search():
    x, y, _ = problem("tall")

    def search(lasso):
        grid = {"lasso__alpha": [0.01, 0.3]}
        return GridSearchCV(make_pipeline(StandardScaler(), lasso), grid).fit(x, y).cv_results_

    mine, other = search(ours.Lasso()), search(theirs.Lasso(**TIGHT))
    assert_allclose(mine["mean_test_score"], other["mean_test_score"], rtol=1e-9)


@pytest.mark.parametrize("name", ["LassoCV", "RidgeCV"])
def test_groups_reach_the_splitter_by_routing(name):
    x, y, _ = problem("small")
    groups, model = np.arange(30) % 7, getattr(ours, name)(cv=GroupKFold(3), alphas=[0.01, 1.0])
    with sklearn.config_context(enable_metadata_routing=True):
        routed = clone(model).fit(x, y, groups=groups)
    listed = clone(model).set_params(cv=list(GroupKFold(3).split(x, y, groups))).fit(x, y)
    score = "mse_path_" if name == "LassoCV" else "best_score_"
    assert_allclose(getattr(routed, score), getattr(listed, score))
    with pytest.raises(ValueError, match="groups"):
        model.fit(x, y, groups=groups)


@pytest.mark.parametrize("name", ours.__all__)
@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_gaps_in_larger_input_are_refused_not_dropped(name, bad, word):
    x, y, _ = problem("tall")
    x[17, 2] = bad
    with pytest.raises(ValueError, match=f"Input X contains {word}"):
        getattr(ours, name)().fit(x, y)


@pytest.mark.parametrize("name", ours.__all__)
def test_input_is_never_written_to_and_names_are_kept(name):
    x, y, w = problem("tall", weighted=True)
    frame, model = pd.DataFrame(x, columns=["y", "weights", *"abcdef"]), getattr(ours, name)()
    if "copy_X" in model.get_params():
        model.set_params(copy_X=False)
    model.fit(frame, y, sample_weight=w)
    assert (frame.to_numpy() == problem("tall")[0]).all()
    assert list(model.feature_names_in_) == list(frame)
    assert_allclose(model.coef_, clone(model).fit(x, y, sample_weight=w).coef_, rtol=1e-9)


def test_single_precision_stays_single():
    x, y, _ = problem("tall")
    assert ours.Lasso().fit(x.astype("f4"), y).predict(x.astype("f4")).dtype == np.float32
