"""Inference needs only coefficients, their covariance and its degrees of freedom."""

import numpy as np
import pytest
from support import close

import fitline
from fitline.inference.estimate import Estimate
from fitline.inference.hypotheses import hypothesis_row, parse_hypothesis
from fitline.inference.prediction import mean_variances
from fitline.results.result import analysis_of


@pytest.mark.parametrize("intercept", [True, False])
def test_an_estimate_from_a_covariance_matrix_gives_the_same_answers(intercept):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 2)), rng.normal(size=40)
    fit = fitline.ols(x, y, se="hc1", intercept=intercept)
    model, coef = analysis_of(fit), np.array(list(fit.coef.values()))
    centre = np.zeros(2) if intercept else None
    estimate = Estimate.of_covariance(coef, fit.cov(), fit.df_resid, fit.sigma**2, centre)
    close(model.by_term(estimate.std_errors), fit.se)
    text = "x1 = 2*x2, x2 = 1"
    row = hypothesis_row(estimate, *parse_hypothesis(text, model.terms, 3))
    close(row["p"], fit.hypothesis(text)["p"][0])
    [block] = model.own_rows().blocks()
    close(np.sqrt(mean_variances(estimate, block)), fit.intervals(x)["se"].to_numpy())


@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_a_covariance_about_a_far_centre_may_be_singular(noise):
    x = 1.7e9 + np.arange(40.0)
    y = 3 * np.arange(40.0) + noise * np.random.default_rng(0).normal(size=40)
    fit = fitline.ols(x, y)
    matrix = np.diag([fit.sigma**2 / 40, fit.se["x1"] ** 2])
    coef = np.array([y.mean(), fit.coef["x1"]])
    estimate = Estimate.of_covariance(coef, matrix, 38, fit.sigma**2, x.mean(keepdims=True))
    close(estimate.scaled_coef, list(fit.coef.values()))
    close(estimate.std_errors, list(fit.se.values()))
