"""Powers of two that bring data of extreme size into the range where the solvers can square it.

The estimators do not standardise, so a penalty has a size in the units of the columns: that of a
column whose slope it would halve. Far larger columns do not feel it, and far smaller ones cannot
move the fit. So wherever these sizes leave a wide gap it can be narrowed, and the answer is the
same to the last digit.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.tuning.gathering import WIDEST_EXPONENT, largest

# Across a factor of 2 to this power, the smaller side is lost in the rounding of the larger.
_GAP = 70


@dataclass(frozen=True)
class Penalties:
    """The base 2 logarithms of the penalties that are not zero, as in the elastic net:

    Σw(y - Xb)² / (2 Σw) + l1 ‖b‖₁ + ½ l2 ‖b‖²
    """

    l1: Floats
    l2: Floats

    @classmethod
    def of(cls, l1: Any, l2: Any, log_l1: float = 0.0, log_l2: float = 0.0) -> "Penalties":
        """Each times 2 to the power given, so that the products need not be in range."""
        l1, l2 = np.ravel(l1), np.ravel(l2)
        if not (np.isfinite(l1).all() and np.isfinite(l2).all()):
            raise FitlineError("data.out_of_range")
        return cls(np.log2(l1[l1 > 0]) + log_l1, np.log2(l2[l2 > 0]) + log_l2)


@dataclass(frozen=True)
class Units:
    """Each is the power of two that was divided out. By default nothing was."""

    x: Ints | int = 0  # for each column
    y: int = 0
    weights: int = 0
    l1: int = 0  # in the units of a column, as is `l2`
    l2: int | None = None

    @classmethod
    def of(cls, x: Any, y: Floats, weights: Floats, penalties: Penalties) -> "Units":
        sizes, y_power = largest(x), exponent(y)
        columns = np.frexp(sizes)[1].astype(np.intp)
        l1, l2 = _spanning(penalties.l1 - y_power), _spanning(penalties.l2 / 2)
        powers = np.unique(np.concatenate([columns[sizes > 0], l1, l2]))
        if not len(powers):
            return cls(columns, y_power, exponent(weights))
        # Each power in use moves so that no gap to the next is wider than _GAP.
        narrowed = np.append(0, np.cumsum(np.minimum(np.diff(powers), _GAP)))
        # With l1 near 1, alpha and l1_ratio can carry both penalties without losing the lesser.
        narrowed -= narrowed[np.searchsorted(powers, l1[0])] if len(l1) else narrowed[-1] // 2
        if np.abs(narrowed).max() > WIDEST_EXPONENT:
            raise FitlineError("data.out_of_range")

        def divided(own: Ints) -> Ints:
            return np.asarray(np.interp(own, powers, powers - narrowed), np.intp)

        return cls(
            divided(columns),
            y_power,
            exponent(weights),
            int(divided(l1)[0]) if len(l1) else 0,
            int(divided(l2)[0]) if len(l2) else None,
        )

    def columns(self, x: Any) -> Any:
        x = x.astype(np.float64, copy=False)
        if isinstance(x, np.ndarray):
            return np.ldexp(x, -self.x)
        own = x.tocsr(copy=True)
        own.data = np.ldexp(own.data, -np.broadcast_to(self.x, own.shape[1])[own.indices])
        return own

    def ridge(self, alphas: Floats) -> Floats:
        """Ridge's penalties in these units."""
        return np.asarray(np.ldexp(alphas, -2 * (self.l2 or 0) - self.weights))

    def net(self, alphas: Floats, ratio: float) -> tuple[Floats, float]:
        """The elastic net's `alphas` and `l1_ratio` in these units."""
        if self is PLAIN or not alphas.any():
            return alphas, ratio
        l1 = np.ldexp(alphas * ratio, -self.l1 - self.y)
        both = l1 + np.ldexp(alphas * (1 - ratio), -2 * (self.l2 or 0))
        return both, float(l1.max() / both.max())

    def restored(self, intercepts: Floats, slopes: Floats, ridged: Any) -> tuple[Floats, Floats]:
        """In the data's units. `ridged` says whether l2 was above zero, for all rows or each."""
        if self is PLAIN:
            return intercepts, slopes
        # The slope of a column far below the ridge penalty is xᵀr / l2, which grows with x.
        below = 0 if self.l2 is None else np.maximum(self.l2 - self.x, 0)
        powers = self.y - self.x - np.where(np.reshape(ridged, (-1, 1)), 2 * below, 0)
        with np.errstate(over="ignore"):
            intercepts, slopes = np.ldexp(intercepts, self.y), np.ldexp(slopes, powers)
        if not np.isfinite(slopes).all() or not np.isfinite(intercepts).all():
            raise FitlineError("data.out_of_range")
        return intercepts, slopes

    def errors(self, values: Any, power: int = 2, weighted: bool = False) -> Any:
        """Powers of errors in the data's units, which may be too large for a float: then inf."""
        with np.errstate(over="ignore"):
            return np.ldexp(values, power * self.y + (self.weights if weighted else 0))


PLAIN = Units()


def exponent(values: Any) -> int:
    """The power of two just above the largest size."""
    return int(np.frexp(abs(values).max())[1])


def _spanning(logs: Floats) -> Ints:
    """Every whole power over their range, so that no gap opens among one fit's penalties."""
    return np.arange(int(logs.min()), int(logs.max()) + 1) if len(logs) else np.empty(0, np.intp)
