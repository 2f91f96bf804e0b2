"""The elastic net when thousands of slopes are not zero, and changing one at a time is too slow.

Minimises ½ bᵀGb - xyᵀb + l1 ‖b‖₁ + ½ l2 ‖b‖² by the proximal point method. Each subproblem adds
½ Σ prox_weightⱼ (bⱼ - anchorⱼ)², where the anchor is the last answer. That makes its dual smooth
and piecewise quadratic in the fitted values Zv. Newton's method with a line search solves the dual,
moving the whole support at each step.
"""

import numpy as np

from fitline.arrays import Floats
from fitline.solvers.penalized.optimality import kkt_residuals, kkt_tolerance
from fitline.solvers.samples import TINY, Sample

_STEPS = 600
# The proximal weight, as a share of each column's square. It starts large enough for an easy first
# subproblem, and falls after each one until it is just above the rounding of G.
_FIRST_PROX, _PROX_FALL, _LAST_PROX = 0.1, 5, 1e-13
# A subproblem is solved once its KKT residual is this share of its proximal term (Rockafellar).
_INEXACTNESS = 0.5
# A line search ends once the derivative is down to this share (Wolfe), or the bisections run out.
_CURVATURE, _BISECTIONS = 0.1, 50


def newton(
    sample: Sample, l1: float, l2: float, positive: bool, start: Floats
) -> tuple[Floats, bool]:
    """The slopes, and whether they meet the optimality conditions."""
    xy, spread, yy = sample.xy[0], sample.spread, float(sample.yy[0])
    square = np.where(spread > 0, spread**2, 1.0)
    anchor, v, prox_share = start, start, _FIRST_PROX
    gradient = xy - sample.times(v)
    best, least_miss = start, np.inf
    for _ in range(_STEPS):
        prox_weight = np.maximum(prox_share * square - l2, 0.0)
        # The slopes that go with v are soft_threshold(score, l1) / ridge.
        ridge, score = l2 + prox_weight, gradient + prox_weight * anchor
        support = np.flatnonzero(_soft_threshold(score, l1, positive))
        right = (xy + prox_weight * anchor - l1 * np.sign(score))[support]
        trial = np.zeros_like(v)
        trial[support] = sample.solve(support, ridge[support], right, v[support])
        trial_gradient = xy - sample.times(trial)

        tolerance = kkt_tolerance(spread, yy, trial, l1) + TINY
        miss = float(
            (kkt_residuals(trial, trial_gradient - l2 * trial, l1, positive) / tolerance).max()
        )
        if miss < least_miss and not (positive and trial.min() < 0):
            best, least_miss = trial, miss
            if miss <= 1:
                break

        inner_gradient = trial_gradient - ridge * trial + prox_weight * anchor
        inner_misses = kkt_residuals(trial, inner_gradient, l1, positive).clip(0) / square**0.5
        proximal_term = prox_weight / square**0.5 * (trial - anchor)
        if np.linalg.norm(inner_misses) <= _INEXACTNESS * np.linalg.norm(proximal_term):
            anchor, v, gradient = trial, trial, trial_gradient
            prox_share = max(prox_share / _PROX_FALL, _LAST_PROX)
            continue
        move, change = trial - v, trial_gradient - gradient
        step = _line_search(v, move, score, change, ridge, l1, positive)
        v, gradient = v + step * move, gradient + step * change
    return best, least_miss <= 1


def _soft_threshold(score: Floats, l1: float, positive: bool) -> Floats:
    return np.maximum(score - l1, 0.0) if positive else score - np.clip(score, -l1, l1)


def _line_search(
    v: Floats, move: Floats, score: Floats, change: Floats, ridge: Floats, l1: float, positive: bool
) -> float:
    """The share of `move` that about minimises the dual. Derivatives keep more digits than it."""

    def derivative(step: float) -> float:
        coef = _soft_threshold(score + step * change, l1, positive) / ridge
        return float((coef - v - step * move) @ change)

    at_start, low, high = derivative(0.0), 0.0, 1.0
    if at_start >= 0 or derivative(1.0) <= 0:
        return 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        value = derivative(middle)
        low, high = (middle, high) if value <= 0 else (low, middle)
        if _CURVATURE * at_start <= value <= 0:
            break
    return low if low > 0 else high
