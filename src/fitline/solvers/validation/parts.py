"""Data cut into parts, usually folds: any of them make a training set, and any one can test it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from fitline.arrays import EPS, Floats, Ints
from fitline.moments.record import Moments
from fitline.solvers.exact.rank import ALIASING_MARGIN
from fitline.solvers.samples import (
    TINY,
    GramSample,
    RowSample,
    Sample,
    Scaling,
    SparseSample,
    pivot_rounding,
)

Chosen = tuple[int, ...]

# Centred squares are a difference of the squares about the shift. Below this share of those, with a
# margin for the sums, they are rounding and the column is constant.
_CENTRING_ROUNDING = 32 * EPS
# Squares about the shift that are this many times the centred ones leave those 11 digits.
_MOST_CANCELLATION = 1e5


class Parts(Protocol):
    @property
    def weights(self) -> Floats:
        """The weight of each part."""

    @property
    def sizes(self) -> Ints:
        """The number of rows in each part."""

    def sample(self, chosen: Chosen) -> Sample:
        """The chosen parts as one training set, centred and scaled by its own rows alone."""

    def errors(self, part: int, sample: Sample, coef: Floats) -> Floats:
        """The weighted sum of squared errors on `part` of each row of slopes from `sample`."""

    def only(self, response: int) -> "Parts":
        """The same parts with one of the responses."""

    def scaled(self, scaling: Scaling) -> "Parts":
        """The same parts, prepared in another way."""


class MomentParts:
    """Parts known by their moments, which have a leading axis over the parts."""

    def __init__(self, moments: Moments, width: int, scaling: Scaling, eps: Any = EPS) -> None:
        self.moments, self.width, self.scaling, self.eps = moments, width, scaling, eps
        self.weights: Floats = moments.weight
        self.sizes: Ints = moments.n
        self._cross = moments.cross
        self._offset = moments.gram[:, 0, 1:] / np.maximum(self.weights, TINY)[:, None]
        self._raw = np.einsum("fii->fi", moments.gram)[:, 1:]

    def only(self, response: int) -> "MomentParts":
        if self.moments.shift.shape[1] == self.width + 1:
            return self
        kept = np.append(np.arange(self.width + 1), self.width + 1 + response)
        gram = self.moments.gram[:, kept[:, None], kept]
        moments = Moments(self.moments.n, self.moments.shift[:, kept[1:] - 1], gram)
        return MomentParts(moments, self.width, self.scaling, self.eps)

    def scaled(self, scaling: Scaling) -> "MomentParts":
        return MomentParts(self.moments, self.width, scaling, self.eps)

    @property
    def cancelled(self) -> bool:
        """Whether a shift lay so far from its part's mean that the spread about it lost digits."""
        squares = np.einsum("fii->i", self._cross)
        raw = self._raw.sum(axis=0)
        varies = squares > _CENTRING_ROUNDING * raw
        return bool((varies & (raw > _MOST_CANCELLATION * squares)).any())

    def sample(self, chosen: Chosen) -> GramSample:
        p, index = self.width, np.array(chosen)
        weights, shifts = self.weights[index], self.moments.shift[index]
        weight, origin = float(weights.sum()), shifts[weights.argmax()]
        means = (shifts - origin) + self._offset[index]
        shifted_mean = weights @ means / weight
        between = means - shifted_mean
        # The total cross-products are those between the parts plus those within them.
        cross = (between.T * weights) @ between
        for part in chosen:
            cross += self._cross[part]
        cross /= weight
        mean, variance = origin + shifted_mean, cross.diagonal().copy()
        variance[variance <= _CENTRING_ROUNDING / weight * self._raw[index].sum(axis=0)] = 0.0
        if not self.scaling.intercept:
            cross += np.outer(mean, mean)
        unit, spread, noise = _scales(mean[:p], variance[:p], self.scaling, self.eps)
        xy, yy = cross[p:, :p] * unit, cross.diagonal()[p:].copy()
        centre = residue = np.zeros(len(mean))
        if self.scaling.intercept:
            centre, residue = mean, shifted_mean - (mean - origin)
            is_constant = variance[p:] == 0
            xy[is_constant], yy[is_constant] = 0.0, 0.0
        return GramSample(
            n=int(self.moments.n[index].sum()),
            weight=weight,
            intercept=self.scaling.intercept,
            centre=centre,
            residue=residue,
            unit=unit,
            spread=spread,
            noise=np.maximum(noise, pivot_rounding(p) ** 0.5 * spread),
            xy=xy,
            yy=yy,
            matrix=cross[:p, :p] * unit * unit[:, None],
        )

    def errors(self, part: int, sample: Sample, coef: Floats) -> Floats:
        # With c = (b, -1), the errors' sum of squares is cᵀ(centred cross-products)c + Σw bias².
        contrast = np.empty((len(coef), self.width + 1))
        contrast[:, :-1], contrast[:, -1] = coef * sample.unit, -1.0
        bias = contrast @ ((self.moments.shift[part] - sample.centre) + self._offset[part])
        scatter = np.maximum(np.einsum("lk,lk->l", contrast @ self._cross[part], contrast), 0.0)
        return np.asarray(scatter + self.weights[part] * bias**2)


