"""The optimality (KKT) conditions of ½ bᵀGb - xyᵀb + l1 ‖b‖₁ + ½ l2 ‖b‖².

With g = xy - Gb - l2 b, they are g = l1 sign(b) where b is not zero, and |g| <= l1 where it is.
"""

import numpy as np

from fitline.arrays import EPS, Floats
from fitline.solvers.samples import Sample

# As a share of the penalty. Ten times stricter than promised, for the change back to data units.
TOLERANCE = 1e-8
# A gradient zⱼᵀ(y - Zb) errs by a few eps of its terms, ‖zⱼ‖ (‖y‖ + Σ |bₖ| ‖zₖ‖). 16 is a margin.
GRADIENT_ROUNDING = 16 * EPS


def kkt_score(gradient: Floats, positive: bool) -> Floats:
    """What l1 must reach to keep a slope at zero."""
    return gradient if positive else np.abs(gradient)


def kkt_residuals(coef: Floats, gradient: Floats, l1: Floats | float, positive: bool) -> Floats:
    """By how much each slope misses its condition: negative where a zero has room to spare."""
    at_zero = kkt_score(gradient, positive) - l1
    return np.where(coef == 0, at_zero, np.abs(gradient - l1 * np.sign(coef)))


def kkt_tolerance(spread: Floats, yy: float, coef: Floats, penalty: Floats | float) -> Floats:
    """The tolerance, and the rounding error of a gradient, which no float64 answer can beat."""
    size = yy**0.5 + np.abs(coef) @ spread
    return np.asarray(TOLERANCE * penalty + np.multiply.outer(size, GRADIENT_ROUNDING * spread))


def kkt_violation(sample: Sample, coef: Floats, l1: float, l2: float) -> float:
    """The worst miss, as a share of the penalty."""
    gradient = sample.xy[0] - sample.times(coef) - l2 * coef
    penalty = l1 or l2 * float(np.abs(coef).max(initial=0.0))
    worst = float(kkt_residuals(coef, gradient, l1, positive=False).max(initial=0.0))
    return worst / penalty if penalty else float("nan")


def duality_gap(sample: Sample, coef: Floats, l1: float, l2: float, positive: bool) -> float:
    """A bound on how far the objective is above its minimum, from the rescaled residuals."""
    xy, fitted = sample.xy[0], sample.times(coef)
    gradient = xy - fitted - l2 * coef
    worst_score = float(kkt_score(gradient, positive).max(initial=0.0))
    if l1 == 0:
        return float(abs(gradient @ coef))
    dual_scale = l1 / max(worst_score, l1)
    squares = max(float(sample.yy[0] - coef @ (xy + gradient)), 0.0)  # ‖y - Zb‖² + l2 ‖b‖²
    lasso_penalty = l1 * np.abs(coef).sum()
    gap = 0.5 * (1 - dual_scale) ** 2 * squares + lasso_penalty - dual_scale * gradient @ coef
    return max(float(gap), 0.0)
