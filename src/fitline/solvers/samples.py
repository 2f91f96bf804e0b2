"""A training set as the solvers see it: centred, scaled, and divided by its weight.

With Z the standardised predictors, each row times sqrt(w / Σw), every solver needs only G = ZᵀZ
and Zᵀy. A sample holds G itself, or dense rows, or sparse rows, and answers the same questions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

import numpy as np
from scipy.linalg import lapack

from fitline.arrays import EPS, Floats, Ints
from fitline.solvers.exact.rank import ALIASING_MARGIN

Derived = TypeVar("Derived")

TINY = 1e-300  # added where a zero would be divided by, or have its logarithm taken
# A sparse system up to this order is factorised; a larger one is solved by conjugate gradients.
_DIRECT_ORDER = 600
# Callers check what they get and come back, so a rough step of conjugate gradients is enough.
_CG_TOLERANCE, _CG_STEPS = 1e-3, 2000
# Woodbury's identity divides by l2, and loses over seven digits if l2 is below this share of a
# column's square. The direct solve is then preferred, up to the order at which it is too slow.
_FAINT_PENALTY, _FAINT_DIRECT_ORDER = 1e-7, 2000
# Shares of the diagonal to add, in turn, to a singular system: from its rounding up, in decades.
_JITTERS = (0.0, *np.geomspace(4 * EPS, 1.0, 16))


@dataclass(frozen=True)
class Scaling:
    """How a training set is prepared."""

    intercept: bool = True
    standardize: bool = True


@dataclass(frozen=True, eq=False)
class Sample(ABC):
    """p predictors and q responses. Solvers for one response use the first."""

    n: int
    weight: float
    intercept: bool
    centre: Floats  # (p + q,) the means, or zeros without an intercept
    residue: Floats  # (p + q,) what rounding took from them
    unit: Floats  # (p,) what each predictor was multiplied by; 0 for a constant one
    spread: Floats  # (p,) the root of G's diagonal
    noise: Floats  # (p,) the size of the rounding errors in each column of Z
    xy: Floats  # (q, p)
    yy: Floats  # (q,)
    _derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def derived(self, compute: Callable[["Sample"], Derived]) -> Derived:
        """`compute(self)`, worked out once and kept for as long as this sample is."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        return cast(Derived, self._derived[compute])

    @property
    def width(self) -> int:
        return len(self.unit)

    @property
    def max_rank(self) -> int:
        """The most slopes that these rows can determine."""
        return self.n - int(self.intercept)

    def only(self, response: int) -> Self:
        """The same predictors with one of the responses."""
        p, one = self.width, slice(response, response + 1)
        kept = np.append(np.arange(p), p + response)
        centre, residue = self.centre[kept], self.residue[kept]
        return replace(self, centre=centre, residue=residue, xy=self.xy[one], yy=self.yy[one])

    def rss(self, coef: Floats) -> float:
        """yᵀy - 2 bᵀZᵀy + bᵀGb: the RSS of one vector of slopes, divided by the weight."""
        return max(float(self.yy[0] - coef @ (2 * self.xy[0] - self.times(coef))), 0.0)

    def in_units(self, coef: Floats) -> tuple[Floats, Floats]:
        """Intercepts and slopes in the data's units, for rows of standardised slopes.

        With several responses there is one row for each.
        """
        slopes = coef * self.unit + 0.0  # adding zero turns -0.0 into 0.0
        return self.centre[self.width :] - slopes @ self.centre[: self.width], slopes

    @abstractmethod
    def gram(self, columns: Ints) -> Floats:
        """G among `columns`, as a new array."""

    @abstractmethod
    def times(self, coef: Floats, columns: Ints | None = None) -> Floats:
        """coef @ G[columns], for slopes that are zero elsewhere."""

    @abstractmethod
    def root(self) -> tuple[Floats, Floats]:
        """Rows (m, p) and responses (m, q) with this sample's cross-products."""

    def solve(self, columns: Ints, l2: Floats, right: Floats, guess: Floats) -> Floats:
        """b with (G + diag(l2)) b = right among `columns`, or a step to it from `guess`."""
        return solve_shifted(self.gram(columns), l2, right)


@dataclass(frozen=True, eq=False)
class GramSample(Sample):
    matrix: Floats  # G

    def gram(self, columns: Ints) -> Floats:
        return self.matrix.take(columns, axis=0).take(columns, axis=1)

    def times(self, coef: Floats, columns: Ints | None = None) -> Floats:
        return coef @ (self.matrix if columns is None else self.matrix[columns])

    def root(self) -> tuple[Floats, Floats]:
        p, size = self.width, np.where(self.spread > 0, self.spread, 1.0)
        unit_gram = self.matrix / size / size[:, None]
        factor, pivots, rank, _ = lapack.dpstrf(unit_gram, tol=ALIASING_MARGIN * pivot_rounding(p))
        order = pivots - 1
        rows, responses = np.zeros((rank + 1, p)), np.zeros((rank + 1, len(self.yy)))
        rows[:rank, order] = np.triu(factor[:rank])
        if rank:
            right = (self.xy / size).T[order[:rank]]
            responses[:rank] = lapack.dtrtrs(factor[:rank, :rank], right, trans=1)[0]
        # One last row carries what the predictors leave of each response.
        responses[rank] = np.sqrt(np.maximum(self.yy - (responses**2).sum(axis=0), 0.0))
        return rows * size, responses


