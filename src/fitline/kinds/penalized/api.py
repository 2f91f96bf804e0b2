"""`fitline.ridge`, `fitline.lasso` and `fitline.elastic_net`, and their result."""

from collections.abc import Sequence
from numbers import Real
from typing import Annotated, Any, Unpack, overload

import numpy as np

from fitline.arrays import Floats
from fitline.calls.checks import bad_option
from fitline.calls.options import ColumnsLike, Option, public_call
from fitline.calls.spec import Spec, parsed
from fitline.kinds.penalized.model import L1_RATIOS, PenalizedModel, PenaltyPath
from fitline.kinds.penalized.view import PenalizedView
from fitline.messages import Message
from fitline.models.tuned import TuningSpec, folding_if_needed, rule_of
from fitline.registry import Kind
from fitline.results.collections import Groups, offered
from fitline.results.fit import RegularizedFit
from fitline.tuning.options import ScalingOptions, TuningOptions

MOST_ALPHAS = 10_000


class Penalized(RegularizedFit):
    """A fit by ridge, the lasso or the elastic net, with its coefficients in the data's units."""

    _analysis: PenalizedModel

    @property
    def alpha(self) -> float:
        """The penalty, as scikit-learn means it."""
        return self._analysis.alpha

    @property
    def l1_ratio(self) -> float:
        """The lasso's share of the penalty: 0 for ridge, and 1 for the lasso."""
        return self._analysis.l1_ratio

    @property
    def selected(self) -> list[str]:
        """The columns whose slopes are not zero."""
        return self._analysis.selected

    @property
    def path(self) -> PenaltyPath:
        """The coefficients at each penalty tried or, if one was given, in a range around it."""
        return self._analysis.path

    @property
    def optimality(self) -> float:
        """The worst miss of the optimality conditions, as a share of the penalty."""
        return self._analysis.optimality

    @property
    def converged(self) -> bool:
        """False if any fit of any fold missed its optimality conditions."""
        return self._analysis.converged


KIND = Kind(PenalizedModel, PenalizedView, Penalized)


def _checked_alpha(name: str, alpha: Any) -> float | list[float]:
    try:
        values = np.atleast_1d(alpha)
    except ValueError:
        values = np.empty(0)
    usable = values.ndim == 1 and 0 < len(values) <= MOST_ALPHAS and values.dtype.kind in "iuf"
    if not usable or not (np.isfinite(values) & (values >= 0)).all():
        raise bad_option(name, alpha, Message("remedies.needs_alpha", most=MOST_ALPHAS))
    plain: float | list[float] = np.asarray(alpha).tolist()
    return plain


def _checked_ratio(name: str, ratio: Any) -> float:
    if isinstance(ratio, bool) or not isinstance(ratio, Real) or not 0 <= float(ratio) <= 1:
        raise bad_option(name, ratio, Message("remedies.needs_ratio"))
    return float(ratio)


class PenaltyOptions(ScalingOptions, TuningOptions, total=False):
    alpha: Annotated[
        float | Sequence[float] | Floats | None, Option(_checked_alpha, list[float], "A")
    ]


class ElasticNetOptions(PenaltyOptions, total=False):
    l1_ratio: Annotated[
        float | None, Option(_checked_ratio, float, "SHARE", L1_RATIOS["elastic_net"])
    ]


