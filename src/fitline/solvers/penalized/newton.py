"""The elastic net when thousands of slopes are not zero, and changing one at a time is too slow.

Minimises ½ bᵀGb - xyᵀb + l1 ‖b‖₁ + ½ l2 ‖b‖² by the proximal point method. Each subproblem adds a
pull towards the last answer, which makes its dual smooth and piecewise quadratic in the fitted
values Zv. Newton's method with a line search solves that, moving the whole support at each step.
"""

import numpy as np

from fitline.arrays import Floats
from fitline.solvers.penalized.optimality import allowed, misses
from fitline.solvers.samples import Sample

_STEPS = 600
_FIRST_PULL, _LAST_PULL = 0.1, 1e-13  # as shares of each column's square


def newton(
    sample: Sample, l1: float, l2: float, positive: bool, start: Floats
) -> tuple[Floats, bool]:
    """The slopes, and whether they meet the optimality conditions."""
    xy, spread, yy = sample.xy[0], sample.spread, float(sample.yy[0])
    square = np.where(spread > 0, spread**2, 1.0)
    anchor, v, strength = start, start, _FIRST_PULL
    gradient = xy - sample.times(v)
    best, least = start, np.inf
    for _ in range(_STEPS):
        pull = np.maximum(strength * square - l2, 0.0)
        ridge, push = l2 + pull, gradient + pull * anchor
        support = np.flatnonzero(_shrink(push, l1, positive))
        right = (xy + pull * anchor - l1 * np.sign(push))[support]
        aim = np.zeros_like(v)
        aim[support] = sample.solve(support, ridge[support], right, v[support])
        at_aim = xy - sample.times(aim)

        limit = allowed(spread, yy, aim, l1) + 1e-300
        worst = float((misses(aim, at_aim - l2 * aim, l1, positive) / limit).max())
        if worst < least and not (positive and aim.min() < 0):
            best, least = aim, worst
            if worst <= 1:
                break

        inner = misses(aim, at_aim - ridge * aim + pull * anchor, l1, positive) / square**0.5
        if np.linalg.norm(inner.clip(0)) <= 0.5 * np.linalg.norm(
            pull / square**0.5 * (aim - anchor)
        ):
            anchor, v, gradient = aim, aim, at_aim
            strength = max(strength / 5, _LAST_PULL)
            continue
        share = _line_search(v, aim - v, push, at_aim - gradient, ridge, l1, positive)
        v, gradient = v + share * (aim - v), gradient + share * (at_aim - gradient)
    return best, least <= 1


def _shrink(push: Floats, l1: float, positive: bool) -> Floats:
    return np.maximum(push - l1, 0.0) if positive else push - np.clip(push, -l1, l1)


def _line_search(
    v: Floats, move: Floats, push: Floats, change: Floats, ridge: Floats, l1: float, positive: bool
) -> float:
    """The share of `move` that about minimises the dual. Slopes keep digits that values lose."""

    def slope(share: float) -> float:
        coef = _shrink(push + share * change, l1, positive) / ridge
        return float((coef - v - share * move) @ change)

    steep, low, high = slope(0.0), 0.0, 1.0
    if steep >= 0 or slope(1.0) <= 0:
        return 1.0
    for _ in range(50):
        middle = (low + high) / 2
        value = slope(middle)
        low, high = (middle, high) if value <= 0 else (low, middle)
        if 0.1 * steep <= value <= 0:
            break
    return low or high
