import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from remedy_problems import correlated
from support import ELEVEN, close

import fitline
from fitline import FitlineError
from fitline.results.result import analysis_of

METHODS = ["best", "forward", "backward", "stepwise"]


def errors(result):
    return dict(result.table().select("model", "rmse").iter_rows())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("criterion", ["aic", "bic", "cv"])
def test_main_effects_stay_under_their_interaction(method, criterion):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 150))
    g = np.array(list("uvw"))[np.arange(150) % 3]
    y = (a + 1) * (b + 1) * 4 + 5 * (g == "w") + noise
    data = {"a": a, "b": b, "g": g, "z": rng.normal(size=150), "y": y}
    fit = fitline.select("y ~ a * b + g + z", data, method=method, criterion=criterion)
    assert {"a", "b", "a:b", "g[v]", "g[w]"} <= set(fit.coef)
    assert all({"a", "b"} <= set(terms) for terms in fit.models()["terms"] if "a:b" in terms)
    close(fit.coef, fitline.ols(fit.formula, data).coef, rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("noise", [0.0, 1e-9])
def test_a_perfect_fit_takes_no_further_terms(method, noise):
    fit = fitline.select(*correlated(200, 8, noise=noise, signal=3), method=method)
    assert fit.selected == ["x1", "x2", "x3"]


def test_powers_of_the_year_are_told_apart():
    year = np.repeat(np.arange(2000.0, 2020), 5)
    y = (year - 2010) ** 3 + np.random.default_rng(0).normal(size=100)
    fit = fitline.select("y ~ t + t^2 + t^3 + sin(t)", {"t": year, "y": y})
    assert len(fit.selected) == 3
    assert fit.train.rmse < 1.1


def test_the_chosen_terms_keep_the_rows_of_the_full_model():
    x, y = correlated(50, 3, signal=1)
    x[7, 2] = np.nan
    fit = fitline.select(x, y)
    assert (fit.selected, fit.n) == (["x1"], 49)
    assert_allclose(fit.predict(x), fit.predict({"x1": x[:, 0]}))


def test_a_selection_may_keep_nothing(tmp_path):
    x, _ = correlated(50, 3)
    fitline.select(x, np.linalg.svd(x)[0][:, -1], intercept=False).save(tmp_path / "model.json")
    assert not fitline.load(tmp_path / "model.json").predict(x).any()


def test_thirty_equally_useful_predictors(monkeypatch):
    x, _ = correlated(5000, 30)
    y = x.sum(axis=1) + np.random.default_rng(1).normal(size=5000)
    monkeypatch.setattr("fitline.kinds.select.search._PATIENCE", 1e6)
    fit = fitline.select(x, y, method="best")
    assert (len(fit.selected), fit.complete) == (30, False)
    monkeypatch.setattr("fitline.solvers.search.best_subsets.MOST_WORK", 1e6)
    with pytest.raises(FitlineError, match="stopped"):
        fitline.select(x, y, method="best", criterion="cv")


def test_wide_data_is_selected_by_cross_validation():
    x, y = correlated(60, 500, noise=0.3, signal=3)
    fit = fitline.select(x, y)
    assert analysis_of(fit).criterion == "cv"
    assert {"x1", "x2", "x3"} <= set(fit.selected)
    assert len(fit.selected) < 8
    assert fitline.select(x, y, criterion="bic").findings()[0].kind == "too_few_rows"


def test_pure_noise_shows_no_skill():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 500)), rng.normal(size=40)
    result = fitline.compare(x, y)
    assert result.table()["r2"].max() < 0.05
    assert result.recommended == "mean"
    assert_allclose(result.predict(x), y.mean())
    assert fitline.select(x, y, size=8, folds=10).tuning.r2 < 0


