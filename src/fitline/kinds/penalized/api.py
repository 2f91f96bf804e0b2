"""`fitline.ridge`, `fitline.lasso` and `fitline.elastic_net`."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias, Unpack

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.options import Options, bad_option, in_its_language
from fitline.kinds.penalized.model import PenalizedModel
from fitline.messages import Message
from fitline.tuning.data import TuningSpec, checked_rule
from fitline.tuning.folding import Folding

Alpha: TypeAlias = float | Sequence[float] | Floats | None

MOST_ALPHAS = 10_000


@in_its_language
def lasso(
    formula: Any,
    data: Any = None,
    *,
    alpha: Alpha = None,
    standardize: bool = True,
    rule: str | None = None,
    folds: int | str | None = None,
    groups: Any = None,
    ordered: bool = False,
    by: Any = None,
    **options: Unpack[Options],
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
    own = {"alpha": alpha, "standardize": standardize, "rule": rule, "folds": folds}
    return _fit(
        "lasso",
        formula,
        data,
        1.0,
        own | {"ordered": ordered},
        {"groups": groups, "by": by},
        options,
    )


@in_its_language
def ridge(
    formula: Any,
    data: Any = None,
    *,
    alpha: Alpha = None,
    standardize: bool = True,
    rule: str | None = None,
    folds: int | str | None = None,
    groups: Any = None,
    ordered: bool = False,
    by: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Minimise Σw(y - Xb)² + alpha ‖b‖², which shrinks all the slopes together.

    The options are those of `lasso`. `folds="loo"` is exact and takes one more pass at any size;
    it keeps the predictors' scaling fixed while it leaves each row out.
    """
    own = {"alpha": alpha, "standardize": standardize, "rule": rule, "folds": folds}
    return _fit(
        "ridge",
        formula,
        data,
        0.0,
        own | {"ordered": ordered},
        {"groups": groups, "by": by},
        options,
    )


@in_its_language
def elastic_net(
    formula: Any,
    data: Any = None,
    *,
    alpha: Alpha = None,
    l1_ratio: float = 0.5,
    standardize: bool = True,
    rule: str | None = None,
    folds: int | str | None = None,
    groups: Any = None,
    ordered: bool = False,
    by: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Minimise Σw(y - Xb)² / (2 Σw) + alpha (l1_ratio ‖b‖₁ + ½ (1 - l1_ratio) ‖b‖²).

    It selects as the lasso does, but keeps correlated predictors together. `l1_ratio` runs from 0
    to 1; the other options are those of `lasso`.
    """
    if isinstance(l1_ratio, bool) or not isinstance(l1_ratio, Real) or not 0 <= l1_ratio <= 1:
        raise bad_option("l1_ratio", l1_ratio, Message("remedies.needs_ratio"))
    own = {"alpha": alpha, "l1_ratio": l1_ratio, "standardize": standardize, "rule": rule}
    own |= {"folds": folds, "ordered": ordered}
    return _fit(
        "elastic_net", formula, data, float(l1_ratio), own, {"groups": groups, "by": by}, options
    )


def _fit(
    penalty: str,
    first: Any,
    second: Any,
    l1_ratio: float,
    own: Mapping[str, Any],
    labels: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Any:
    given = _checked_alphas(own["alpha"])
    choosing = given is None or len(given) > 1
    rule = checked_rule(own["rule"], choosing, "alpha")
    folding = Folding.of(own["folds"], labels["groups"], own["ordered"], options)
    closed_form = penalty == "ridge" and (given is None or given[-1] > 0)
    # Without a penalty to hold them, the slopes are as ill conditioned as those of least squares.
    least = 0.0 if given is None else float(given[-1])
    ridge = least if penalty == "ridge" else None if l1_ratio and (least or given is None) else 0.0
    request = TuningSpec.of(penalty, options, own, labels, folding, choosing, ridge, closed_form)
    return request.run(
        first, second, lambda s: PenalizedModel.of(s, penalty, l1_ratio, given, rule)
    )


def _checked_alphas(alpha: Any) -> Floats | None:
    """Largest first."""
    if alpha is None:
        return None
    try:
        values = np.atleast_1d(alpha)
    except ValueError:
        values = np.empty(0)
    usable = values.ndim == 1 and 0 < len(values) <= MOST_ALPHAS and values.dtype.kind in "iuf"
    if not usable or not (np.isfinite(values) & (values >= 0)).all():
        raise bad_option("alpha", alpha, Message("remedies.needs_alpha", most=MOST_ALPHAS))
    return np.unique(values.astype(np.float64))[::-1].copy()
