"""Passing over candidates whose slopes swing widely for a gain that chance could explain.

Along a direction in which the predictors hardly vary, cross-validation favours the weaker penalty
by chance about one time in four, however large the slopes that come with it. So a candidate whose
slopes swing from a simpler one's is taken only if its likelihood ratio statistic,
n log(ratio of errors), reaches 2 log(1 + growth of the squared slopes): the penalty that a prior
with heavy tails would put on them.
"""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.solvers.samples import Sample

# A slope swings if it moves by this many of the standard errors that it would have if its column
# were uncorrelated with the rest. Only collinear columns can do that and leave the fit as it was.
SWING = 10.0
# The penalty for each factor of e in the squares of the slopes that swing.
GROWTH_PENALTY = 2.0
# A χ²₁ statistic reaches this about once in 10,000 fits, so it justifies slopes of any size.
BEYOND_CHANCE = 15.0
# One model's slopes dwarf another's if they sum to this many times as much where the two differ.
_DWARFING = 5.0
# Two slopes differ if the gap between them is at least this share of the widest one.
_DIFFERENT = 0.01
# Only the largest slopes are kept for this, so that wide data need little memory for each fold.
MOST_WATCHED = 1000
# Ten folds tell a variance only to within about this factor, so a lesser excess is ignored.
_VARIANCE_LEEWAY = 1.5


@dataclass(frozen=True)
class Slopes:
    """Each candidate's slopes on n rows, for columns of unit spread."""

    values: Floats  # (candidates, columns), simplest first
    n: int

    @classmethod
    def of(cls, sample: Sample, coef: Floats) -> "Slopes":
        values = coef * sample.spread
        if sample.width > MOST_WATCHED:
            values = values[:, np.argsort(np.abs(values).max(axis=0))[-MOST_WATCHED:]]
        return cls(values, sample.n)


def stable_candidate(best: int, sums: Floats, weights: Floats, slopes: Slopes) -> int:
    """`best`, or the simpler candidate to take instead. The errors are those of a `Curve`."""
    while best and (variance := sums[:, best].sum() / weights.sum()) > 0:
        statistics = _likelihood_ratios(sums[:, :best], sums[:, best], weights, slopes.n)
        near = np.flatnonzero(statistics < BEYOND_CHANCE)
        before = slopes.values[near] / np.sqrt(variance)
        moves = (slopes.values[best] / np.sqrt(variance) - before) ** 2
        swings = moves.max(axis=1, initial=0.0) * slopes.n > SWING**2
        near, before, moves = near[swings], before[swings], moves[swings]
        # Each slope counts by how far it moves, so that a large steady one hides nothing.
        growth = np.vecdot(moves, moves) / np.vecdot(moves, 1 + before**2)
        shortfall = GROWTH_PENALTY * np.log1p(growth) - statistics[near]
        if not (shortfall > 0).any():
            break
        best = int(near[shortfall.argmax()])
    return best


def dwarfs(own: Floats, other: Floats, rmse: float) -> bool:
    """Whether these standardised slopes are far larger than those of a model that fits as well.

    Sizes are summed, so it makes no difference how each shares an effect among like columns.
    """
    gaps = np.abs(own - other)
    differ = gaps >= _DIFFERENT * gaps.max(initial=0.0)
    return bool(np.abs(own[differ]).sum() > _DWARFING * (rmse + np.abs(other[differ]).sum()))


def _likelihood_ratios(simpler: Floats, richer: Floats, weights: Floats, n: int) -> Floats:
    """n log(ratio of errors) for each simpler candidate, given the errors on each split.

    Uneven weights and dependent rows make chance gains larger, and n is cut to allow for that:
    with n independent rows, a gain G on an error E has a variance of about 4 G E / n.
    """
    total, gains = simpler.sum(axis=0), simpler - richer[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        gains = gains / total
        gain, share, count = gains.sum(axis=0), weights / weights.sum(), len(weights)
        rows = np.full(len(total), float(n))
        if count > 1:
            variance = (1 / share) @ (gains - np.outer(share, gain)) ** 2 / (count - 1)
            rows = np.fmin(rows, _VARIANCE_LEEWAY * 4 * np.abs(gain) / variance)
        return np.asarray(rows * np.log(total / richer.sum()))
