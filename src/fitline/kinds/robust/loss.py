"""Huber's loss, as the weights that it gives to rows."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.arrays import EPS, Floats
from fitline.inference.residuals import RowStatistics, fitted_values
from fitline.moments.block import Block
from fitline.moments.rows import row_values
from fitline.solvers.exact.solution import Solution

# The loss turns from squared to absolute at this many scales: 95% efficient for normal errors.
BEND = 1.345
# The median of |z| for a standard normal z, to the digits that R's rlm uses.
NORMAL_MEDIAN = 0.6745
# How far past the bend a row lies does not change the estimate. So one that is more scales off than
# this is brought in to here, where it cannot cost the others their digits.
_FARTHEST = 1e9
_SOLVER_ROUNDING = 1e-13  # of a fitted value, as a share of their spread


def sizes(solution: Solution, block: Block) -> Floats:
    return sizes_at(RowStatistics(solution, block))


def sizes_at(at: RowStatistics) -> Floats:
    """|e| √w for each row, in the user's units."""
    return np.abs(at.weighted) * at.solution.y_unit


def residual_rounding(solution: Solution) -> float:
    """The size of a residual that is only the rounding of y and of its fitted value."""
    effects, root = solution.effects, math.sqrt(solution.moments.n)
    spread, size = np.linalg.norm(effects[solution.intercept :]), np.linalg.norm(effects)
    return float(_SOLVER_ROUNDING * spread + 4 * EPS * size) / root * solution.y_unit


def huber_weights(sizes: Floats, scale: float) -> Floats:
    """ψ(u) / u = min(1, BEND / |u|), at u = size / scale."""
    weights: Floats = np.divide(
        BEND * scale, sizes, out=np.ones(len(sizes)), where=sizes > BEND * scale
    )
    return weights


def reweighted(solution: Solution, scale: float, moved: float, block: Block) -> Block:
    """The step that multiplies each row's own weight by Huber's.

    The fit last `moved` by that much, and no row is brought in so far as to slow it.
    """
    own, farthest = row_values(block, partial(sizes, solution)), _FARTHEST * max(scale, moved)
    if (is_gross := own > farthest).any():
        fitted, y = fitted_values(solution, block), block.y.copy()
        nearer = fitted + (y - fitted) * (farthest / np.maximum(own, farthest))
        y[is_gross], own[is_gross] = nearer[is_gross], farthest
        block = replace(block, columns=block.columns._replace(dense=[*block.columns.dense[:-1], y]))
    return _weighted(block, huber_weights(own, scale))


def only_within(solution: Solution, limit: float, block: Block) -> Block:
    """The step that gives no weight to a row whose residual is above `limit`."""
    return _weighted(
        block, np.where(row_values(block, partial(sizes, solution)) <= limit, 1.0, 0.0)
    )


def _weighted(block: Block, weights: Floats) -> Block:
    return replace(block, weights=weights if block.weights is None else weights * block.weights)