@dataclass(frozen=True)
class RowParts:
    """Parts known by their rows, dense or sparse.

    The rows may stand for many more, as those of a triangular factor do. `ones` is then 1 in a row
    that is a mean and 0 in one that is a contrast, and `counts` says how many rows each part had.
    """

    x: Any  # (m, p), an array or a SciPy sparse array
    y: Floats  # (m, q)
    w: Floats  # (m,)
    members: Sequence[Ints]  # the rows of each part
    scaling: Scaling
    eps: Any = EPS  # of the type each predictor was stored in
    ones: Floats | None = None
    counts: Ints | None = None
    origin: Floats | None = None  # (p + q,) already subtracted from the rows that are means
    weights: Floats = field(init=False)

    def __post_init__(self) -> None:
        mass = self.w if self.ones is None else self.w * self.ones
        object.__setattr__(self, "weights", np.array([mass[rows].sum() for rows in self.members]))

    @property
    def sizes(self) -> Ints:
        return np.array([*map(len, self.members)]) if self.counts is None else self.counts

    def only(self, response: int) -> "RowParts":
        p, origin = self.x.shape[1], self.origin
        if origin is not None:
            origin = np.append(origin[:p], origin[p + response])
        return replace(self, y=self.y[:, [response]], origin=origin)

    def scaled(self, scaling: Scaling) -> "RowParts":
        return replace(self, scaling=scaling)

    def sample(self, chosen: Chosen) -> RowSample:
        rows = np.concatenate([self.members[part] for part in chosen])
        rows = rows[self.w[rows] > 0]
        p, weight = self.x.shape[1], float(self.weights[list(chosen)].sum())
        root = np.sqrt(self.w[rows] / weight)
        ones = None if self.ones is None else self.ones[rows]
        column = root if ones is None else root * ones
        origin = np.zeros(p + self.y.shape[1]) if self.origin is None else self.origin
        y, y_mean, y_residue = _centre(self.y[rows], root, ones)
        if isinstance(self.x, np.ndarray):
            x, x_mean, x_residue = _centre(self.x[rows], root, ones)
            variance = np.einsum("ij,ij->j", x, x)
        else:
            x, x_mean, offset, variance = _centre_sparse(self.x[rows], root, self.scaling.intercept)
            x_residue = np.zeros(p)
        shifted_mean = np.append(x_mean, y_mean)
        mean = origin + shifted_mean
        residue = np.append(x_residue, y_residue) + (shifted_mean - (mean - origin))
        unit, spread, noise = _scales(mean[:p], variance, self.scaling, self.eps)
        if not self.scaling.intercept:
            y += np.outer(column, mean[p:])
        shared: dict[str, Any] = {
            "n": len(rows) if self.counts is None else int(self.counts[list(chosen)].sum()),
            "weight": weight,
            "intercept": self.scaling.intercept,
            "centre": mean if self.scaling.intercept else np.zeros(len(mean)),
            "residue": residue if self.scaling.intercept else np.zeros(len(mean)),
            "unit": unit,
            "spread": spread,
            "noise": noise,
            "yy": np.einsum("ij,ij->j", y, y),
            "responses": y,
        }
        if not isinstance(x, np.ndarray):
            x.data *= np.repeat(unit, np.diff(x.indptr))
            return SparseSample(**shared, xy=(x.T @ y).T, rows=x, ones=root, offset=offset * unit)
        if not self.scaling.intercept:
            x += np.outer(column, mean[:p])
        x *= unit
        return RowSample(**shared, xy=y.T @ x, rows=x)

    def errors(self, part: int, sample: Sample, coef: Floats) -> Floats:
        rows = self.members[part]
        used = np.flatnonzero(coef.any(axis=0))
        x = self.x[rows]
        if len(used) < sample.width:
            x, coef = x[:, used], coef[:, used]
        centre = sample.centre if self.origin is None else sample.centre - self.origin
        ones = np.ones(len(rows)) if self.ones is None else self.ones[rows]
        if isinstance(x, np.ndarray):
            fitted = ((x - np.outer(ones, centre[used])) * sample.unit[used]) @ coef.T
        else:
            slopes = coef * sample.unit[used]
            fitted = x @ slopes.T - slopes @ centre[used]
        residuals = fitted - (self.y[rows, 0] - ones * centre[-1])[:, None]
        return np.asarray(self.w[rows] @ residuals**2)


