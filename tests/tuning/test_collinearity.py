"""Cross-validation tames collinear columns, unless the response lies between them."""

import numpy as np
import pytest
from remedy_problems import correlated

import fitline
from fitline.results.result import analysis_of


def twins(n, gap, seed, last=1.0):
    """Four columns, the second nearly the first, and their sum with noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4))
    x[:, 1] = x[:, 0] + gap * x[:, 1]
    return x, x @ [1, 1, 1, last] + rng.normal(size=n)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ridge", {}),
        ("pcr", {}),
        ("lasso", {}),
        ("ridge", {"folds": "loo"}),
        ("ridge", {"ordered": True, "standardize": False}),
        ("pcr", {"weights": np.arange(200) % 5 + 0.5, "groups": np.arange(200) // 4}),
        ("select", {"criterion": "cv"}),
    ],
    ids=["ridge", "pcr", "lasso", "loo", "ordered", "weights", "select"],
)
def test_a_chance_gain_buys_no_wild_slopes(name, options):
    for seed, gap in enumerate(np.geomspace(1e-2, 1e-12, 11)):
        fit = getattr(fitline, name)(*twins(200, gap, seed), **options)
        assert np.abs(analysis_of(fit).line.slopes).max() < 2.5


def test_a_strong_predictor_does_not_hide_wild_slopes():
    for seed in range(12):
        slopes = analysis_of(fitline.ridge(*twins(500, 1e-4, seed, last=1000))).line.slopes
        assert slopes[:2] == pytest.approx([1, 1], abs=1.0)


@pytest.mark.parametrize("name", ["ridge", "pcr", "lasso"])
@pytest.mark.parametrize(("gap", "signal"), [(1e-4, 1.0), (1e-4, 0.4), (1e-7, 1.0), (1e-2, 50.0)])
def test_a_response_between_the_columns_is_found(name, gap, signal):
    x, y = twins(500, gap, seed=0)
    fit = getattr(fitline, name)(x, y + signal / gap * (x[:, 1] - x[:, 0]))
    assert analysis_of(fit).line.slopes[1] == pytest.approx(signal / gap, rel=0.3)


@pytest.mark.parametrize("name", ["ridge", "pcr"])
def test_an_exact_polynomial_is_found(name):
    t = np.linspace(10, 11, 40)
    fit = getattr(fitline, name)(t[:, None] ** [1, 2, 3], (t - 10.5) ** 3)
    assert analysis_of(fit).line.slopes == pytest.approx([330.75, -31.5, 1], rel=1e-5)


@pytest.mark.parametrize("name", ["ridge", "pcr", "lasso"])
def test_ordinary_data_get_the_least_error(name):
    for seed in range(6):
        tuning = getattr(fitline, name)(*correlated(60, 8, seed, noise=3.0)).tuning
        assert tuning.chosen == tuning.best


def test_the_summary_says_when_the_least_error_was_passed_over(tmp_path):
    data = next(
        data
        for data in (twins(500, 1e-4, seed) for seed in range(30))
        if fitline.ridge(*data).tuning.steadied
    )
    fit = fitline.ridge(*data)
    fit.save(tmp_path / "ridge.json")
    for own in (fit, fitline.load(tmp_path / "ridge.json")):
        assert "some had less error than the one chosen" in " ".join(own.summary().split())
    listed = fitline.ridge(*data, alpha=fit.tuning.candidates)
    assert listed.alpha == fit.tuning.candidates[fit.tuning.best] < fit.alpha
    assert "the one with the least error was chosen" in " ".join(listed.summary().split())


def test_compare_measures_the_choice_that_the_call_makes():
    x, y = twins(60, 1e-6, seed=3)
    [entry] = [
        entry
        for entry in analysis_of(
            fitline.compare(x, y, models=["pcr"], folds=6, shuffle=False)
        ).entries
        if entry.model == "pcr"
    ]
    steadied = 0
    for fold, rmse in enumerate(entry.fold_rmse):
        test = np.arange(60) // 10 == fold
        fit = fitline.pcr(x[~test], y[~test], folds=5, shuffle=False)
        steadied += fit.tuning.steadied
        assert rmse == pytest.approx(
            np.mean((fit.predict(x[test]) - y[test]) ** 2) ** 0.5, rel=1e-6
        )
    assert steadied


def test_compare_does_not_recommend_wild_slopes_where_tame_ones_do_as_well():
    x, y = twins(200, 1e-6, seed=0)
    result = fitline.compare(x, y, models=["ols", "ridge"])
    assert all(entry.as_good for entry in analysis_of(result).entries if entry.model != "mean")
    assert result.recommended == "ridge"
    assert "not inflated by collinear columns" in " ".join(result.summary().split())
    between = y + 1e6 * (x[:, 1] - x[:, 0])
    assert fitline.compare(x, between, models=["ols", "ridge"]).recommended == "ols"
    assert fitline.compare(*correlated(200, 4), models=["ols", "ridge"]).recommended == "ols"
