"""Huber's loss, as the weights that it gives to rows."""

import math
from dataclasses import replace

import numpy as np

from fitline.arrays import EPS, Floats
from fitline.inference.residuals import RowStatistics
from fitline.moments.block import Block
from fitline.moments.rows import row_values
from fitline.solvers.exact.solution import Solution

# The loss turns from squared to absolute at this many scales: 95% efficient for normal errors.
BEND = 1.345
# The median of |z| for a standard normal z, to the digits that R's rlm uses.
NORMAL_MEDIAN = 0.6745
_SOLVER_ROUNDING = 1e-13  # of a fitted value, as a share of their spread


def sizes(solution: Solution, block: Block) -> Floats:
    """|e| √w for each row, in the user's units."""
    return np.abs(RowStatistics(solution, block).weighted) * solution.y_unit


def residual_rounding(solution: Solution) -> float:
    """The size of a residual that is only the rounding of y and of its fitted value."""
    effects, root = solution.effects, math.sqrt(solution.moments.n)
    spread, size = np.linalg.norm(effects[int(solution.intercept) :]), np.linalg.norm(effects)
    return float(_SOLVER_ROUNDING * spread + 4 * EPS * size) / root * solution.y_unit


def huber_weights(sizes: Floats, scale: float) -> Floats:
    """ψ(u) / u = min(1, BEND / |u|), at u = size / scale."""
    weights: Floats = np.divide(
        BEND * scale, sizes, out=np.ones(len(sizes)), where=sizes > BEND * scale
    )
    return weights


def reweighted(solution: Solution, scale: float, block: Block) -> Block:
    """The step that multiplies each row's own weight by Huber's."""
    weights = row_values(block, lambda tile: huber_weights(sizes(solution, tile), scale))
    return replace(block, weights=weights if block.weights is None else weights * block.weights)
