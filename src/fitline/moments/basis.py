"""A basis: the combinations of the design's columns whose moments are taken."""

from dataclasses import dataclass, field

import numpy as np

from fitline.arrays import Floats, Ints

_NO_PLACES = np.zeros(0, int)
_NO_COLUMNS = np.zeros((0, 0))


@dataclass(frozen=True, eq=False)
class Basis:
    """Z = [1, [X y] scale - shift] U, where U is upper triangular with a unit diagonal.

    U differs from the identity only in its `hard` columns, which are `high` + `low`. There it takes
    away what earlier columns explain, so that Z is well conditioned even if X is not. `depth` is
    that of the accurate product which applies U; at 0 it is a plain one, and `low` is unused.

    The one exception to the triangle is an aliased column that later ones explain.
    """

    shift: Floats
    hard: Ints = field(default_factory=lambda: _NO_PLACES)
    high: Floats = field(default_factory=lambda: _NO_COLUMNS)
    low: Floats = field(default_factory=lambda: _NO_COLUMNS)
    depth: int = 0
    balance: Floats = field(
        default_factory=lambda: _NO_COLUMNS
    )  # powers of two that even the columns
    scale: Floats | None = None  # powers of two, only where squares would overflow or underflow

    @property
    def deferred(self) -> Ints:
        """The columns that lean on later ones. None leans on them, so they could stand last."""
        later = np.arange(len(self.high))[:, None] > self.hard
        deferred: Ints = self.hard[(later & (self.high != 0)).any(axis=0)]
        return deferred

    def mix(self, vectors: Floats) -> Floats:
        """U times `vectors`: from combinations of Z to combinations of the shifted columns."""
        if not len(self.hard):
            return vectors
        own = vectors[self.hard]
        mixed = vectors.copy()
        mixed[self.hard] = 0.0
        mixed += self.high @ own
        return mixed

    def columns(self, places: Ints) -> tuple[Floats, Floats]:
        """Columns of U, as a pair."""
        high = np.zeros((len(self.shift) + 1, len(places)))
        low = high.copy()
        high[places, np.arange(len(places))] = 1.0
        _, wanted, held = np.intersect1d(places, self.hard, True, return_indices=True)
        if len(held):
            high[:, wanted] = self.high[:, held]
            low[:, wanted] = self.low[:, held] if self.depth else 0.0
        return high, low

    def keeping(self, places: Ints) -> "Basis":
        """The basis of some columns only. None of them may depend on the others."""
        held = np.isin(self.hard, places)
        cells = places[:, None], np.flatnonzero(held)
        return Basis(
            self.shift[places[1:] - 1],
            np.searchsorted(places, self.hard[held]),
            self.high[cells] if len(self.hard) else self.high,
            self.low[cells] if self.depth else self.low,
            self.depth if held.any() else 0,
            self.balance[places] if self.depth else self.balance,
            None if self.scale is None else self.scale[places[1:] - 1],
        )
