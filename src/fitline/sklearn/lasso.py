"""Lasso, ElasticNet, LassoCV and ElasticNetCV."""

from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import check_cv
from sklearn.utils.validation import column_or_1d

from fitline.arrays import Floats
from fitline.calls.checks import bad_option
from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.sklearn.arguments import checked_alphas, checked_numbers, routed_params
from fitline.sklearn.training import Training, warn_unless
from fitline.sklearn.units import Penalties, exponent
from fitline.solvers.penalized.lasso import Path
from fitline.solvers.penalized.optimality import duality_gap, kkt_score
from fitline.solvers.samples import Sample
from fitline.solvers.validation import methods
from fitline.solvers.validation.cross_validation import Trials

# Where no column bears on y, scikit-learn's grid is this value throughout.
_RESOLUTION = float(np.finfo(np.float64).resolution)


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
    def fit(training: Training) -> None:
        sample = training.sample(None if model.alpha * model.l1_ratio else 0.0)
        _solve(model, training, sample, model.alpha, model.l1_ratio, len(sample.yy))

    Training.of(model, x, y, weights).in_range(fit, lambda: _penalties(model.alpha, model.l1_ratio))
    return model


def _penalties(alphas: Any, ratios: Any, power: int = 0) -> Penalties:
    return Penalties.of(np.outer(alphas, ratios), np.outer(alphas, 1 - ratios), power, power)


def _solve(
    model: Any, training: Training, sample: Sample, alpha: float, ratio: float, fits: int
) -> None:
    """Sets the attributes of the solution. `fits` counts the paths that the whole call follows."""
    alphas, own_ratio = training.units.net(np.array([float(alpha)]), float(ratio))
    method = methods.ElasticNetMethod(own_ratio, model.positive).prepared(sample, fits)
    targets = [sample.only(target) for target in range(len(sample.yy))]
    paths = [method.path(one, alphas) for one in targets]
    path = Path(np.vstack([p.coef for p in paths]), all(p.converged for p in paths))
    model.coef_, model.intercept_ = training.coefficients(sample, path, alpha * (1 - ratio))
    penalties = alphas[0] * own_ratio, alphas[0] * (1 - own_ratio)
    gaps = training.units.errors(
        [
            duality_gap(one, coef, *penalties, model.positive)
            for one, coef in zip(targets, path.coef, strict=True)
        ]
    )
    model.dual_gap_ = gaps[0] if len(gaps) == 1 else gaps
    model.n_iter_ = 1 if len(gaps) == 1 else [1] * len(gaps)


def _fit_by_cv(
    model: Any, x: Any, y: Any, weights: Any, params: dict[str, Any], ratios: Any
) -> Any:
    """Sets all the attributes but `l1_ratio_`, which it returns."""
    shape = getattr(y, "shape", None) or np.asarray(y).shape
    if len(shape) == 2:
        if shape[1] > 1:
            raise FitlineError("remedies.one_target", name=type(model).__name__, count=shape[1])
        y = column_or_1d(y, warn=True)
    training, ratios = Training.of(model, x, y, weights), checked_numbers("l1_ratio", ratios)
    if not len(ratios) or not ((ratios >= 0) & (ratios <= 1)).all():
        raise bad_option("l1_ratio", model.l1_ratio, Message("remedies.needs_ratio"))
    given = None
    if not isinstance(model.alphas, Integral):
        given = np.sort(checked_alphas("alphas", model.alphas))[::-1]
    elif not ratios.all():
        raise FitlineError("options.needs_other", name="l1_ratio=0", other="alphas=[...]")
    routed = routed_params(model, weights, params)
    splitting = routed.splitter.split if routed else {}

    def penalties() -> Penalties:
        if given is not None:
            return _penalties(given, ratios)
        # The grid starts where l1 is about the size of x times that of y.
        alphas = np.outer([1.0, model.eps], 1 / ratios)
        return _penalties(alphas, ratios, exponent(training.x) + exponent(training.y))

    search = partial(_search, model, given, ratios, check_cv(model.cv), splitting)
    return training.in_range(search, penalties)


def _search(
    model: Any,
    given: Floats | None,
    ratios: Floats,
    splitter: Any,
    splitting: dict[str, Any],
    training: Training,
) -> Any:
    units = training.units
    whole, groups = training.cross_validation(splitter, None if ratios.all() else 0.0, **splitting)
    grids = np.array([_grid(model, training, whole, r) if given is None else given for r in ratios])

    errors: list[list[Floats]] = [[] for _ in ratios]
    for folded in groups:
        for ratio, grid, own in zip(ratios.tolist(), grids, errors, strict=True):
            alphas, own_ratio = units.net(grid, ratio)
            solver = methods.ElasticNetMethod(own_ratio, model.positive)
            ready = solver.prepared(whole, (len(folded.splits) + 1) * len(ratios))
            trials = Trials(
                folded.parts, folded.whole, ready, alphas, folded.splits, with_whole=False
            )
            curve = trials.curve(folded.splits)
            own.extend(curve.sums / curve.weights[:, None])
            warn_unless(trials.converged)
    mse = np.array(errors).swapaxes(1, 2)
    row, column = np.unravel_index(mse.mean(axis=2).argmin(), grids.shape)

    model.mse_path_, model.alpha_ = units.errors(np.squeeze(mse)), grids[row, column]
    model.alphas_ = grids if len(ratios) > 1 and given is None else grids[0]
    _solve(model, training, whole, model.alpha_, float(ratios[row]), len(errors[0]) + 1)
    return ratios[row]


def _grid(model: Any, training: Training, whole: Sample, ratio: float) -> Floats:
    """From the least alpha at which every slope is zero, in the data's units."""
    units, count = training.units, int(model.alphas)
    scores = np.maximum(kkt_score(whole.xy[0], model.positive), 0.0)
    with np.errstate(over="ignore"):
        alpha_max = float(np.ldexp(scores, units.x + units.y).max() / ratio)
    # Data in small units have a small alpha_max too, so it must also be no more than rounding.
    if (
        alpha_max <= _RESOLUTION
        and (scores <= _RESOLUTION * whole.spread * whole.yy[0] ** 0.5).all()
    ):
        return np.full(count, _RESOLUTION)
    if not 0 < alpha_max * model.eps < np.inf:
        raise FitlineError("data.out_of_range")
    grid: Floats = np.geomspace(alpha_max, alpha_max * model.eps, count)
    return grid if model.eps <= 1 else grid[::-1]
