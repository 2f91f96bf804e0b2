"""Moments: all that least squares and its relatives need to know about a set of rows."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.frozen import inner_record


@inner_record
class Moments:
    """Weighted cross-products of [1, columns - shift]. The responses are the last columns.

    The shift is near the means but is a plain float, so the record stays exact where a stored
    mean would be rounded. Leading axes, if any, run over groups or folds.
    """

    n: Any  # rows: an int, or one for each group
    shift: Floats  # (..., k)
    gram: Floats  # (..., k + 1, k + 1)

    @property
    def weight(self) -> Any:
        return self.gram[..., 0, 0]

    @property
    def mean(self) -> Floats:
        return self.shift + self._offset

    @property
    def cross(self) -> Floats:
        """Cross-products about the means."""
        return self.gram[..., 1:, 1:] - self._offset[..., :, None] * self.gram[..., :1, 1:]

    @property
    def _offset(self) -> Floats:
        weight = self.gram[..., 0, :1]
        offset: Floats = self.gram[..., 0, 1:] / np.where(weight > 0, weight, 1.0)
        return offset

    def __getitem__(self, group: Any) -> "Moments":
        return Moments(self.n[group], self.shift[group], self.gram[group])

    def keeping(self, places: Ints) -> "Moments":
        """The moments of some columns. Places count from the constant, which must be among them."""
        gram = self.gram[..., places, :][..., places]
        return Moments(self.n, self.shift[..., places[1:] - 1], gram)

    def about(self, shift: Floats) -> "Moments":
        """The same rows, measured from another shift.

        With d the step, and g the first row of G: G + d gᵀ + g dᵀ + g₀ d dᵀ.
        """
        step = np.zeros(self.gram.shape[:-1])
        step[..., 1:] = self.shift - shift
        half = self.gram[..., 0] + 0.5 * self.gram[..., 0, :1] * step
        outer = step[..., :, None] * half[..., None, :]
        return Moments(self.n, shift, self.gram + (outer + outer.swapaxes(-1, -2)))

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows."""
        if np.array_equal(self.shift, other.shift):
            return Moments(self.n + other.n, self.shift, self.gram + other.gram)
        mine, theirs = self.gram[..., 0, :1], other.gram[..., 0, :1]
        # Step from the heavier side, so that an empty or negligible side cannot round the shift.
        heavy = np.where(mine >= theirs, self.shift, other.shift)
        light = np.where(mine >= theirs, other.shift, self.shift)
        light_share = np.minimum(mine, theirs) / np.where(mine + theirs > 0, mine + theirs, 1.0)
        shift = heavy + light_share * (light - heavy)
        return Moments(self.n + other.n, shift, self.about(shift).gram + other.about(shift).gram)


def merged(parts: Iterable[Moments]) -> Moments:
    return reduce(Moments.merge, parts)
