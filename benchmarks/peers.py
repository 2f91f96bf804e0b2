"""The peers' least squares, each on the input that suits it best. All return the slopes."""

import logging
from importlib.util import find_spec

import numpy as np
import polars as pl
import polars_ds
import statsmodels.api as sm
from polars_ds.linear_models import LR
from sklearn.linear_model import LinearRegression


def on_arrays(x, y, weights=None, slow=True):
    peers = {"scikit-learn": lambda: LinearRegression().fit(x, y, weights).coef_}
    if find_spec("sklearnex"):
        from sklearnex.linear_model import LinearRegression as Intel

        logging.getLogger("sklearnex").setLevel(logging.ERROR)
        peers["intelex"] = lambda: Intel().fit(x, y, weights).coef_
    if isinstance(x, np.ndarray) and weights is None and y.ndim == 1:
        peers["polars-ds"] = lambda: LR(has_bias=True).fit(x, y).coeffs()
    if slow and y.ndim == 1:
        own = 1.0 if weights is None else weights
        design = sm.add_constant(x)
        peers["statsmodels"] = lambda: np.asarray(sm.WLS(y, design, own).fit().params)[1:]
    return peers


def on_polars(frame, **options):
    names = [name for name in frame.columns if name.startswith("x")]
    fit = polars_ds.lin_reg(*names, target=pl.col("y"), add_bias=True, **options)

    def run():
        # With many correlated columns it gives null. Its time counts all the same.
        found = frame.select(fit).item()
        return None if found is None else found.to_numpy()[:-1]

    return {"polars-ds on a frame": run}
