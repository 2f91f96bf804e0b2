"""Arrays that live on a GPU: python -m benchmarks gpu. It uses CuPy and PyTorch, where present."""

from importlib.util import find_spec

import numpy as np

import fitline
from benchmarks.harness import race, regression, row, slopes


def values(by_term):
    return np.array(list(by_term.values()))


def _libraries():
    if find_spec("cupy"):
        import cupy

        yield "CuPy", cupy.asarray, cupy.cuda.Device().synchronize
    if find_spec("torch"):
        import torch

        yield "PyTorch", lambda a: torch.from_numpy(a).cuda(), torch.cuda.synchronize


def agreement():
    """The answers on the device against those in main memory."""
    for name, put, _ in _libraries():
        for kind in ("plain", "float32", "ill conditioned", "missing values and weights"):
            x, y = regression(200_000, 12)
            x, weights = x.astype("f4") if kind == "float32" else x, None
            if kind == "ill conditioned":
                x[:, 1] = x[:, 0] + 1e-10 * x[:, 1]
            if kind.startswith("missing"):
                x[::97, 3], weights = np.nan, np.arange(len(y)) % 3.0
            here = fitline.ols(x, y, weights=weights)
            there = fitline.ols(put(x), put(y), weights=None if weights is None else put(weights))
            gap = max(
                np.abs(values(there.coef) - values(here.coef))
                / np.maximum(abs(values(here.coef)), values(here.se))
            )
            gap = max(gap, *np.abs(values(there.se) / values(here.se) - 1))
            np.testing.assert_allclose(there.predict(put(x[:50])), here.predict(x[:50]), 1e-6)
            np.testing.assert_allclose(there.diagnostics.reset, here.diagnostics.reset, 1e-5)
            row(
                f"{name}, {kind}",
                f"differs by {gap:.0e}",
                target="1e-10" + ", missed" * int(gap > 1e-10),
            )
        x, y = regression(200_000, 12)
        np.testing.assert_allclose(
            values(fitline.lasso(put(x), put(y)).coef), values(fitline.lasso(x, y).coef), 1e-8
        )


def speed():
    x, y = regression(10**7, 100)
    for name, put, wait in _libraries():
        on_x, on_y = put(x), put(y)

        def bare(on_x=on_x, wait=wait):
            _ = on_x.T @ on_x
            wait()

        race(
            f"10M x 100, {name}",
            lambda a=on_x, b=on_y: slopes(fitline.ols(a, b)),
            {"bare XᵀX": bare},
            1 / 3,
        )


CASES = [agreement, speed]
