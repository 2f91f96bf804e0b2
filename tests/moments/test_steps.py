"""Steps between the design and the moments, and the median that passes find."""

from dataclasses import replace

import numpy as np
import pytest
from support import close

import fitline
from fitline.fitting.solving import solve
from fitline.moments import median
from fitline.results.result import analysis_of


def rows_of(x, y):
    pieces = [{"x": x[at : at + 17], "y": y[at : at + 17]} for at in range(0, len(y), 17)]
    return analysis_of(fitline.ols("y ~ x", pieces)).rows


def test_a_step_reaches_the_solver():
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    rows = rows_of(x, y).through(lambda block: replace(block, weights=np.exp(block.y)))
    _, [solution] = solve(rows)
    close(solution.scaled_coef, list(fitline.ols(x, y, weights=np.exp(y)).coef.values()))


@pytest.mark.parametrize("held", [0, 5, 1000])
@pytest.mark.parametrize("n", [3, 100, 101])
@pytest.mark.parametrize("shape", ["spread", "ties", "two values", "extremes"])
def test_the_median_is_exact_however_little_is_held(monkeypatch, held, n, shape):
    monkeypatch.setattr(median, "MOST_HELD", held)
    rng = np.random.default_rng(n)
    y = {
        "spread": rng.normal(size=n),
        "ties": rng.integers(0, 3, n).astype(float),
        "two values": 1 + 1e9 * (np.arange(n) % 2),
        "extremes": 10.0 ** rng.uniform(-60, 60, n),
    }[shape]
    found = median.median(rows_of(rng.normal(size=n), y), lambda block: np.abs(block.y), n)
    close(found, np.median(np.abs(y)), rtol=3e-16)
