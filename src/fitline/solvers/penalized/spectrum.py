"""The principal axes of a sample, from which every ridge and principal component fit follows.

With Z = U diag(d) Vᵀ, ridge minimises ‖y - Zb‖² + l2 ‖b‖² at b = V (d² + l2)⁻¹ VᵀZᵀy, and
principal component regression keeps the first terms of that sum with l2 = 0.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from fitline.arrays import EPS, Floats
from fitline.solvers.samples import GramSample, RowSample, Sample, SparseSample, triangle

# Eigenvalues of cross-products are known to eps times the largest, so this keeps about ten digits.
_LEAST_EIGENVALUE = 1e-6
# Columns further apart in size than this need an SVD that is accurate column by column.
_GRADED = 1e3


@dataclass(frozen=True)
class Spectrum:
    """The r axes along which the predictors vary by more than rounding, longest first."""

    variances: Floats  # (r,) d²
    axes: Floats  # (r, p) Vᵀ
    loads: Floats  # (q, r) (Zᵀy)ᵀV

    def ridge(self, l2: Floats, response: int = 0) -> Floats:
        """Slopes for each penalty. At zero they are the least squares slopes of least norm."""
        return np.asarray(self.loads[response] / (self.variances + l2[:, None]) @ self.axes)

    def freedom(self, l2: Floats) -> Floats:
        """Ridge's effective number of slopes, the trace of its hat matrix."""
        return np.asarray((self.variances / (self.variances + l2[:, None])).sum(axis=1))

    def leading(self, counts: Floats) -> Floats:
        """Slopes from each number of components, or from all there are if they are fewer."""
        kept = np.arange(len(self.variances)) < counts[:, None]
        return np.asarray(kept * (self.loads[0] / self.variances) @ self.axes)


_known: WeakKeyDictionary[Sample, Spectrum] = WeakKeyDictionary()


def spectrum(sample: Sample) -> Spectrum:
    """Computed once for each sample, as a grid, a path and a summary all ask for it."""
    if sample not in _known:
        _known[sample] = _decompose(sample)
    return _known[sample]


def _decompose(sample: Sample) -> Spectrum:
    live = int(np.count_nonzero(sample.spread))
    rank = min(live, sample.freedom)
    if rank == 0:
        return Spectrum(np.empty(0), np.empty((0, sample.width)), np.empty((len(sample.yy), 0)))
    rows = sample.rows if isinstance(sample, RowSample) else None
    if rows is not None and rows.shape[0] < sample.width:
        rows = sample.root()[0] if isinstance(sample, SparseSample) else rows
        if found := sound_eigenpairs(rows @ rows.T, rank):
            values, vectors = found
            axes = vectors / np.sqrt(values)[:, None] @ rows
            return Spectrum(values, axes, sample.xy @ axes.T)
    else:
        gram = sample.matrix if isinstance(sample, GramSample) else None
        gram = sample.gram(np.arange(sample.width)) if gram is None else gram
        if found := sound_eigenpairs(gram, rank):
            values, axes = found[0], found[1] * (sample.spread > 0)
            return Spectrum(values, axes, sample.xy @ axes.T)
    return _from_rows(sample)


def sound_eigenpairs(gram: Floats, count: int) -> tuple[Floats, Floats] | None:
    """The leading eigenvalues and their vectors as rows, unless the least has lost its digits."""
    values, vectors = np.linalg.eigh(gram)
    if values[-count] <= _LEAST_EIGENVALUE * values[-1]:
        return None
    return values[::-1][:count], np.ascontiguousarray(vectors.T[::-1][:count])


def _from_rows(sample: Sample) -> Spectrum:
    """The spectrum of ill-conditioned or dependent columns, without squaring their condition."""
    live = np.flatnonzero(sample.spread)
    rows, responses = sample.root()
    rows, k = rows[:, live], len(live)
    if len(rows) > 2 * k:
        square = triangle(np.hstack([rows, responses]))
        rows, responses = square[:k, :k], square[:k, k:]
    # Rank is judged with each column in units of its own rounding, so that units cannot sway it.
    left, sizes, _ = scipy.linalg.svd(rows / sample.noise[live], full_matrices=False)
    floor = 1.0 if isinstance(sample, GramSample) else 4.0 + np.sqrt(k)
    rank = min(int(np.count_nonzero(sizes > max(floor, 4 * EPS * sizes[0]))), sample.freedom)
    rows, responses = left[:, :rank].T @ rows, left[:, :rank].T @ responses
    spread = sample.spread[live]
    if rank and spread.max() > _GRADED * spread.min():
        lengths, right, left, work, _, _ = lapack.dgejsv(rows.T, joba=2, jobr=0, jobp=1)
        lengths, right = lengths * (work[0] / work[1]), right.T
    else:
        left, lengths, right = np.linalg.svd(rows, full_matrices=False)
    axes = np.zeros((rank, sample.width))
    axes[:, live] = right
    return Spectrum(lengths**2, axes, responses.T @ left * lengths)


class LeaveOneOut:
    """Ridge's exact leave-one-out residuals, r / (1 - h), with the scaling held fixed.

    Both are written as their least squares value plus what the penalty adds, which is a sum of
    terms of one sign: with as many columns as rows, subtracting h from 1 would leave no digits.
    """

    def __init__(self, sample: Sample, axes: Spectrum, l2: Floats) -> None:
        self.sample, lengths = sample, np.sqrt(axes.variances)
        self.to_scores = (axes.axes * sample.unit).T / lengths
        self.loads = axes.loads / lengths
        self.damping = l2 / (axes.variances[:, None] + l2)
        self.saturated = len(lengths) == sample.freedom

    def residuals(self, x: Floats, y: Floats, w: Floats) -> Floats:
        """(responses, rows, penalties), for any block of the sample's own rows."""
        sample, p = self.sample, self.sample.width
        scores, share = (x - sample.centre[:p]) @ self.to_scores, (w / sample.weight)[:, None]
        squares = scores * scores
        room = 1 - share * (sample.intercept + squares.sum(axis=1, keepdims=True))
        left = y - sample.centre[p:] - scores @ self.loads.T
        # Least squares fits such a row exactly, and what is computed for it is only rounding.
        free = (room > 1e-11) & ~(self.saturated & (share > 0))
        room = squares @ self.damping * share + room * free
        out = np.empty((y.shape[1], *room.shape))
        for response, loads in enumerate(self.loads):
            np.matmul(scores, loads[:, None] * self.damping, out=out[response])
            out[response] += left[:, [response]] * free
        with np.errstate(divide="ignore", invalid="ignore"):
            out /= room
        return out
