"""Lasso, ElasticNet, LassoCV and ElasticNetCV."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils.validation import column_or_1d

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.fits.options import bad_option
from fitline.messages import Message
from fitline.sklearn.training import Training, checked_alphas, routed_params, warn_unless
from fitline.solvers import methods
from fitline.solvers.lasso import Path, largest_penalty
from fitline.solvers.optimality import duality_gap
from fitline.solvers.samples import Sample
from fitline.solvers.validation import Trials


class ElasticNet(linear_model.ElasticNet):  # type: ignore[misc]
    """scikit-learn's `ElasticNet`, solved to its optimality conditions whatever `tol` is."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        return _fit(self, X, y, sample_weight)  # type: ignore[no-any-return]


class Lasso(linear_model.Lasso):  # type: ignore[misc]
    """scikit-learn's `Lasso`, solved to its optimality conditions whatever `tol` is."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        return _fit(self, X, y, sample_weight)  # type: ignore[no-any-return]


class ElasticNetCV(linear_model.ElasticNetCV):  # type: ignore[misc]
    """scikit-learn's `ElasticNetCV`, with one pass over the data for all folds and penalties."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        self.l1_ratio_ = _fit_by_cv(self, X, y, sample_weight, params, self.l1_ratio)
        return self


class LassoCV(linear_model.LassoCV):  # type: ignore[misc]
    """scikit-learn's `LassoCV`, with one pass over the data for all folds and penalties."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        _fit_by_cv(self, X, y, sample_weight, params, 1.0)
        return self


def _fit(model: Any, x: Any, y: Any, weights: Any) -> Any:
    training = Training.of(model, x, y, weights)
    sample = training.sample(None if model.alpha * model.l1_ratio else 0.0)
    targets = [sample.only(target) for target in range(len(sample.yy))]
    method = methods.ElasticNet(model.l1_ratio, model.positive).prepared(sample, len(targets))
    paths = [method.path(one, np.array([float(model.alpha)])) for one in targets]
    path = Path(np.vstack([p.coef for p in paths]), all(p.converged for p in paths))
    _set_solution(model, training, sample, path, model.alpha, model.l1_ratio)
    return model


def _set_solution(
    model: Any, training: Training, sample: Sample, path: Path, alpha: float, ratio: float
) -> None:
    single = len(path.coef) == 1
    model.coef_, model.intercept_ = training.coefficients(sample, path, single)
    penalties = alpha * ratio, alpha * (1 - ratio)
    gaps = [
        duality_gap(sample.only(i), b, *penalties, model.positive) for i, b in enumerate(path.coef)
    ]
    model.dual_gap_ = np.float64(gaps[0]) if single else np.array(gaps)
    model.n_iter_ = 1 if single else [1] * len(gaps)


def _fit_by_cv(
    model: Any, x: Any, y: Any, weights: Any, params: dict[str, Any], ratios: Any
) -> Any:
    """Sets all the attributes but `l1_ratio_`, which it returns."""
    if y is not None and len(shape := getattr(y, "shape", None) or np.asarray(y).shape) == 2:
        if shape[1] > 1:
            raise FitlineError("remedies.one_target", name=type(model).__name__, count=shape[1])
        y = column_or_1d(y, warn=True)
    training, ratios = Training.of(model, x, y, weights), np.atleast_1d(ratios)
    if ratios.ndim != 1 or not len(ratios) or not ((ratios >= 0) & (ratios <= 1)).all():
        raise bad_option("l1_ratio", model.l1_ratio, Message("remedies.needs_ratio"))
    routed = routed_params(model, weights, params)
    splitting = routed.splitter.split if routed else {}
    whole, groups = training.cross_validation(model.cv, None if ratios.all() else 0.0, **splitting)
    grids = np.array([_grid(model, whole, ratio) for ratio in ratios])
    solvers = [methods.ElasticNet(float(ratio), model.positive) for ratio in ratios]

    errors: list[list[Floats]] = [[] for _ in ratios]
    for folded in groups:
        for solver, grid, own in zip(solvers, grids, errors, strict=True):
            ready = solver.prepared(whole, (len(folded.splits) + 1) * len(ratios))
            trials = Trials(
                folded.parts, folded.whole, ready, grid, folded.splits, with_whole=False
            )
            curve = trials.curve(folded.splits)
            own.extend(curve.sums / curve.weights[:, None])
            warn_unless(trials.converged)
    mse = np.array(errors).swapaxes(1, 2)
    row, column = np.unravel_index(mse.mean(axis=2).argmin(), grids.shape)

    model.mse_path_, model.alpha_ = np.squeeze(mse), grids[row, column]
    model.alphas_ = grids if len(ratios) > 1 and isinstance(model.alphas, Integral) else grids[0]
    path = solvers[row].prepared(whole, len(errors[0]) + 1).path(whole, grids[row, [column]])
    _set_solution(model, training, whole, path, model.alpha_, ratios[row])
    return ratios[row]


def _grid(model: Any, whole: Sample, ratio: float) -> Floats:
    if not isinstance(model.alphas, Integral):
        return np.sort(checked_alphas("alphas", model.alphas))[::-1]
    if not ratio:
        raise FitlineError("options.needs_other", name="l1_ratio=0", other="alphas=[...]")
    top = largest_penalty(whole, model.positive) / ratio or np.finfo(np.float64).resolution
    return np.asarray(
        np.geomspace(top, top * model.eps, int(model.alphas))[:: 1 if model.eps <= 1 else -1]
    )
