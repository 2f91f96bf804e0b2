import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from remedy_problems import awkward, correlated, kkt_miss
from sklearn.linear_model import RidgeCV
from support import ELEVEN, close, exact_fit

import fitline
from fitline import FitlineError
from fitline.tuning import gathering

X = [1, 2, 3, 4, 5, 6]


def slopes(fit):
    return np.array(list(fit.coef.values())[1:])


def kinds(fit):
    return [finding.kind for finding in fit.findings()]


def test_the_textbook_formula_for_ridge():
    fit = fitline.ridge("y ~ 0 + x1 + x2 + x3 + x4", ELEVEN, alpha=10, standardize=False)
    close(fit.coef, [4128.284820, -2681.146098, -3211.136293, 17530.144082], rtol=1e-9)


def test_the_intercept_is_free():
    data = {"x": X, "y": [106, 104, 105, 102, 103, 101]}
    close(
        fitline.ridge("y ~ x", data, alpha=1, standardize=False).coef, [3938 / 37, -31 / 37], 1e-13
    )


@pytest.mark.parametrize("unit", [1, 0.01, 1e-200, 1e200])
def test_units_do_not_matter(unit):
    data = {"a": X, "b": np.array([1, 0, 1, 0, 0, 1]) * unit, "y": [7, 2, 9, 4, 5, 12]}
    fit = fitline.lasso("y ~ a + b", data, alpha=0.1)
    close(slopes(fit), [0.935113745581002, 5.778371248527001 / unit], rtol=1e-12)
    close(fit.fitted, fit.predict(data))


@pytest.mark.parametrize("name", ["ridge", "lasso", "pcr", "select"])
def test_offsets_do_not_matter(name):
    x, y = correlated(60, 4)
    x = np.round(x * 8)
    near, far = (getattr(fitline, name)(x + offset, y) for offset in (0, 2.0**45))
    assert_allclose(slopes(far), slopes(near), rtol=1e-8)
    assert_allclose(far.fitted, near.fitted, rtol=1e-8)


def test_a_wild_value_does_not_reach_the_scaling_of_other_folds():
    data = {"x": [1, 2, 3, 4, 5, 60], "y": [1, 3, 2, 5, 4, 6]}
    tuning = fitline.lasso("y ~ x", data, alpha=0.1, folds=3, shuffle=False).tuning
    assert 1505.46 / 3 < tuning.mse[0] < 1505.46 / 3 + 3


@pytest.mark.parametrize("shape", [(200, 8), (30, 400)])
@pytest.mark.parametrize("ratio", [1.0, 0.5])
def test_the_whole_path_is_optimal_with_weights(shape, ratio):
    x, y = correlated(*shape)
    w = np.random.default_rng(1).uniform(0, 2, len(y))
    fit = fitline.elastic_net(x, y, l1_ratio=ratio, weights=w)
    path = fit.path
    assert fit.alpha == path.alphas[fit.tuning.mse.argmin()]
    assert_allclose(path.table().row(fit.tuning.chosen)[1:], list(fit.coef.values()), rtol=1e-12)
    for alpha, own in zip(path.alphas, path.slopes, strict=True):
        assert kkt_miss(x, y, own, alpha * ratio, alpha * (1 - ratio), weights=w) < 1e-7


def test_a_given_penalty_has_a_path_through_it():
    fit = fitline.lasso(*correlated(50, 6), alpha=0.123)
    assert fit.tuning is None
    assert_allclose(fit.path.slopes[fit.path.alphas == 0.123][0], slopes(fit), rtol=1e-10)


def test_one_standard_error_gives_a_larger_penalty():
    x, y = correlated(80, 20, noise=3.0)
    least, simple = fitline.lasso(x, y), fitline.lasso(x, y, rule="1se")
    tuning = simple.tuning
    reach = tuning.mse.min() + tuning.se[tuning.best]
    assert simple.alpha > least.alpha
    assert tuning.mse[tuning.chosen] <= reach < tuning.mse[: tuning.chosen].min()


@pytest.mark.parametrize("shape", [(3000, 6), (20, 60)])
def test_ridge_leaves_one_out_exactly(shape):
    x, y = correlated(*shape)
    fit = fitline.ridge(x, y, folds="loo")
    other = RidgeCV(fit.tuning.candidates, store_cv_results=True).fit(x / x.std(axis=0), y)
    assert_allclose(fit.tuning.mse, other.cv_results_.mean(axis=0), rtol=1e-7)
    assert_allclose(fit.tuning.se, other.cv_results_.std(axis=0, ddof=1) / len(y) ** 0.5, rtol=1e-6)


def test_a_short_grid_is_pointed_out_and_the_default_is_not_short():
    x, y = correlated(40, 20, noise=20.0)
    assert "grid_edge" in kinds(fitline.ridge(x, y, alpha=[0.1, 1, 10]))
    assert fitline.ridge(x, y).alpha > 10
    assert "grid_edge" not in kinds(fitline.ridge(x, y))


