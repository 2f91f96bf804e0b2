"""A selection has the digits of least squares on its terms, in a model file too."""

import numpy as np

import fitline


def test_the_intercept_does_not_cancel(tmp_path):
    x = np.linspace(0, 1, 200)
    y = np.sin(6 * x) + np.random.default_rng(0).normal(0, 0.1, 200)
    powers = np.vander(x, 13, increasing=True)[:, 1:]
    fit = fitline.select(powers, y, size=12, method="forward")
    assert len(fit.selected) == 12
    fit.save(tmp_path / "model.json")
    assert fit.coef == fitline.load(tmp_path / "model.json").coef == fitline.ols(powers, y).coef
