"""Huber's M-estimate, by iteratively reweighted least squares from the least squares start."""

import math
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import norm

from fitline.arrays import Floats
from fitline.fitting.problem import Problem
from fitline.fitting.provenance import Provenance
from fitline.fitting.solving import solve
from fitline.inference.covariance import Covariance, CovarianceSpec
from fitline.inference.least_squares import scores_of
from fitline.inference.residuals import RowStatistics
from fitline.inference.sandwich import covariance
from fitline.kinds.robust.loss import BEND, NORMAL_MEDIAN, residual_rounding, reweighted, sizes
from fitline.kinds.robust.model import RobustModel
from fitline.messages import say
from fitline.moments.block import Block
from fitline.moments.median import median
from fitline.moments.rows import Rows
from fitline.solvers.exact.solution import Solution

MOST_ITERATIONS = 500
# It has converged when a step moves the residuals by less than this share of their scale.
TOLERANCE = 1e-10
# A scale that has fallen to this share of that of least squares is on its way to zero.
VANISHED = 1e-30
# With a share of the information below this in the rows of full weight, the loss is flat that way.
FLAT = 1e-10


def fit_all(problem: Problem, errors: CovarianceSpec) -> list[RobustModel]:
    rows, starts = solve(problem.rows)
    pairs = zip(problem.each_response(rows), starts, strict=True)
    return [_fit(own, provenance, start, errors) for (own, provenance), start in pairs]


def _fit(
    rows: Rows, provenance: Provenance, start: Solution, errors: CovarianceSpec
) -> RobustModel:
    solution, working, n = start, rows, int(start.moments.n)
    iterations, moved, first_scale = 0, math.inf, 0.0
    while True:
        scale = median(rows, partial(sizes, solution), n) / NORMAL_MEDIAN
        first_scale = first_scale or scale
        if solution.is_exact or scale <= max(residual_rounding(solution), VANISHED * first_scale):
            scale, converged = 0.0, True  # more than half of the rows lie on the fit
        else:
            converged = moved <= TOLERANCE * scale + residual_rounding(solution)
        if converged or iterations == MOST_ITERATIONS:
            break
        working, [better] = solve(rows.through(partial(reweighted, solution, scale)))
        moved = rows.scan(partial(_moved, solution, better, scale), math.hypot) / math.sqrt(n)
        solution, iterations = better, iterations + 1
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
        residual_norm=size,
        downweighted=downweighted if scale else 0,
        converged=converged,
    )


def _moved(before: Solution, after: Solution, scale: float, block: Block) -> float:
    """The change in ψ. That in a gross residual itself would be mostly its own rounding."""
    old, new = (RowStatistics(own, block).weighted * own.y_unit for own in (before, after))
    bend = BEND * scale
    return float(norm(new.clip(-bend, bend) - old.clip(-bend, bend), check_finite=False))


def _sums(solution: Solution, scale: float, block: Block) -> tuple[float, int, Floats]:
    """‖e √w‖, the count of rows past the bend, and Σ w ψ'(u) z zᵀ."""
    at, own = RowStatistics(solution, block), sizes(solution, block)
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