@pytest.mark.parametrize("name", ["ridge", "lasso", "elastic_net", "pcr"])
def test_a_nearly_perfect_fit_is_not_held_back(name):
    fit = getattr(fitline, name)(*correlated(300, 4, noise=1e-7))
    assert 0.8e-7 < fit.tuning.rmse < 1.3e-7
    assert fit.train.rmse == pytest.approx((fit.rss / fit.n) ** 0.5, rel=1e-6)


@pytest.mark.parametrize("name", ["ridge", "lasso", "elastic_net"])
@pytest.mark.parametrize("hidden_by", ["units of y", "units of x", "collinearity"])
def test_the_default_grid_reaches_the_signal(name, hidden_by):
    x, y = correlated(200, 2, noise=0.1)
    unit = 1e9 if hidden_by == "units of y" else 1.0
    if hidden_by == "units of x":
        x *= [1e4, 1e-4]
    elif hidden_by == "collinearity":
        x[:, 1] = x[:, 0] + 1e-5 * x[:, 1]
    fit = getattr(fitline, name)(x, y * unit, standardize=hidden_by != "units of x")
    assert fit.tuning.rmse < 0.12 * unit


@pytest.mark.parametrize("call", [{"alpha": 0}, {"components": 7}])
def test_no_shrinkage_is_least_squares_even_when_ill_conditioned(call):
    x, y = awkward("powers", 3000, 7)
    fit = (fitline.ridge if "alpha" in call else fitline.pcr)(x, y, folds=3, **call)
    close(fit.coef, exact_fit([np.ones(3000), *x.T], y)[0], rtol=1e-8)


def test_hundreds_of_columns_in_threads():
    x, y = correlated(2400, 450)
    fit = fitline.ridge(x, y, alpha=5.0, folds=4, shuffle=False, standardize=False)
    other = RidgeCV([5.0], cv=4, scoring="neg_mean_squared_error").fit(x, y)
    assert fit.tuning.mse[0] == pytest.approx(-other.best_score_, rel=1e-10)


def test_fifty_thousand_columns():
    x, y = correlated(200, 50_000)
    assert kkt_miss(x, y, slopes(fitline.lasso(x, y, alpha=0.05)), 0.05) < 1e-7


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_a_categorical_kept_sparse_gives_the_same_fit(name, monkeypatch):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(0, 50, 600), rng.normal(1e6, 1, 600)
    data = {
        "g": [f"level {code}" for code in codes],
        "x": x,
        "y": np.sin(codes) + x + rng.normal(size=600),
    }
    usual = getattr(fitline, name)("y ~ g + x", data)
    monkeypatch.setattr(gathering, "_route", lambda *arguments: "sparse")
    close(getattr(fitline, name)("y ~ g + x", data).coef, usual.coef, rtol=1e-6)


def test_a_constant_response_and_a_constant_column():
    x, y = correlated(20, 3)
    x[:, 1] = 0.1
    assert fitline.ridge(x, y).coef["x2"] == 0
    fit = fitline.lasso(x, np.full(20, 0.1))
    assert (list(fit.coef.values()), kinds(fit)) == ([0.1, 0, 0, 0], ["constant_response"])


def test_new_rows_need_only_the_columns_in_use():
    x, y = correlated(60, 5, signal=1)
    fit = fitline.lasso(x, y, alpha=2.0)
    assert fit.selected == ["x1"]
    assert_allclose(fit.predict(pl.DataFrame({"x1": x[:, 0]})), fit.fitted)


def test_failure_to_converge_is_said(monkeypatch):
    monkeypatch.setattr("fitline.solvers.penalized.lasso.follow", lambda *arguments: 0)
    monkeypatch.setattr("fitline.solvers.penalized.newton._STEPS", 1)
    with pytest.warns(RuntimeWarning, match="optimality"):
        fit = fitline.lasso(*correlated(50, 9), alpha=0.01)
    assert kinds(fit)[0] == "not_converged"
    assert fit.optimality > 1e-7


def test_changed_rows_are_noticed():
    x, y = correlated(30_000, 4)
    fit = fitline.lasso(x, y, alpha=0.1)
    x[:, 0] *= 2
    for member in ("fitted", "path"):
        with pytest.raises(FitlineError, match="changed"):
            getattr(fit, member)


def test_small_inputs_load_no_compiler_and_nothing_heavy():
    code = """
import sys, numpy as np, fitline
x = np.random.default_rng(0).normal(size=(442, 10))
print(fitline.compare(x, x[:, 0] + np.sin(x[:, 1])), file=sys.stderr)
print({"numba", "pandas", "matplotlib", "scipy.stats", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
