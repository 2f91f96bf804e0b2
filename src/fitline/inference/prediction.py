"""The uncertainty of a prediction, and whether an aliased model can make it at all."""

from functools import partial

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.inference.covariance import Covariance
from fitline.moments.block import Block
from fitline.moments.rows import over_tiles
from fitline.solvers.solution import Solution


def mean_variances(solution: Solution, covariance: Covariance, block: Block) -> Floats:
    """The variance of the fitted mean at each row, in the solution's scale."""
    return np.concatenate(
        over_tiles(block, partial(_variances, solution, covariance), list.__iadd__)
    )


def _variances(solution: Solution, covariance: Covariance, block: Block) -> list[Floats]:
    with np.errstate(invalid="ignore"):
        matrix = block.matrix(solution.basis)
        if covariance.middle is None:
            return [np.maximum(matrix.quadratic(solution.inverse), 0.0) * covariance.variance]
        return [covariance.variances(matrix.times(solution.whiten))]


def estimable(solution: Solution, block: Block, stated: Bools) -> Bools:
    """Whether each row obeys the relations that alias the training columns.

    `stated` marks the aliased columns that the rows have a value for.
    """
    if not stated.any():
        return np.ones(block.size, bool)
    leftovers, places = solution.leftovers[:, stated], solution.aliased[stated]
    plain = solution.plain
    typical = np.sqrt(plain.gram.diagonal()[places] / plain.weight)
    gram = solution.moments.gram
    # The training rows themselves obey a relation only to their own rounding.
    rounding = np.sqrt(np.abs(np.einsum("ij,ij->j", leftovers, gram @ leftovers)) / plain.weight)
    sizes = np.abs(np.append(1.0, plain.mean)[:-1]) @ np.abs(solution.relations[:, stated])
    slack = 1e-7 * typical + 100 * rounding + 1e-14 * sizes

    def tile(part: Block) -> list[Bools]:
        with np.errstate(invalid="ignore"):
            matrix = part.matrix(solution.basis)
            gaps = np.abs(matrix.times(leftovers))
            reach = np.abs(matrix.multiply(np.abs(matrix.values), np.abs(leftovers)))
            return [~(gaps > slack + 1e-9 * reach).any(axis=1)]

    return np.concatenate(over_tiles(block, tile, list.__iadd__))