def test_eleven_rows_are_overfitted():
    result = fitline.compare("y ~ .", ELEVEN, folds="loo")
    table = result.table()
    assert table.filter(model="ols")["r2"].item() == pytest.approx(-1.5455747, abs=1e-7)
    assert table["rmse"].is_sorted()
    assert [finding.kind for finding in result.findings()] == ["no_skill", "overfitting"]
    assert "过拟合" in result.summary("zh")


def test_the_simplest_good_model_is_recommended_and_fitted():
    x, y = correlated(120, 20, signal=2)
    result = fitline.compare(x, y)
    assert (result.recommended, len(result.table())) == ("select", 7)
    assert {"x1", "x2"} <= set(result.best.selected)
    for name in ("ols", "select", "lasso", "ridge", "pcr", "elastic_net"):
        close(result.fits[name].coef, getattr(fitline, name)(x, y).coef)


@pytest.mark.parametrize("name", ["pcr", "select", "ols"])
def test_each_error_is_that_of_the_whole_procedure_on_unseen_rows(name):
    x, y = correlated(60, 6, noise=4.0)
    site, squares = np.arange(60) % 4, 0.0
    for test in (site == k for k in range(4)):
        options = {"groups": site[~test]} if name == "pcr" else {}
        squares += (
            (getattr(fitline, name)(x[~test], y[~test], **options).predict(x[test]) - y[test]) ** 2
        ).sum()
    assert errors(fitline.compare(x, y, groups=site))[name] == pytest.approx((squares / 60) ** 0.5)


def test_the_mean_is_the_mean_without_an_intercept():
    x, y = correlated(40, 3)
    with_one, without = (fitline.compare(x, y, intercept=flag) for flag in (True, False))
    assert errors(without)["mean"] == pytest.approx(errors(with_one)["mean"])
    assert errors(without)["ols"] > 2 * errors(with_one)["ols"]


def test_compare_streams_holds_out_and_takes_several_responses():
    x, y = correlated(80, 3)
    data = pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y, "z": x[:, 2]})
    whole = fitline.compare("y ~ a + b", data, test=0.25, ordered=True)
    both = fitline.compare("y + z ~ a + b", data.iter_slices(9), test=0.25, ordered=True)
    close(both["y"].table()["test_rmse"], whole.table()["test_rmse"])
    assert whole.best.test_rows()["row"].to_list() == list(range(60, 80))
    assert both.table().height == 14
    assert both.summary()


@pytest.mark.parametrize("model", ["ols", "ridge"])
def test_more_rows_help_only_when_they_are_few(model):
    few, many = (
        fitline.learning_curve(*correlated(n, 12, signal=12), model=model) for n in (40, 4000)
    )
    assert few.more_data_helps
    assert not many.more_data_helps
    assert many.limit == pytest.approx(1.0, abs=0.03)
    assert "would help." in few.summary()
    assert many.table()["rows"][-1] == 3600


def test_a_learning_curve_ends_at_the_cross_validated_error():
    x, y = correlated(50, 4)
    curve = fitline.learning_curve(x, y, model="lasso")
    assert analysis_of(curve).test_rmse[-1] == pytest.approx(
        errors(fitline.compare(x, y, models="lasso"))["lasso"]
    )
    assert len(fitline.learning_curve(x, y, ordered=True).table()) == 6


def test_a_learning_curve_starts_where_least_squares_leaves_a_residual():
    curve = fitline.learning_curve(*correlated(11, 4))
    assert analysis_of(curve).sizes[0] >= 6
    assert analysis_of(curve).train_rmse.all()


def test_failing_on_held_out_rows_is_a_finding(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(12, 7)), rng.normal(size=12)
    fit = fitline.ridge(x, y, alpha=1e-3, test=3)
    fit.save(path := tmp_path / "model.json")
    for model in (fit, fitline.load(path)):
        assert [finding.kind for finding in model.findings()] == ["overfit"]
    assert not fitline.ridge(x, x[:, 0] + 0.01 * y, alpha=1e-3, test=3).findings()