@overload
def lasso(
    formula: Any, data: Any = None, *, by: None = None, **options: Unpack[PenaltyOptions]
) -> Penalized: ...
@overload
def lasso(
    formula: Any, data: Any = None, *, by: ColumnsLike, **options: Unpack[PenaltyOptions]
) -> Groups[Penalized]: ...
@public_call
def lasso(
    formula: Any,
    data: Any = None,
    *,
    by: ColumnsLike | None = None,
    **options: Unpack[PenaltyOptions],
) -> Any:
    """Minimise Σw(y - Xb)² / (2 Σw) + alpha ‖b‖₁, which sets some slopes to exactly zero.

        fit = fitline.lasso("y ~ .", "data.csv")
        fit.alpha, fit.coef, fit.selected, fit.path

    alpha: the penalty, or several to choose from. By default cross-validation chooses among 100
        or more that suit the data.
    standardize: penalise the slopes that the predictors would have with a standard deviation of 1.
        Coefficients come back in the data's units either way, and the intercept is never penalised.
    rule: "min" (the default) takes the least error; "1se" the largest penalty within one standard
        error of it. Unless `alpha` lists them, neither takes a penalty that inflates the slopes of
        collinear columns for a gain that chance could explain.
    folds: 10 by default, shuffled by `seed`; "loo" leaves out one row at a time. With a single
        `alpha`, giving `folds` measures that penalty's error.
    groups: a column, by name or as an array, whose groups are each kept within one fold.
    ordered: the rows are in time order, so each fold is predicted from earlier ones only.

    `by`, `weights`, `head`, `test`, `shuffle`, `seed`, `intercept`, `lang` and the options for
    reading a file are those of `ols`. Returns a `Penalized`, or a mapping of them for `by` or
    several responses.
    """
    return _fit(parsed("lasso", PenaltyOptions, options, by), formula, data)


@overload
def ridge(
    formula: Any, data: Any = None, *, by: None = None, **options: Unpack[PenaltyOptions]
) -> Penalized: ...
@overload
def ridge(
    formula: Any, data: Any = None, *, by: ColumnsLike, **options: Unpack[PenaltyOptions]
) -> Groups[Penalized]: ...
@public_call
def ridge(
    formula: Any,
    data: Any = None,
    *,
    by: ColumnsLike | None = None,
    **options: Unpack[PenaltyOptions],
) -> Any:
    """Minimise Σw(y - Xb)² + alpha ‖b‖², which shrinks all the slopes together.

    The options are those of `lasso`. `folds="loo"` is exact and takes one more pass at any size;
    it keeps the predictors' scaling fixed while it leaves each row out.
    """
    return _fit(parsed("ridge", PenaltyOptions, options, by), formula, data)


@overload
def elastic_net(
    formula: Any, data: Any = None, *, by: None = None, **options: Unpack[ElasticNetOptions]
) -> Penalized: ...
@overload
def elastic_net(
    formula: Any, data: Any = None, *, by: ColumnsLike, **options: Unpack[ElasticNetOptions]
) -> Groups[Penalized]: ...
@public_call
def elastic_net(
    formula: Any,
    data: Any = None,
    *,
    by: ColumnsLike | None = None,
    **options: Unpack[ElasticNetOptions],
) -> Any:
    """Minimise Σw(y - Xb)² / (2 Σw) + alpha (l1_ratio ‖b‖₁ + ½ (1 - l1_ratio) ‖b‖²).

    It selects as the lasso does, but keeps correlated predictors together. `l1_ratio` runs from 0
    to 1; the other options are those of `lasso`.
    """
    spec = parsed("elastic_net", ElasticNetOptions, options, by)
    return _fit(spec, formula, data, spec.options.get("l1_ratio"))


def _fit(spec: Spec[PenaltyOptions], first: Any, second: Any, l1_ratio: float | None = None) -> Any:
    penalty, alpha = spec.function, spec.options.get("alpha")
    ratio = L1_RATIOS[penalty] if l1_ratio is None else l1_ratio
    given = None if alpha is None else np.unique(np.array(alpha, np.float64))[::-1].copy()
    is_choosing = given is None or len(given) > 1
    is_held = given is None or given[-1] > 0  # every candidate has some penalty
    rule, folding = rule_of(spec, is_choosing, "alpha"), folding_if_needed(spec, is_choosing)
    if penalty == "ridge":
        tuned = TuningSpec(spec, folding, 0.0 if given is None else float(given[-1]), is_held)
    else:
        # With no penalty to hold them, the slopes are as ill conditioned as those of least squares.
        tuned = TuningSpec(spec, folding, None if ratio and is_held else 0.0)
    return offered(
        tuned.run(first, second, lambda data: PenalizedModel.of(data, penalty, ratio, given, rule))
    )
