"""Certified paths of the lasso and the elastic net.

Minimises Σw(y - Xb)² / (2 Σw) + l1 ‖b‖₁ + ½ l2 ‖b‖² on the sample's scaled predictors. The homotopy
runs on a working set of columns, a stretch of penalties at a time, so no p x p matrix is needed.
A point counts only once its optimality conditions hold on every column.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fitline.arrays import EPS, Floats, Ints
from fitline.solvers.penalized.homotopy import compiled_follow, follow
from fitline.solvers.penalized.newton import newton
from fitline.solvers.penalized.optimality import TOLERANCE, allowed, misses
from fitline.solvers.samples import GramSample, Sample

# Beyond this many columns in the support, Newton's method beats moving one column at a time.
_LARGEST_SUPPORT = 700
_SPARE_COLUMNS = 80
_WAYPOINT_RATIO = 0.9


@dataclass(frozen=True)
class Path:
    coef: Floats  # (candidates, p) standardised slopes
    converged: bool = True


def largest_penalty(sample: Sample, positive: bool = False) -> float:
    """The least l1 at which every slope is zero."""
    return float((sample.xy[0] if positive else np.abs(sample.xy[0])).max(initial=0.0))


def lasso_path(
    sample: Sample, l1: Floats, l2: Floats, *, positive: bool = False, compiled: bool = False
) -> Path:
    """The solution at each (l1, l2). Neither may rise along the path."""
    p, top = sample.width, largest_penalty(sample, positive)
    coef = np.zeros((len(l1), p))
    first = int(np.count_nonzero(l1 >= top))
    if first == len(l1):
        return Path(coef)
    walk = _Walk(sample, positive, compiled_follow() if compiled else follow, top)
    whole = p <= 2 * _SPARE_COLUMNS or (isinstance(sample, GramSample) and p <= _LARGEST_SUPPORT)
    if whole:
        walk.run(l1[first:], l2[first:], coef[first:], np.arange(first, len(l1)) - first, whole)
    else:
        all_l1, all_l2, slots = _with_waypoints(top, l1[first:], l2[first:])
        walk.run(all_l1, all_l2, coef[first:], slots, whole)
    return Path(coef, walk.converged)


def _with_waypoints(top: float, l1: Floats, l2: Floats) -> tuple[Floats, Floats, Ints]:
    """Extra penalties on the way down, as a working set can be foreseen only a short way ahead.

    Also each penalty's row in the answer, or -1 for a waypoint.
    """
    stops: list[tuple[float, float, int]] = []
    for slot, (goal, ridge) in enumerate(zip(l1.tolist(), l2.tolist(), strict=True)):
        level = (stops[-1][0] if stops else top) * _WAYPOINT_RATIO
        while level > max(goal, 1e-6 * top):
            stops.append((level, ridge, -1))
            level *= _WAYPOINT_RATIO
        stops.append((goal, ridge, slot))
    table = np.array(stops)
    return table[:, 0].copy(), table[:, 1].copy(), table[:, 2].astype(np.intp)


class _Walk:
    """The last certified solution, and the means to move on from it."""

    def __init__(self, sample: Sample, positive: bool, kernel: Callable[..., int], top: float):
        self.sample, self.positive, self.kernel = sample, positive, kernel
        self.level, self.coef = top, np.zeros(sample.width)
        self.gradient = sample.xy[0]
        self.drift: Floats | float = 0.0  # of the gradient, for each unit that l1 falls
        self.converged = True

    def run(self, l1: Floats, l2: Floats, out: Floats, slots: Ints, whole: bool) -> None:
        done, stretch = 0, len(l1) if whole else 8
        needed: Ints = np.empty(0, np.intp)
        while done < len(l1):
            if not whole and np.count_nonzero(self.coef) + len(needed) > _LARGEST_SUPPORT:
                done += int(np.argmax(slots[done:] >= 0))
                needed, count = needed[:0], 0
            else:
                ahead = slice(done, done + stretch)
                columns = np.arange(len(self.coef)) if whole else self._foresee(l1[ahead], needed)
                path, needed = self._advance(columns, l1[ahead], l2[ahead])
                count = len(path)
                kept = slots[done : done + count]
                out[kept[kept >= 0, None], columns] = path[kept >= 0]
                done += count
                if not whole:
                    stretch = min(stretch + 4, 24) if count == stretch else max(count + 2, 4)
                if count or len(needed):
                    needed = needed if count else np.union1d(needed, columns)
                    continue
            self._jump(float(l1[done]), float(l2[done]))
            if slots[done] >= 0:
                out[slots[done]] = self.coef
            done += 1

    def _foresee(self, l1: Floats, needed: Ints) -> Ints:
        """The support, and the columns whose gradients are heading for the penalty soonest."""
        urge = self.gradient + self.drift * (self.level - l1[-1])
        urge = urge if self.positive else np.abs(urge)
        urge[self.coef != 0] = urge[needed] = np.inf
        size = min(int(np.count_nonzero(urge == np.inf)) + _SPARE_COLUMNS, len(urge))
        return np.sort(np.argpartition(urge, -size)[-size:])

    def _advance(self, columns: Ints, l1: Floats, l2: Floats) -> tuple[Floats, Ints]:
        """The certified first rows of the path on `columns`, and other columns it needs next."""
        sample, whole = self.sample, len(columns) == len(self.coef)
        gram = sample.matrix if whole and isinstance(sample, GramSample) else sample.gram(columns)
        spread, yy = sample.spread[columns], float(sample.yy[0])
        slack = 0.01 * TOLERANCE * l1[-1] + 8 * EPS * yy**0.5 * spread
        path = np.zeros((len(l1), len(columns)))
        xy, start = sample.xy[0][columns], self.coef[columns]
        # Rows that the homotopy cannot reach stay zero, and fail the check below.
        # A column that is already at its bound may overflow to infinite urgency, which is right.
        with suppress(np.linalg.LinAlgError), np.errstate(over="ignore"):
            self.kernel(gram, xy, slack, l1, l2, self.positive, self.level, start, path)
        if self.positive:
            np.maximum(path, 0.0, out=path)

        gradients = sample.times(path, None if whole else columns)
        np.subtract(sample.xy[0], gradients, out=gradients)
        inside = (gradients if whole else gradients[:, columns]) - l2[:, None] * path
        limit = allowed(spread, yy, path, l1[:, None])
        good = (misses(path, inside, l1[:, None], self.positive) <= limit).all(axis=1)
        needed: Ints = np.empty(0, np.intp)
        count = len(l1) if good.all() else int(good.argmin())
        if not whole:
            count, needed = self._check_others(gradients[:count], columns, l1)
        if count:
            before = (gradients[count - 2], l1[count - 2]) if count > 1 else None
            gradient, level = before or (self.gradient, self.level)
            self.gradient, self.level = gradients[count - 1], float(l1[count - 1])
            self.drift = (self.gradient - gradient) / (level - self.level or np.inf)
            self.coef = np.zeros(sample.width)
            self.coef[columns] = path[count - 1]
        return path[:count], needed

    def _check_others(self, gradients: Floats, columns: Ints, l1: Floats) -> tuple[int, Ints]:
        """How many rows hold outside the working set, and the worst columns of the next."""
        rounding = 16 * EPS * float(self.sample.yy[0]) ** 0.5 * self.sample.spread
        rounding[columns] = np.inf
        for row, gradient in enumerate(gradients):
            urge = (gradient if self.positive else np.abs(gradient)) - rounding
            if urge.max() > l1[row] * (1 + TOLERANCE):
                broken = np.flatnonzero(urge > l1[row] * (1 + TOLERANCE))
                return row, broken[np.argsort(urge[broken])[-len(columns) :]]
        return len(gradients), np.empty(0, np.intp)

    def _jump(self, l1: float, l2: float) -> None:
        self.coef, met = newton(self.sample, l1, l2, self.positive, self.coef)
        self.gradient = self.sample.xy[0] - self.sample.times(self.coef)
        self.level, self.drift, self.converged = l1, 0.0, self.converged and met
