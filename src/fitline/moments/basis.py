"""A basis: the combinations of the design's columns whose moments are taken."""

from dataclasses import field

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.frozen import inner_record

_NO_PLACES = np.zeros(0, int)
_NO_COLUMNS = np.zeros((0, 0))


@inner_record
class Basis:
    """Z = [1, [X y] scale - shift] U, where U is upper triangular with a unit diagonal.

    U differs from the identity only in its `refined` columns, which are `u_high` + `u_low`. There
    it takes away what earlier columns explain, so that Z is well conditioned even if X is not.
    `depth` is that of the accurate product which applies U; at 0 it is a plain one, and `u_low` is
    unused.

    The one exception to the triangle is an aliased column that later ones explain.
    """

    shift: Floats
    refined: Ints = field(default_factory=lambda: _NO_PLACES)
    u_high: Floats = field(default_factory=lambda: _NO_COLUMNS)
    u_low: Floats = field(default_factory=lambda: _NO_COLUMNS)
    depth: int = 0
    balance: Floats = field(default_factory=lambda: _NO_COLUMNS)  # powers of two near 1 / norm
    scale: Floats | None = None  # powers of two, only where squares would overflow or underflow

    @property
    def deferred(self) -> Ints:
        """The columns made from later ones. None is made from them, so they could stand last."""
        later = np.arange(len(self.u_high))[:, None] > self.refined
        deferred: Ints = self.refined[(later & (self.u_high != 0)).any(axis=0)]
        return deferred

    def mix(self, vectors: Floats) -> Floats:
        """U times `vectors`: from combinations of Z to combinations of the shifted columns."""
        if not len(self.refined):
            return vectors
        own = vectors[self.refined]
        mixed = vectors.copy()
        mixed[self.refined] = 0.0
        mixed += self.u_high @ own
        return mixed

    def columns(self, places: Ints) -> tuple[Floats, Floats]:
        """Columns of U, as a pair."""
        high = np.zeros((len(self.shift) + 1, len(places)))
        low = high.copy()
        high[places, np.arange(len(places))] = 1.0
        _, wanted, held = np.intersect1d(
            places, self.refined, assume_unique=True, return_indices=True
        )
        if len(held):
            high[:, wanted] = self.u_high[:, held]
            low[:, wanted] = self.u_low[:, held] if self.depth else 0.0
        return high, low

    def keeping(self, places: Ints) -> "Basis":
        """The basis of some columns only. None of them may depend on the others."""
        held = np.isin(self.refined, places)
        cells = places[:, None], np.flatnonzero(held)
        return Basis(
            self.shift[places[1:] - 1],
            np.searchsorted(places, self.refined[held]),
            self.u_high[cells] if len(self.refined) else self.u_high,
            self.u_low[cells] if self.depth else self.u_low,
            self.depth if held.any() else 0,
            self.balance[places] if self.depth else self.balance,
            None if self.scale is None else self.scale[places[1:] - 1],
        )
