import numpy as np
import pytest
from support import dataset

from benchmarks import calibrate
from fitline import ols


@pytest.mark.parametrize("design", calibrate.DESIGNS)
@pytest.mark.parametrize("n", [20, 200])
def test_sound_data_seldom_gets_a_finding(design, n):
    assert calibrate.false_alarms(design, n, 200) <= 0.1


@pytest.mark.parametrize("fault", calibrate.FAULTS)
def test_an_obvious_fault_is_found(fault):
    assert calibrate.detections(fault, 60) >= 0.9


def test_a_significant_but_tiny_effect_is_not_reported():
    x, noise = np.random.default_rng(0).normal(size=(2, 200_000))
    fit = ols(x, x + 0.02 * x**2 + noise * (1 + 0.02 * x))
    assert max(fit.diagnostics.squares["x1"][1], fit.diagnostics.breusch_pagan_p) < 1e-6
    assert fit.findings() == []


@pytest.mark.parametrize("seed", range(10))
def test_findings_do_not_depend_on_units(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, 2))
    y = x[:, 0] ** 2 * rng.random() + rng.standard_t(3, 60) * np.exp(x[:, 1] / 2)
    plain, scaled = ols(x, y), ols(x * [1e-9, 1e6] + [1e-4, 1e12], y * 1e80 + 1e85)
    assert [f.kind for f in plain.findings()] == [f.kind for f in scaled.findings()]


def test_the_suggested_formula_cures_the_curve():
    rng = np.random.default_rng(1)
    data = {"floor area": rng.uniform(0, 4, 200), "age": rng.normal(size=200)}
    data["price"] = data["floor area"] ** 2 + rng.normal(size=200)
    [finding] = ols("price ~ .", data).findings()
    assert finding.text.endswith("Try `price ~ poly('floor area', 2) + age`.")
    assert ols(finding.text.split("`")[1], data).findings() == []


def test_a_trending_series_is_a_time_series_and_a_sorted_file_is_not():
    series = ols("log(realcons) ~ log(realdpi) + unemp", dataset("macrodata.csv"))
    assert "autocorrelation" in calibrate.kinds(series)
    x, noise = np.random.default_rng(2).normal(size=(2, 300))
    order = np.lexsort([x + noise, np.arange(300) % 3])
    sorted_in_groups = ols(x[order], (x + noise)[order])
    assert sorted_in_groups.diagnostics.durbin_watson < 1.4
    assert "autocorrelation" not in calibrate.kinds(sorted_in_groups)


def test_a_polynomial_is_not_called_collinear():
    x = np.arange(2000.0, 2040)
    assert "collinearity" not in calibrate.kinds(ols("y ~ x + x^2", {"x": x, "y": np.sin(x**2)}))


def test_an_exact_fit_has_no_findings_about_its_rounding():
    for x in np.random.default_rng(3).normal(size=(20, 50)):
        fit = ols(x, 1.8 * x + 32)
        assert fit.findings() == []
        assert "fit is exact" in fit.summary()


def test_a_missing_intercept_is_named():
    x, noise = np.random.default_rng(4).uniform(1, 5, (2, 200))
    assert "Try `y ~ x`" in ols("y ~ 0 + x", {"x": x, "y": 20 + x + noise}).findings()[0].text
