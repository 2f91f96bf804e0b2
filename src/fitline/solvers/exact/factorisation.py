"""The Cholesky factorisation of one pass's cross-products, which decides the rank."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.moments.basis import Basis
from fitline.moments.record import Moments
from fitline.solvers.exact.rank import ALIASING_MARGIN, sweep
from fitline.solvers.exact.solution import column_sizes

# Once there are as many columns as rows, every later one is aliased. Working out what is left of
# each serves only updates, and takes too long beyond this many columns.
SURPLUS_COLUMNS = 1000
# Rounding can take 1 - R² to zero or below, and the error bounds divide by it.
_LEAST_UNEXPLAINED = 1e-100


@dataclass(frozen=True)
class ColumnLayout:
    """What the solver must know about the columns [1 X Y] beyond their moments."""

    intercept: bool
    predictors: int
    eps: Floats  # the relative rounding of each column's stored values
    rounded: Ints  # products, which only a basis with depth evaluates exactly
    small: bool = False
    carried: bool = False  # some rows are known only by their moments, which cannot be polished
    aliased: tuple[int, ...] = ()  # columns that give way even to later ones


def aliasing_noise(plain: Moments, layout: ColumnLayout) -> Floats:
    """Each column's share of the rank threshold: margin × eps × its uncentred norm."""
    squares = plain.gram.diagonal(0, -2, -1).copy()
    weight, sums = squares[..., :1], plain.gram[..., 0, 1:]
    squares[..., 1:] += plain.shift * (2 * sums + plain.shift * weight)
    noise: Floats = ALIASING_MARGIN * layout.eps * np.sqrt(np.abs(squares))
    return noise


class Factorisation:
    """The `kept` columns of Z made orthonormal, and the `others` regressed on them.

    The others are the `dropped` aliased predictors and then the responses. `gram`, `unit_whiten`,
    `slopes`, `squares` and `unexplained` (1 - R²) are for columns scaled to unit length.
    """

    def __init__(self, basis: Basis, moments: Moments, plain: Moments, layout: ColumnLayout):
        self.basis, self.moments, self.plain, self.layout = basis, moments, plain, layout
        self.sizes = sizes = column_sizes(moments.gram)
        self.noise = aliasing_noise(plain, layout)
        self.norms = np.sqrt(plain.gram.diagonal())
        self.gram = moments.gram / sizes
        self.gram /= sizes[:, None]
        first_response = layout.predictors + 1
        predictors = np.arange(0 if layout.intercept else 1, first_response)
        candidates = np.setdiff1d(predictors, layout.aliased) if layout.aliased else predictors
        self._orthonormalise(candidates, check_rank=False)
        if self.closeness >= 1:
            self._orthonormalise(candidates, check_rank=True)

        self.dropped = len(predictors) - len(self.kept)
        self.others = np.arange(first_response, len(sizes))
        if self.dropped:
            self.others = np.concatenate([np.setdiff1d(predictors, self.kept), self.others])
        self._regress_others()

    def _orthonormalise(self, candidates: Ints, check_rank: bool) -> None:
        def is_aliased(unit_whiten: Floats) -> Bools:
            return self.thresholds(self.basis.mix(unit_whiten / self.sizes[:, None])) >= 1

        rejects = is_aliased if check_rank else None
        self.kept, self.unit_whiten = sweep(self.gram, candidates, rejects, self.moments.n)
        self.whiten = self.unit_whiten / self.sizes[:, None]
        self.root = self.basis.mix(self.whiten)
        self.closeness = float(self.thresholds(self.root).max(initial=0.0))

    def _regress_others(self) -> None:
        others, sizes = self.others, self.sizes
        effects = self.unit_whiten.T @ self.gram[:, others]
        if self.dropped:
            # An aliased column is regressed on earlier ones only, unless it gives way to all.
            effects *= (self.kept[:, None] < others) | np.isin(others, self.layout.aliased)
        self.slopes = self.unit_whiten @ effects
        self.squares = self.gram.diagonal()[others]
        explained = np.vecdot(effects.T, effects.T)
        self.unexplained = np.maximum(self.squares - explained, _LEAST_UNEXPLAINED)
        # Z times a column of `remainders` is the residual of that regression.
        self.remainders = self.slopes * -sizes[others] / sizes[:, None]
        self.remainders[others, np.arange(len(others))] = 1.0

    @property
    def surplus(self) -> Bools:
        """Those of the others that are aliased for want of rows, and are not worked out."""
        is_full = len(self.kept) == self.moments.n and self.layout.predictors > SURPLUS_COLUMNS
        return self.others > (self.kept[-1] if is_full else len(self.sizes))

    @property
    def varying(self) -> Bools:
        """Those of the others that have a remainder to work out."""
        return (self.squares > 0) & ~self.surplus

    def thresholds(self, combinations: Floats) -> Floats:
        """For combinations of the shifted columns, the norm below which they count as zero."""
        constant = combinations[0] - self.basis.shift @ combinations[1:]
        of_constant = self.noise[0] * np.abs(constant)
        thresholds: Floats = self.noise[1:] @ np.abs(combinations[1:]) + of_constant
        return thresholds