def _centre(values: Floats, root: Floats, ones: Floats | None) -> tuple[Floats, Floats, Floats]:
    """`values` centred and multiplied by `root` in place, their means, and the means' rounding."""
    column = root if ones is None else root * ones
    # From one of its own rows first, so that a constant column becomes exactly zero.
    origin = values[column.argmax()].copy()
    values -= origin if ones is None else np.outer(ones, origin)
    shifted_mean = (column * root) @ values
    values -= shifted_mean if ones is None else np.outer(ones, shifted_mean)
    values *= root[:, None]
    mean = origin + shifted_mean
    return values, mean, shifted_mean - (mean - origin)


def _centre_sparse(x: Any, root: Floats, intercept: bool) -> tuple[Any, Floats, Floats, Floats]:
    """The weighted rows, their means, the part of the means still in them, and their variances."""
    from scipy import sparse

    x, share = sparse.csc_array(x), root**2
    mean = x.T @ share
    # A mostly full column is centred outright; in the others, mean² <= variance, so none cancels.
    full = np.flatnonzero((x != 0).T @ share > 0.5)
    block, mean[full], _ = _centre(x[:, full].toarray(), root, None)
    x = sparse.csc_array(sparse.diags_array(root) @ x)
    variance = np.asarray(x.multiply(x).sum(axis=0)) - mean**2
    variance[full] = np.einsum("ij,ij->j", block, block)
    offset = mean.copy() if intercept else np.zeros(len(mean))
    if intercept and len(full):
        rest = np.setdiff1d(np.arange(len(mean)), full)
        x = sparse.hstack([x[:, rest], sparse.csc_array(block)], format="csc")
        x, offset[full] = x[:, np.argsort(np.append(rest, full))], 0.0
    return x, mean, offset, variance


def _scales(
    mean: Floats, variance: Floats, scaling: Scaling, eps: Any
) -> tuple[Floats, Floats, Floats]:
    """A sample's `unit`, `spread` and `noise`."""
    deviation = np.sqrt(variance)
    size = np.hypot(mean, deviation)
    # Scaling up a column that varies only by rounding would turn that rounding into a predictor.
    deviation[deviation <= ALIASING_MARGIN * eps * size] = 0.0
    length = deviation if scaling.intercept else size
    unit = (length > 0).astype(np.float64)
    if scaling.standardize:
        np.divide(1.0, np.where(deviation > 0, deviation, size), out=unit, where=length > 0)
    return unit, length * unit, (eps + EPS) * size * unit
