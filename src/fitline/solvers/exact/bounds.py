"""First-order estimates of the errors that rounding leaves in least squares.

A is the predictors' cross-products, scaled to a unit diagonal. b is the regression of a unit-scaled
response on them, ρ the share of its square that remains, and κ = ‖A⁻¹‖. Each entry of A is off by
about eps. docs/accuracy.md derives the formulas. A constant named MARGIN is chosen, not derived.
"""

import math
from typing import Any

import numpy as np

from fitline.arrays import EPS, Floats

# The estimate of κ is a lower bound, and that of the RSS's error is a typical size.
_MARGIN = 2
# The same for the error in ρ, where it decides that a column is zero and so must be a ceiling.
_CEILING_MARGIN = 8
# Errors that line up with a column move its coefficient by √n times their size, in standard
# errors. This assumes that their correlation with any column is at most 1/30.
_ALIGNMENT_MARGIN = 30
# Products are summed in runs of about this many rows, and the errors of runs average out.
_RUN_ROWS = 10_000


def condition_estimate(whiten: Floats) -> Any:
    """κ, from the longest row or column of Q, where A⁻¹ = QQᵀ."""
    squares = np.concatenate([np.vecdot(whiten, whiten), np.vecdot(whiten.mT, whiten.mT)], -1)
    return _MARGIN * np.maximum.reduce(squares, -1, keepdims=True)


def cross_product_error(
    condition: Any, slopes: Floats, unexplained: Floats, n: Any, equation_squares: Any = None
) -> Any:
    """For each response, the largest relative error in a standard error, the RSS or a coefficient.

    A coefficient's is relative to its standard error. `equation_squares` is s = maxᵢ Σⱼ (Aᵢⱼ bⱼ)²,
    and by default its quick upper bound ‖b‖².
    """
    slope_squares = np.vecdot(slopes.mT, slopes.mT)
    if equation_squares is None:
        equation_squares = slope_squares
    run = min(n, _RUN_ROWS) if isinstance(n, int) else np.minimum(n, _RUN_ROWS)
    in_variances = condition
    in_rss = (_MARGIN + _MARGIN * slope_squares) / unexplained
    in_coef = np.sqrt(condition / unexplained) * (run**0.5 + np.sqrt(equation_squares * n)) / 2
    return EPS * np.maximum(np.maximum(in_variances, in_rss), in_coef)


def unexplained_error(squares: Floats, slopes: Floats, width: int) -> Floats:
    """The most that rounding adds to or takes from ρ, for columns with `squares` of 1 or 0."""
    return np.asarray(_CEILING_MARGIN * EPS * math.sqrt(width) * (squares + (slopes**2).sum(0)))


def predictor_cancellation(norms: Floats, root: Floats) -> float:
    """2 max Σⱼ |uⱼ| ‖xⱼ‖ over the orthonormal directions Xu: squaring doubles a relative error."""
    return 2 * float((norms @ np.abs(root)).max(initial=0.0))


def residual_error_gain(rows_alike: Any) -> Any:
    """From a relative error in the residuals to that in the RSS (2) or in a coefficient.

    `rows_alike` counts the rows that may share one rounding error, which then does not average out.
    """
    if isinstance(rows_alike, int):
        return max(2, math.sqrt(rows_alike) / _ALIGNMENT_MARGIN)
    return np.maximum(2, np.sqrt(rows_alike) / _ALIGNMENT_MARGIN)
