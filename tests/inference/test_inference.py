"""Inference against statsmodels and against refitting."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.diagnostic import linear_reset
from support import close

import fitline
from fitline import FitlineError, ols
from fitline.results.result import analysis_of

N = 60_000  # several tiles, so that their merges are tested too


def made_up():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(size=N), "b": rng.uniform(1, 4, N)})
    data["w"], data["g"] = rng.uniform(1, 3, N), rng.choice(list("pqr"), N)
    data["firm"] = rng.integers(0, 50, N)
    noise = np.convolve(rng.normal(size=N + 2), [1, 1, 1], "valid") * data.b / 3
    return data.assign(y=20 + data.a + 0.02 * data.b + noise)


DATA = made_up()
SMALL = DATA[:120]
CHOICES = [
    ({}, {}),
    ({"se": "hc3"}, {"cov_type": "HC3"}),
    ({"se": "hac", "lags": 5}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 5}}),
    ({"cluster": "firm"}, {"cov_type": "cluster", "cov_kwds": {"groups": DATA.firm}}),
]


@pytest.mark.parametrize(("ours", "theirs"), CHOICES)
def test_the_choice_of_errors_carries_through(ours, theirs):
    fit = ols("y ~ a + b + g", DATA, weights="w", **ours)
    peer = smf.wls("y ~ a + b + g", DATA, weights=DATA.w).fit(use_t=True, **theirs)
    order = [0, 3, 4, 1, 2]
    close(fit.table()["se", "low"].to_numpy(), np.c_[peer.bse, peer.conf_int()[0]][order], 1e-8)
    close(fit.f, peer.fvalue, 1e-8)
    test, expected = (
        fit.hypothesis("a - 2*b = 1, g[q] = g[r]"),
        peer.f_test("a - 2*b = 1, g[T.q] = g[T.r]"),
    )
    close(test["f", "p"].row(0), [expected.fvalue, expected.pvalue], 1e-7)
    dropped = peer.f_test("g[T.q] = 0, g[T.r] = 0").fvalue
    nested = fit.anova(ols("y ~ a + b", DATA, weights="w"))
    close([fit.anova()["f"][2], fit.anova(type=2)["f"][2], nested["f"][1]], [dropped] * 3, 1e-7)
    close(fit.intervals(SMALL)["se"], peer.get_prediction(SMALL).se_mean, 1e-8)


@pytest.mark.parametrize("options", [{}, {"se": "hc3"}, {"se": "hac"}, {"cluster": ["firm", "g"]}])
def test_sparse_levels_give_what_dummies_do(options):
    data = DATA[:3000].assign(level=np.arange(3000) % 40)
    dummies = pd.get_dummies(data.level, prefix="d", dtype=float).iloc[:, 1:]
    sparse = ols("y ~ a + C(level)", data, weights="w", **options)
    dense = ols(f"y ~ a + {' + '.join(dummies)}", data.join(dummies), weights="w", **options)
    assert analysis_of(sparse).design.sparse
    close(sparse.se, dense.se, 1e-8)
    close(sparse.influence().to_numpy(), dense.influence().to_numpy(), 1e-7)
    close(
        sparse.intervals(data)["prediction_low"],
        dense.intervals(data.join(dummies))["prediction_low"],
    )
    for name in ("reset", "breusch_pagan", "loo_r2"):
        close(getattr(sparse.diagnostics, name), getattr(dense.diagnostics, name), 1e-7)


def test_residual_tests():
    fit, peer = ols("y ~ a + b", DATA), smf.ols("y ~ a + b", DATA).fit()
    peer.summary()
    tests, expected = fit.diagnostics, peer.diagn
    close(
        [tests.skew, tests.kurtosis, tests.omnibus, tests.jarque_bera],
        [expected[k] for k in ("skew", "kurtosis", "omni", "jb")],
        1e-8,
    )
    close(tests.durbin_watson, np.sum(np.diff(peer.resid) ** 2) / peer.ssr)
    close(
        [fit.condition_number, tests.reset],
        [expected["condno"], linear_reset(peer, 3, use_f=True).fvalue],
        1e-6,
    )
    close(tests.squares["b"][0], ols("y ~ a + b + b^2", DATA).t["b^2"] ** 2, 1e-8)
    close(fit.standardized, list(ols("scale(y) ~ scale(a) + scale(b)", DATA).coef.values())[1:])


def test_type_2_with_aliased_columns_equals_refitting():
    rng = np.random.default_rng(1)
    data = SMALL.assign(
        h=np.where(SMALL.g == "p", "u", rng.choice(list("uv"), 120)), c=SMALL.a + SMALL.b
    )
    table = ols("y ~ g*h + a + b + c", data).anova(type=2)
    assert table["df"].to_list()[:-1] == [2, 1, 0, 0, 0, 1]
    close(table["sum_sq"][0], ols("y ~ h + a + b", data).rss - ols("y ~ g + h + a + b", data).rss)


def test_hypotheses():
    fit = ols("y ~ log(b) * g + I(a - 1) + poly(w, 2)", SMALL)
    for term in fit.coef:
        close(
            fit.hypothesis(f"{term} = 0")["estimate", "se", "p"].row(0),
            [fit.coef[term], fit.se[term], fit.p[term]],
        )
    assert fit.hypothesis("g[q] = g[r] = 0")["df"][0] == 2
    aliased = ols("y ~ a + I(2 * a)", SMALL)
    bad = {
        "g[q]*g[r] = 0": "linear",
        "g[z] = 0": "position",
        "lgb": "no column",
        "1 = 1": "equation",
        "g[q] = 0, g[q] = 1": "contradict",
    }
    for text, message in bad.items():
        with pytest.raises(FitlineError, match=message):
            fit.hypothesis(text)
    with pytest.raises(FitlineError, match="aliased"):
        aliased.hypothesis("I(2 * a) = 0")


def test_nesting_is_judged_by_what_the_models_span():
    close(
        fitline.anova(ols("y ~ b", SMALL), ols("y ~ poly(b, 2)", SMALL))["f"][1],
        ols("y ~ b + b^2", SMALL).t["b^2"] ** 2,
    )
    close(
        ols("y ~ I(a + b)", SMALL).anova(ols("y ~ a + b", SMALL))["f"][1],
        ols("y ~ a + b", SMALL).hypothesis("a = b")["f"][0],
    )
    for other, message in (
        (ols("y ~ a + w", SMALL), "not nested"),
        (ols("y ~ a + b", DATA[120:240]), "share their rows"),
    ):
        with pytest.raises(FitlineError, match=message):
            ols("y ~ b", SMALL).anova(other)


def test_a_log_response_comes_back_with_smearing():
    fit = ols("log(y) ~ a", SMALL)
    expected = np.exp(fit.predict(SMALL)) * np.exp(fit.residuals).mean()
    close(fit.predict(SMALL, scale="original"), expected)
    close(ols("log10(y) ~ a", SMALL).predict(SMALL, scale="original"), expected)
    logged, original = fit.intervals(SMALL), fit.intervals(SMALL, scale="original")
    close(original["prediction_low"], np.exp(logged["prediction_low"]))
    assert (logged["scale"][0], original["scale"][0]) == ("log(y)", "y")
    with pytest.raises(FitlineError, match="such as log"):
        ols("sqrt(y) ~ a", SMALL).predict(SMALL, scale="original")


def test_box_cox_suggests_the_log_of_a_lognormal_response():
    rng = np.random.default_rng(2)
    assert (
        ols("z ~ a", SMALL.assign(z=np.exp(SMALL.a + rng.normal(size=120) / 4))).box_cox().formula
        == "log(z) ~ a"
    )
    with pytest.raises(FitlineError, match="positive"):
        ols("a ~ b", SMALL).box_cox()


def test_side_by_side_escapes_names(tmp_path):
    data = SMALL.rename(columns={"b": r"b_%|<\input>"})
    table = fitline.side_by_side(
        {"one": ols("y ~ a", data), "two": ols(r"y ~ a + `b_%|<\input>`", data)}
    )
    assert r"| b\_%\|&lt;\\input> |  |" in table.to_markdown()
    assert r"b\_\%\textbar{}\textless{}\textbackslash{}input\textgreater{} &  &" in table.to_latex()
    assert table.table()["model"].to_list() == ["one"] * 2 + ["two"] * 3
    table.save(tmp_path / "t.tex")
    assert (tmp_path / "t.tex").read_text().startswith(r"\begin{tabular}{lrr}")


def test_clusters_say_nothing_of_their_own_levels():
    assert np.isnan(list(ols("y ~ g", SMALL, cluster="g").p.values())).all()
    data = DATA[:2000]
    fit = ols("y ~ a + C(firm)", data, cluster="firm")
    peer = smf.ols("y ~ a + C(firm)", data).fit(cov_type="cluster", cov_kwds={"groups": data.firm})
    assert [term for term, se in fit.se.items() if se == se] == ["a"]
    # statsmodels counts the firms' effects in k.
    close(fit.se["a"], peer.bse["a"] * (peer.df_resid / (len(data) - 2)) ** 0.5, rtol=1e-9)
    assert "single cluster" in " ".join(fit.summary().split())
    assert np.isfinite(list(ols("y ~ a + b + w + a:b", data, cluster="g").se.values())).all()


def test_only_what_the_data_determine_can_be_tested():
    fit = ols("y ~ a + c", SMALL.assign(c=2 * SMALL.a))
    close(fit.hypothesis("a + 2*c = 0")["p"][0], fit.p["a"])
    with pytest.raises(FitlineError, match="do not determine"):
        fit.hypothesis("a = 1")
