"""Least squares on some of the terms, and what adding or dropping each one would do to it."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from fitline.arrays import EPS, Bools, Floats, Ints
from fitline.solvers.exact.rank import ALIASING_MARGIN
from fitline.solvers.samples import TINY, Sample

# A squared length got by subtraction is measured again once it falls below this share.
_DOUBTFUL = 1e-6
# So is a length within this factor of its column's rounding, since the column may be aliased.
_NEAR_ROUNDING = 100
# Where rounding is known only as a share of any column, twice the rank rule's margin allows for it.
_NOISE_MARGIN = 2 * ALIASING_MARGIN
# About float32's rounding: one column stored more coarsely must not blunt the whole search.
_MOST_SHARED_NOISE = 2e-7


@dataclass(frozen=True)
class Terms:
    """Runs of columns that move as a whole, and the terms that each must not be in without."""

    edges: Ints  # term t has the columns from edges[t] up to edges[t + 1]
    parents: Mapping[int, tuple[int, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def columns(self, term: int) -> range:
        return range(self.edges[term], self.edges[term + 1])

    def marked(self, subset: "Subset") -> Bools:
        inside = np.zeros(len(self), np.bool_)
        inside[list(subset.terms)] = True
        return inside

    def mask(self, inside: Bools) -> Bools:
        """The columns of these terms."""
        return np.repeat(inside, np.diff(self.edges))

    def addable(self, inside: Bools) -> Bools:
        allowed = ~inside
        for term, parents in self.parents.items():
            allowed[term] &= inside[list(parents)].all()
        return allowed

    def droppable(self, inside: Bools) -> Bools:
        allowed = inside.copy()
        for term, parents in self.parents.items():
            allowed[list(parents)] &= not inside[term]
        return allowed


@dataclass(frozen=True)
class Subset:
    terms: tuple[int, ...]
    size: int  # slopes that are not aliased
    rss: float  # divided by the sum of the weights


def _shared_noise(sample: Sample) -> float:
    """The share of any column that may be rounding which reached it from the others."""
    live = sample.spread > 0
    shares = sample.noise[live] / sample.spread[live]
    return min(float(shares.max(initial=0.0)), _MOST_SHARED_NOISE)


def least_pivots(sample: Sample) -> Floats:
    """For each column, the length of remainder at or below which it is aliased."""
    return _NOISE_MARGIN * (sample.noise + _shared_noise(sample) * sample.spread)


def least_rss(sample: Sample) -> float:
    """Below this, residuals are rounding errors, and one perfect fit is as good as another."""
    from_predictors = (_NOISE_MARGIN * _shared_noise(sample)) ** 2 * sample.yy[0]
    from_response = (ALIASING_MARGIN * EPS * sample.centre[-1]) ** 2
    return float(from_predictors + from_response + TINY)


class Submodel:
    """Keeps an orthonormal basis of the model's columns: basis = inverseᵀ Z[:, columns]ᵀ."""

    def __init__(self, sample: Sample, terms: Terms, inside: Bools | None = None) -> None:
        self.sample, self.terms, self.floor = sample, terms, least_rss(sample)
        self.rows, responses = sample.root()
        self.y = responses[:, 0]
        max_rank = min(*self.rows.shape, sample.max_rank)
        self._basis = np.empty((max_rank, len(self.y)))
        self._inverse = np.zeros((max_rank, max_rank))
        self._wide_terms = np.flatnonzero(np.diff(terms.edges) > 1)
        self.reset(np.zeros(len(terms), np.bool_) if inside is None else inside)

    def reset(self, inside: Bools) -> None:
        """Fit these terms afresh. Of dependent columns the later one is aliased."""
        self.inside, self.aliased = inside.copy(), False
        self.columns: list[int] = []
        self._explained: Floats | None = None  # each column's square that the model explains
        wanted = np.flatnonzero(self.terms.mask(inside) & (self.sample.spread > 0))
        k = len(wanted)
        if 0 < k <= len(self._basis):
            q, r = np.linalg.qr(self.rows[:, wanted])
            if (r.diagonal() ** 2 > self._least_reliable[wanted]).all():
                self._basis[:k], self._inverse[:k, :k] = q.T, lapack.dtrtri(r)[0]
                self.columns, wanted = wanted.tolist(), wanted[:0]
        for column in wanted.tolist():
            self._add_column(column)
        self._update_residual()

    @property
    def subset(self) -> Subset:
        return Subset(tuple(np.flatnonzero(self.inside).tolist()), len(self.columns), self.rss)

    @property
    def coef(self) -> Floats:
        k, coef = len(self.columns), np.zeros(self.sample.width)
        coef[self.columns] = self._inverse[:k, :k] @ (self._basis[:k] @ self.y)
        return coef

    def add(self, term: int) -> None:
        k = len(self.columns)
        for column in self.terms.columns(term):
            self._add_column(column)
        self.inside[term] = True
        if self._explained is not None:
            self._explained += ((self._basis[k : len(self.columns)] @ self.rows) ** 2).sum(axis=0)
        self._update_residual()

    def drop(self, term: int) -> None:
        self.inside[term] = False
        for column in self.terms.columns(term):
            if not self.sample.spread[column]:
                continue
            if self.aliased or not self._drop_column(column):
                self.reset(self.inside)
                return
        self._update_residual()

    def additions(self) -> tuple[Floats, Ints]:
        """The RSS and size with each term added; infinite RSS if it may not be, or is aliased."""
        k, first = len(self.columns), self.terms.edges[:-1].clip(max=self.sample.width - 1)
        if self._explained is None:
            self._explained = ((self._basis[:k] @ self.rows) ** 2).sum(axis=0)
        allowed = self.terms.addable(self.inside) & (np.diff(self.terms.edges) > 0)
        rest = (self.sample.spread**2 - self._explained)[first]
        reliable = allowed & (rest > self._least_reliable[first])
        reliable[self._wide_terms] = False
        rss, size = np.full(len(allowed), np.inf), np.full(len(allowed), k + 1)
        # Adding z lowers the RSS by (rᵀz)² / ‖what the model leaves of z‖².
        products = (self.residual @ self.rows)[first[reliable]]
        rss[reliable] = self.rss - products**2 / rest[reliable]
        reliable &= rss > _DOUBTFUL * self.rss
        live = np.add.reduceat(self.sample.spread, first) > 0
        for term in np.flatnonzero(allowed & ~reliable & live).tolist():
            rss[term], size[term] = self._trial_add(term)
        return np.maximum(rss, self.floor), size

    def removals(self) -> tuple[Floats, Ints]:
        """The RSS and size with each term dropped; infinite RSS where it may not be."""
        k, allowed = len(self.columns), self.terms.droppable(self.inside)
        rss, size = np.where(allowed, self.rss, np.inf), np.full(len(allowed), k)
        inverse, columns = self._inverse[:k, :k], np.array(self.columns, np.intp)
        effects = self._basis[:k] @ self.y
        owner = np.searchsorted(self.terms.edges, columns, side="right") - 1
        width = np.bincount(owner, minlength=len(allowed))
        single = width[owner] == 1
        # Dropping column j raises the RSS by bⱼ² / (G⁻¹)ⱼⱼ.
        lost = (inverse @ effects) ** 2 / np.einsum("ij,ij->i", inverse, inverse)
        rss[owner[single]] += lost[single]
        for term in np.flatnonzero(allowed & (width > 1)):
            directions = np.linalg.qr(inverse[owner == term].T)[0]  # that only this term spans
            rss[term] += ((effects @ directions) ** 2).sum()
        size -= width
        if self.aliased:
            self._refit_removals(rss, size, owner, allowed & (width > 0))
        return rss, size

    @property
    def _least_reliable(self) -> Floats:
        """The least squared remainder of each column that can be taken from a subtraction."""
        spread, noise = self.sample.spread, self.sample.noise
        return np.maximum(_DOUBTFUL * spread**2, (_NEAR_ROUNDING * noise) ** 2)

    def _update_residual(self) -> None:
        basis = self._basis[: len(self.columns)]
        self.residual = self.y - (basis @ self.y) @ basis
        self.residual -= (basis @ self.residual) @ basis
        self.rss = max(float(self.residual @ self.residual), self.floor)

    def _add_column(self, column: int) -> None:
        k, sample = len(self.columns), self.sample
        if not sample.spread[column]:
            return
        if k < len(self._basis):
            # Gram-Schmidt twice, which is orthogonal to rounding however dependent the column.
            basis, values = self._basis[:k], self.rows[:, column]
            projection = basis @ values
            rest = values - projection @ basis
            correction = basis @ rest
            rest -= correction @ basis
            slopes = self._inverse[:k, :k] @ (projection + correction)
            length = float(rest @ rest) ** 0.5
            rounding = sample.noise[column] + np.abs(slopes) @ sample.noise[self.columns]
            if length > ALIASING_MARGIN * rounding:
                self._basis[k] = rest / length
                self._inverse[:k, k], self._inverse[k, :k] = -slopes / length, 0.0
                self._inverse[k, k] = 1 / length
                self.columns.append(column)
                return
        self.aliased = True

    def _drop_column(self, column: int) -> bool:
        """Reflect the basis so that only its last vector needs the column, if that is safe."""
        k, place = len(self.columns), self.columns.index(column)
        basis, inverse = self._basis[:k], self._inverse[:k, :k]
        length = float(np.linalg.norm(inverse[place]))
        if (length * self.sample.spread[column]) ** 2 * _DOUBTFUL > 1:
            return False
        householder = inverse[place] / length
        householder[-1] += np.copysign(1.0, householder[-1])
        householder /= abs(householder[-1]) ** 0.5
        basis -= np.outer(householder, householder @ basis)
        inverse -= np.outer(inverse @ householder, householder)
        if self._explained is not None:
            self._explained -= (basis[-1] @ self.rows) ** 2
        inverse[place], self.columns[place] = inverse[-1], self.columns[-1]
        self.columns.pop()
        return True

    def _trial_add(self, term: int) -> tuple[float, int]:
        k, aliased = len(self.columns), self.aliased
        for column in self.terms.columns(term):
            self._add_column(column)
        size = len(self.columns)
        rest = self.residual - (self._basis[k:size] @ self.residual) @ self._basis[k:size]
        del self.columns[k:]
        self.aliased = aliased
        return (float(rest @ rest) if size > k else np.inf), size

    def _refit_removals(self, rss: Floats, size: Ints, owner: Ints, doubtful: Bools) -> None:
        """Correct the removals that would let an aliased column back in, by refitting them."""
        k, sample = len(self.columns), self.sample
        aliased = self.terms.mask(self.inside) & (sample.spread > 0)
        aliased[self.columns] = False
        slopes = self._inverse[:k, :k] @ (self._basis[:k] @ self.rows[:, aliased])
        # Each column's largest term in a relation, in units of the aliased column's rounding.
        shares = (np.abs(slopes) / sample.noise[aliased]).max(axis=1) * sample.spread[self.columns]
        other = copy(self)
        other._basis, other._inverse = self._basis.copy(), self._inverse.copy()
        for term in np.unique(owner[(shares > 1) & doubtful[owner]]):
            other.reset(self.inside & (np.arange(len(self.inside)) != term))
            rss[term], size[term] = other.rss, len(other.columns)
