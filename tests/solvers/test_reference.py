"""Against NIST's certified values and R's answers."""

import json
import math

import numpy as np
import pytest
from support import cases, close, dataset, reference

import fitline
from benchmarks.nist import digits
from fitline.results.result import analysis_of

NIST = ["norris", "pontius", "noint1", "noint2", "filip", "longley"]
NIST += [f"wampler{i}" for i in range(1, 6)]


def fitted(case, **options):
    weights = None if case["weights"] is None else np.array(case["weights"], float)
    data = dataset(case["file"])
    return fitline.ols(case["formula"], data, weights=weights, head=case["first_rows"], **options)


@pytest.mark.parametrize("spelling", ["poly", "powers"])
@pytest.mark.parametrize("name", NIST)
def test_thirteen_digits_on_nist(name, spelling):
    problem = json.loads(reference("nist", "certified.json").read_text())[name]
    model, degree = problem["model"], problem["model"].get("degree") or 1
    terms = model["predictors"]
    if degree > 1:
        powers = [f"I(x^{d})" for d in range(1, degree + 1)]
        terms = [f"poly(x, {degree}, raw=True)"] if spelling == "poly" else powers
    formula = f"y ~ {int(model['intercept'])} + {' + '.join(terms)}"
    fit = fitline.ols(formula, reference("nist", problem["file"]))
    assert digits(fit.coef.values(), problem["coefficients"]) >= 13
    assert digits(fit.se.values(), problem["standard_errors"]) >= 13
    assert digits([fit.r2], [problem["r_squared"]]) >= 13
    assert "Coefficients" in fit.summary()


@cases("lm")
def test_lm(case):
    fit = fitted(case)
    assert (fit.n, analysis_of(fit).rank, fit.df_resid) == (
        case["n"],
        case["rank"],
        case["df_resid"],
    )
    for name in ("coef", "se", "t", "r2", "adj_r2", "sigma", "rss", "f", "loglik"):
        close(getattr(fit, name), case[name], atol=1e-14)
    close(fit.p, case["p"], 1e-7, 1e-300)
    close(fit.f_p, case["f_p"], 1e-7, 1e-300)
    close([fit.aic + 2, fit.bic + math.log(fit.n)], [case["aic"], case["bic"]])
    for level in (90, 95):
        close(fit.table(level / 100)["low", "high"].rows(), case[f"confint_{level}"], 1e-8)
    close(fit.fitted[~np.isnan(fit.fitted)][:5], case["fitted_head"])
    close(fit.residuals[~np.isnan(fit.residuals)][:5], case["resid_head"], 1e-8)


@cases("predict")
def test_predict(case):
    fit, new = fitted(case), case["new_data"]
    table = fit.intervals(new, case["level"], weights=new.get("w"))
    close(fit.predict(new), case["fit"])
    close(table["se"], case["se_fit"])
    close(table["confidence_low", "confidence_high"].rows(), case["confidence"])
    close(table["prediction_low", "prediction_high"].rows(), case["prediction"])


@cases("anova")
def test_anova(case):
    table = fitted(case).anova(type=case["type"])
    assert table["df"].to_list() == case["df"]
    for name in ("sum_sq", "f", "p"):
        close(table[name], case[name], 1e-7)


@cases("robust")
def test_robust(case):
    options = {"se": case["kind"].lower()}
    if case["kind"] == "cluster":
        options = {"cluster": case["cluster"], "correct": case["corrected"]}
    if case["kind"] == "hac":
        options |= {
            "lags": None if "auto" in case["id"] else case["lag"],
            "correct": case["corrected"],
        }
    fit = fitted(case, **options)
    close(fit.se, case["se"], 1e-8)
    close(
        fit.cov() / np.outer(case["se"], case["se"]),
        case["vcov"] / np.outer(case["se"], case["se"]),
        atol=1e-8,
    )
    close(fit.f, case["wald_f"], 1e-7)
    if case["kind"] == "cluster":
        assert (
            analysis_of(fit).covariance.df
            == min({"firm": 11, "year": 20}[c] for c in case["cluster"]) - 1
        )
    else:
        close(fit.p, case["p"], 1e-6)


@cases("diagnostics")
def test_diagnostics(case):
    fit = fitted(case)
    if case["kind"] == "influence":
        table = fit.influence()
        assert (table["row"] - 1).to_list() == case["rows"]
        names = {"leverage": "hat", "standardized": "rstandard", "studentized": "rstudent"}
        for ours, theirs in (names | {"cooks_d": "cooks_distance", "dffits": "dffits"}).items():
            close(table[ours], case[theirs], 1e-8)
    elif case["kind"] == "tests":
        tests = fit.diagnostics
        close(
            [tests.breusch_pagan, tests.breusch_pagan_p],
            [case["bp_koenker"], case["bp_koenker_p"]],
            1e-8,
        )
        close(
            [tests.breusch_pagan_original, tests.breusch_pagan_original_p],
            [case["bp_original"], case["bp_original_p"]],
            1e-8,
        )
        close([tests.breusch_pagan_df, tests.durbin_watson], [case["bp_df"], case["durbin_watson"]])
    elif case["kind"] == "vif":
        assert fit.vif()["term", "df"].rows() == list(zip(case["terms"], case["df"], strict=True))
        close(fit.vif()["vif"], case["vif"])
    else:
        close(fit.box_cox().power, case["lambda"], 1e-8)


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (20, [-152.23378453457, 4.12803749889, 0.5704586093, 0.3254230249]),
        (200, [-105.95901104668, 3.43166515163, 0.5567724260, 0.3099955343]),
        (2000, [-73.66078552352, 2.95552696981, 0.4982983076, 0.2483012034]),
        (None, [-82.57574293950, 3.08347644345, 0.5028585202, 0.2528666914]),
    ],
)
def test_the_workbook(head, expected):
    fit = fitline.ols("Weight ~ Height", dataset("weights_heights.xls"), head=head)
    close([*fit.coef.values(), fit.r, fit.r2], expected)
