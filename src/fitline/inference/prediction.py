"""The uncertainty of a prediction, and whether an aliased model can make it at all."""

from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.inference.covariance import Covariance
from fitline.moments.basis import Basis
from fitline.moments.block import Block
from fitline.moments.rows import row_values
from fitline.solvers.exact.solution import Solution


def mean_variances(solution: Solution, covariance: Covariance, block: Block) -> Floats:
    """The variance of the fitted mean at each row, in the solution's scale."""
    middle, whiten = covariance.meat, solution.whiten
    if middle is None:
        variances: Floats = row_values(block, partial(_quadratic, solution, solution.inverse))
        return variances * covariance.variance
    if not block.design.sparse:
        return row_values(
            block, lambda tile: covariance.variances(tile.matrix(solution.basis).times(whiten))
        )
    # With many levels, a row's coordinates would be dense; its own few entries are not.
    variances = row_values(block, partial(_quadratic, solution, whiten @ middle @ whiten.T))
    if covariance.unidentified is not None:
        unknown = row_values(
            block, partial(_quadratic, solution, whiten @ covariance.unidentified @ whiten.T)
        )
        variances[
            unknown > 1e-10 * row_values(block, partial(_quadratic, solution, solution.inverse))
        ] = np.nan
    return variances


def _quadratic(solution: Solution, middle: Floats, block: Block) -> Floats:
    return np.maximum(block.matrix(solution.basis).quadratic(middle), 0.0)


def relation_tolerance(solution: Solution) -> tuple[Floats, Floats]:
    """How far a row may miss each aliased relation: a fixed part, and a share of each column."""
    plain, places = solution.plain, solution.aliased
    slack = 1e-7 * np.sqrt(plain.gram.diagonal()[places] / plain.weight)
    # A row need obey a relation only to the rounding of its own terms.
    terms = np.abs(np.vstack([solution.relations, np.zeros(len(places))]))
    terms[places, np.arange(len(places))] = 1.0
    terms *= 64 * solution.rounding[:, None]
    slack += solution.norms / np.sqrt(plain.weight) @ terms
    return slack, terms


def estimable(solution: Solution, block: Block, stated: Bools) -> Bools:
    """Whether each row obeys the relations that alias the training columns.

    `stated` marks the aliased columns that the rows have a value for.
    """
    if not stated.any():
        return np.ones(block.size, bool)
    leftovers, basis = solution.leftovers[:, stated], solution.basis
    slack, terms = (part[..., stated] for part in relation_tolerance(solution))

    def tile(part: Block) -> Any:
        matrix, raw = part.matrix(basis), part.matrix(Basis(0 * basis.shift, scale=basis.scale))
        reach = matrix.multiply(np.abs(matrix.values), np.abs(leftovers))
        rounding = raw.multiply(np.abs(raw.values), terms) + 1e-9 * reach
        return ~(np.abs(matrix.times(leftovers)) > slack + rounding).any(axis=1)

    return row_values(block, tile, bool)
