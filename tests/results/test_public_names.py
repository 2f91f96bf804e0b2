"""The names in the manual are a contract."""

import numpy as np
import pytest

import fitline

WAYS_OUT = "summary plot report explain save to_dict formula response"
FIT = f"""{WAYS_OUT} coef se t p table n rss r2 equation fitted residuals train test test_rows score
    findings predict intervals update"""
LEAST_SQUARES = f"""{FIT} standardized aliases cov df_resid df_model r adj_r2 sigma f f_p loglik aic
    bic condition_number anova hypothesis vif influence diagnostics box_cox"""
MAPPING = f"{WAYS_OUT} keys values items get table predict intervals findings update"
MEMBERS = {
    "ols": LEAST_SQUARES,
    "lasso": f"{FIT} tuning alpha l1_ratio selected path optimality converged",
    "pcr": f"{FIT} tuning components variance_table",
    "select": f"{FIT} tuning selected models complete df_resid sigma adj_r2",
    "compare": f"{WAYS_OUT} n table recommended best fits predict intervals findings",
    "learning_curve": f"{WAYS_OUT} n table limit more_data_helps",
    "responses": MAPPING,
    "groups": f"{MAPPING} statistics by",
}


def result_of(name):
    rng = np.random.default_rng(0)
    data = {column: rng.normal(size=40) for column in ("a", "b", "y", "z")} | {"g": ["p", "q"] * 20}
    if name == "responses":
        return fitline.ols("y + z ~ a", data)
    if name == "groups":
        return fitline.ols("y ~ a", data, by="g")
    return getattr(fitline, name)("y ~ a + b", data)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_result_has_its_documented_members(name):
    unnamed = {"formula", "response"} if name == "responses" else set()
    assert set(MEMBERS[name].split()) - unnamed <= set(dir(result_of(name)))
