"""The principal axes of a sample, from which every ridge and principal component fit follows.

With Z = U diag(d) Vᵀ, ridge minimises ‖y - Zb‖² + l2 ‖b‖² at b = V (d² + l2)⁻¹ VᵀZᵀy, and
principal component regression keeps the first terms of that sum with l2 = 0.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from fitline.arrays import EPS, Floats
from fitline.solvers.exact.rank import ALIASING_MARGIN
from fitline.solvers.samples import GramSample, RowSample, Sample, SparseSample, triangle

# Eigenvalues of cross-products are known to eps times the largest, so this keeps about ten digits.
_LEAST_EIGENVALUE = 1e-6
# Columns further apart in size than this need an SVD that is accurate column by column.
_GRADED = 1e3
# A row whose 1 - leverage is below this is fitted exactly, and what is computed for it is rounding.
_FULL_LEVERAGE = 1e-11


@dataclass(frozen=True)
class Spectrum:
    """The r axes along which the predictors vary by more than rounding, longest first."""

    variances: Floats  # (r,) d²
    axes: Floats  # (r, p) Vᵀ
    loads: Floats  # (q, r) (Zᵀy)ᵀV

    def ridge(self, l2: Floats, response: int = 0) -> Floats:
        """Slopes for each penalty. At zero they are the least squares slopes of least norm."""
        return np.asarray(self.loads[response] / (self.variances + l2[:, None]) @ self.axes)

    def leading(self, counts: Floats) -> Floats:
        """Slopes from each number of components, or from all there are if they are fewer."""
        kept = np.arange(len(self.variances)) < counts[:, None]
        return np.asarray(np.where(kept, self.loads[0] / self.variances, 0.0) @ self.axes)


def spectrum(sample: Sample) -> Spectrum:
    """Computed once for each sample, as a grid, a path and a summary all ask for it."""
    return sample.derived(_decompose)


def _decompose(sample: Sample) -> Spectrum:
    live = int(np.count_nonzero(sample.spread))
    rank = min(live, sample.max_rank)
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
        columns = np.arange(sample.width)
        gram = sample.matrix if isinstance(sample, GramSample) else sample.gram(columns)
        if found := sound_eigenpairs(gram, rank):
            values, axes = found
            axes[:, sample.spread == 0] = 0.0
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
    # k columns of unit noise have a norm near √k. The noise of cross-products is already a ceiling.
    data_noise = 1.0 if isinstance(sample, GramSample) else ALIASING_MARGIN + np.sqrt(k)
    svd_noise = ALIASING_MARGIN * EPS * sizes[0]
    rank = min(int(np.count_nonzero(sizes > max(data_noise, svd_noise))), sample.max_rank)
    rows, responses = left[:, :rank].T @ rows, left[:, :rank].T @ responses
    spread = sample.spread[live]
    if rank and spread.max() > _GRADED * spread.min():
        # The one-sided Jacobi SVD, whose singular values come with the scale work[0] / work[1].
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
        self.damping = l2 / (axes.variances[:, None] + l2)  # the share of each axis shrunk away
        self.saturated = len(lengths) == sample.max_rank

    def residuals(self, x: Floats, y: Floats, w: Floats) -> Floats:
        """(responses, rows, penalties), for any block of the sample's own rows."""
        sample, p = self.sample, self.sample.width
        scores, share = (x - sample.centre[:p]) @ self.to_scores, (w / sample.weight)[:, None]
        squares = scores * scores
        leverage = share * (float(sample.intercept) + squares.sum(axis=1, keepdims=True))
        least_squares = y - sample.centre[p:] - scores @ self.loads.T
        is_exact = (1 - leverage <= _FULL_LEVERAGE) | (self.saturated & (share > 0))
        least_squares = np.where(is_exact, 0.0, least_squares)
        one_minus_leverage = squares @ self.damping * share + np.where(is_exact, 0.0, 1 - leverage)
        out = np.empty((y.shape[1], *one_minus_leverage.shape))
        for response, loads in enumerate(self.loads):
            np.matmul(scores, loads[:, None] * self.damping, out=out[response])
            out[response] += least_squares[:, [response]]
        with np.errstate(divide="ignore", invalid="ignore"):
            out /= one_minus_leverage
        return out
