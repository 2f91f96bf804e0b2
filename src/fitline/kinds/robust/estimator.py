"""Huber's M-estimate, by iteratively reweighted least squares from the least squares start."""

import math
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import norm

from fitline.arrays import EPS, Floats
from fitline.fitting.problem import Problem
from fitline.fitting.provenance import Provenance
from fitline.fitting.solving import solve
from fitline.inference.covariance import Covariance, CovarianceSpec
from fitline.inference.least_squares import scores_of
from fitline.inference.residuals import RowStatistics, fitted_values
from fitline.inference.sandwich import covariance
from fitline.kinds.robust.loss import (
    BEND,
    NORMAL_MEDIAN,
    only_within,
    residual_rounding,
    reweighted,
    sizes,
    sizes_at,
)
from fitline.kinds.robust.model import RobustModel
from fitline.messages import say
from fitline.moments.block import Block
from fitline.moments.median import median
from fitline.moments.rows import Rows
from fitline.solvers.exact.solution import Solution

MOST_ITERATIONS = 500
# It has converged when a step moves the fitted values by less than this share of the scale.
TOLERANCE = 1e-10
# With a share of the information below this in the rows of full weight, the loss is flat that way.
FLAT = 1e-10
# A row is an outlier if it is more than this many scales off, as 1.2% of normal residuals are.
OUTLYING = 2.5
# A scale on its way to zero stops within this many roundings of it. Ten times that is an outlier.
ZERO_SCALE = 100


def fit_all(problem: Problem, errors: CovarianceSpec) -> list[RobustModel]:
    rows, starts = solve(problem.rows)
    pairs = zip(problem.each_response(rows), starts, strict=True)
    return [_fit(own, provenance, start, errors) for (own, provenance), start in pairs]


def _fit(
    rows: Rows, provenance: Provenance, start: Solution, errors: CovarianceSpec
) -> RobustModel:
    solution, working, n = start, rows, int(start.moments.n)
    # A row of leverage 1 has no residual whatever its y, so it says nothing of the scale.
    fixed, least_y = rows.scan(partial(_start_sums, start), _merged_start)
    iterations, moved = 0, 0.0 if start.is_exact else math.inf
    while True:
        scale = median(rows, partial(sizes, solution), n, min(fixed, n - 1)) / NORMAL_MEDIAN
        rounding = max(residual_rounding(solution), EPS * least_y)
        converged = moved <= TOLERANCE * scale + rounding
        if converged or iterations == MOST_ITERATIONS:
            break
        step = partial(reweighted, solution, max(scale, rounding), moved)
        working, [better] = solve(rows.through(step))
        moved = rows.scan(partial(_moved, solution, better), math.hypot) / math.sqrt(n)
        solution, iterations = better, iterations + 1
    if start.is_exact or (converged and scale <= ZERO_SCALE * rounding):
        scale = 0.0  # more than half of the rows lie on the fit
    limit = math.inf if start.is_exact else OUTLYING * scale or 10 * ZERO_SCALE * rounding
    if iterations and not scale:
        # Those rows alone give the fit that the iterations were nearing.
        _, [exact] = solve(rows.through(partial(only_within, solution, limit)))
        solution = exact if np.array_equal(exact.kept, solution.kept) else solution
    if not converged:
        warnings.warn(say("robust.not_converged"), RuntimeWarning, stacklevel=2)
    size, downweighted, slope = rows.scan(partial(_sums, solution, scale), _merged)
    found = (
        _sandwich(solution, scale, working, slope, errors)
        if scale
        else _undefined(solution, errors)
    )
    return RobustModel(
        rows.design,
        provenance,
        solution,
        found,
        rows=rows,
        scale=scale,
        outlier_limit=limit,
        residual_norm=size,
        downweighted=downweighted if scale else 0,
        converged=converged,
    )


def _start_sums(start: Solution, block: Block) -> tuple[int, float]:
    """The rows of leverage 1, and the least |y| √w that is not zero."""
    at = RowStatistics(start, block)
    values = np.abs(block.y) * at.roots
    return int(np.isnan(at.one_minus_leverage).sum()), values[values > 0].min(initial=math.inf)


def _merged_start(a: tuple[int, float], b: tuple[int, float]) -> tuple[int, float]:
    return a[0] + b[0], min(a[1], b[1])


def _moved(before: Solution, after: Solution, block: Block) -> float:
    """From the fitted values, since the change in a gross residual is mostly its own rounding."""
    change = fitted_values(after, block) - fitted_values(before, block)
    return float(norm(change * RowStatistics(after, block).roots, check_finite=False))


def _sums(solution: Solution, scale: float, block: Block) -> tuple[float, int, Floats]:
    """‖e √w‖, the count of rows past the bend, and Σ w ψ'(u) z zᵀ."""
    at = RowStatistics(solution, block)
    own = sizes_at(at)
    is_inside = own <= BEND * scale
    return (
        float(norm(own, check_finite=False)),
        int((~is_inside).sum()),
        at.matrix.gram(is_inside * at.roots),
    )


def _merged(
    a: tuple[float, int, Floats], b: tuple[float, int, Floats]
) -> tuple[float, int, Floats]:
    return math.hypot(a[0], b[0]), a[1] + b[1], a[2] + b[2]


def _sandwich(
    solution: Solution, scale: float, working: Rows, slope: Floats, errors: CovarianceSpec
) -> Covariance:
    """The scores are those of the last weighted fit, and the bread is the inverse of `slope`."""
    shares, axes = np.linalg.eigh(solution.whiten.T @ slope @ solution.whiten)
    curved, flat = axes[:, shares > FLAT], axes[:, shares <= FLAT]
    bread = curved / shares[shares > FLAT] @ curved.T
    scores = replace(scores_of(solution, bread), variance=(scale / solution.y_unit) ** 2)
    found = covariance(scores, working, errors)
    if not flat.size:
        return found
    others = 0.0 if found.unidentified is None else found.unidentified
    return replace(found, unidentified=flat @ flat.T + others)


def _undefined(solution: Solution, errors: CovarianceSpec) -> Covariance:
    """With a scale of zero there is nothing to measure the errors by."""
    everything = np.eye(len(solution.kept))
    return Covariance(errors, solution.df_resid, 0.0, 0 * everything, everything)