@dataclass(frozen=True, eq=False)
class RowSample(Sample):
    rows: Any  # Z
    responses: Floats  # (m, q)

    def only(self, response: int) -> Self:
        return replace(super().only(response), responses=self.responses[:, [response]])

    def gram(self, columns: Ints) -> Floats:
        part: Floats = self.rows.take(columns, axis=1)
        return part.T @ part

    def times(self, coef: Floats, columns: Ints | None = None) -> Floats:
        part = self.rows if columns is None else self.rows.take(columns, axis=1)
        return np.asarray((coef @ part.T) @ self.rows)

    def root(self) -> tuple[Floats, Floats]:
        return self.rows, self.responses

    def rss(self, coef: Floats) -> float:
        residuals = self.responses[:, 0] - self.centred(self.rows @ coef)
        return float(residuals @ residuals)

    def centred(self, values: Floats) -> Floats:
        """Combinations of `rows`, as the same combinations of Z."""
        return values

    def solve(self, columns: Ints, l2: Floats, right: Floats, guess: Floats) -> Floats:
        is_faint = bool((l2 < _FAINT_PENALTY * self.spread[columns] ** 2).any())
        if len(columns) <= len(self.rows) or (is_faint and len(columns) <= _FAINT_DIRECT_ORDER):
            return super().solve(columns, l2, right, guess)
        # Woodbury's identity, for the step from the guess: it cancels, but only within the step.
        part: Floats = self.rows.take(columns, axis=1)
        root = np.sqrt(l2)
        residual = (right - l2 * guess - (part @ guess) @ part) / root
        part /= root
        dual = solve_shifted(part @ part.T, 1.0, part @ residual)
        return guess + (residual - dual @ part) / root


@dataclass(frozen=True, eq=False)
class SparseSample(RowSample):
    """Z = rows - outer(ones, offset): centring is applied in each product, so zeros stay zeros."""

    ones: Floats  # (m,) the intercept's column, of length 1
    offset: Floats  # (p,)

    def gram(self, columns: Ints) -> Floats:
        part, offset = self.rows[:, columns], self.offset[columns]
        return np.asarray((part.T @ part).toarray() - np.outer(offset, offset))

    def times(self, coef: Floats, columns: Ints | None = None) -> Floats:
        part = self.rows if columns is None else self.rows[:, columns]
        return np.asarray(self.rows.T @ self.centred(part @ coef.T)).T

    def root(self) -> tuple[Floats, Floats]:
        return self.rows.toarray() - np.outer(self.ones, self.offset), self.responses

    def solve(self, columns: Ints, l2: Floats, right: Floats, guess: Floats) -> Floats:
        if len(columns) <= _DIRECT_ORDER:
            return solve_shifted(self.gram(columns), l2, right)
        from scipy.sparse.linalg import LinearOperator, cg

        part, k = self.rows[:, columns], len(columns)
        across, diagonal = part.T, self.spread[columns] ** 2 + l2

        def apply(b: Floats) -> Floats:
            return np.asarray(across @ self.centred(part @ b) + l2 * b)

        system = LinearOperator((k, k), apply, dtype=np.float64)
        jacobi = LinearOperator((k, k), lambda b: b / diagonal, dtype=np.float64)
        step, _ = cg(system, right - apply(guess), rtol=_CG_TOLERANCE, maxiter=_CG_STEPS, M=jacobi)
        return np.asarray(guess + step)

    def centred(self, values: Floats) -> Floats:
        if not self.intercept:
            return values
        return np.asarray(values - np.multiply.outer(self.ones, self.ones @ values))


def pivot_rounding(width: int) -> float:
    """Of unit-scaled cross-products: eps for each column eliminated, and four for forming them."""
    return (width + 4) * EPS


def solve_shifted(gram: Floats, l2: Floats | float, right: Floats) -> Floats:
    """x with (gram + l2 I) x = right, by Cholesky, which no choice of units can upset."""
    if len(gram) == 0:
        return right.copy()
    diagonal = gram.diagonal() + l2
    for jitter in _JITTERS:
        np.fill_diagonal(gram, np.where(diagonal > 0, diagonal * (1 + jitter), 1.0))
        factor, failed = lapack.dpotrf(gram.T, lower=1, clean=0)
        if not failed:
            break
    return np.asarray(lapack.dpotrs(factor, right, lower=1)[0])


def triangle(rows: Floats) -> Floats:
    """R of the QR factorisation: as few rows as have the same cross-products."""
    return np.asarray(np.linalg.qr(rows, mode="r"))
