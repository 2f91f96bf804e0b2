"""Certified paths of the lasso and the elastic net.

Minimises Σw(y - Xb)² / (2 Σw) + l1 ‖b‖₁ + ½ l2 ‖b‖² on the sample's scaled predictors. The homotopy
runs on a working set of columns, a stretch of penalties at a time, so no p x p matrix is needed.
A point counts only once its optimality conditions hold on every column.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.solvers.penalized.homotopy import compiled_follow, follow
from fitline.solvers.penalized.newton import newton
from fitline.solvers.penalized.optimality import (
    GRADIENT_ROUNDING,
    TOLERANCE,
    kkt_residuals,
    kkt_score,
    kkt_tolerance,
)
from fitline.solvers.samples import GramSample, Sample

# Beyond this many columns in the support, Newton's method beats moving one column at a time.
LARGEST_SUPPORT = 700
_SPARE_COLUMNS = 80  # in a working set, beside the support
# Waypoints fall by this ratio down to this share of the first penalty: about 130 of them.
_WAYPOINT_RATIO, _LAST_WAYPOINT = 0.9, 1e-6
# Penalties for each working set: a stretch grows while it holds, and is cut back when it fails.
_FIRST_STRETCH, _STRETCH_GROWTH, _LONGEST_STRETCH = 8, 4, 24
# The homotopy uses only these shares of what the check allows, so that its answers pass.
_TOLERANCE_SHARE, _ROUNDING_SHARE = 0.01, 0.5


@dataclass(frozen=True)
class Path:
    coef: Floats  # (candidates, p) standardised slopes
    converged: bool = True


def largest_penalty(sample: Sample, positive: bool = False) -> float:
    """The least l1 at which every slope is zero."""
    return float(kkt_score(sample.xy[0], positive).max(initial=0.0))


def lasso_path(
    sample: Sample, l1: Floats, l2: Floats, *, positive: bool = False, compiled: bool = False
) -> Path:
    """The solution at each (l1, l2). Neither may rise along the path."""
    p, l1_max = sample.width, largest_penalty(sample, positive)
    coef = np.zeros((len(l1), p))
    first = int(np.count_nonzero(l1 >= l1_max))
    if first == len(l1):
        return Path(coef)
    follower = _PathFollower(sample, positive, compiled_follow() if compiled else follow, l1_max)
    whole = p <= 2 * _SPARE_COLUMNS or (isinstance(sample, GramSample) and p <= LARGEST_SUPPORT)
    if whole:
        follower.run(l1[first:], l2[first:], coef[first:], np.arange(first, len(l1)) - first, whole)
    else:
        all_l1, all_l2, slots = _with_waypoints(l1_max, l1[first:], l2[first:])
        follower.run(all_l1, all_l2, coef[first:], slots, whole)
    return Path(coef, follower.converged)


def _with_waypoints(l1_max: float, l1: Floats, l2: Floats) -> tuple[Floats, Floats, Ints]:
    """Extra penalties on the way down, as a working set can be foreseen only a short way ahead.

    Also each penalty's row in the answer, or -1 for a waypoint.
    """
    stops: list[tuple[float, float, int]] = []
    for slot, (goal, ridge) in enumerate(zip(l1.tolist(), l2.tolist(), strict=True)):
        level = (stops[-1][0] if stops else l1_max) * _WAYPOINT_RATIO
        while level > max(goal, _LAST_WAYPOINT * l1_max):
            stops.append((level, ridge, -1))
            level *= _WAYPOINT_RATIO
        stops.append((goal, ridge, slot))
    table = np.array(stops)
    return table[:, 0].copy(), table[:, 1].copy(), table[:, 2].astype(np.intp)


def _next_stretch(stretch: int, certified: int) -> int:
    if certified == stretch:
        return min(stretch + _STRETCH_GROWTH, _LONGEST_STRETCH)
    return max(certified + _STRETCH_GROWTH // 2, _STRETCH_GROWTH)


class _PathFollower:
    """The last certified solution, and the means to move on from it."""

    def __init__(self, sample: Sample, positive: bool, kernel: Callable[..., int], l1_max: float):
        self.sample, self.positive, self.kernel = sample, positive, kernel
        self.level, self.coef = l1_max, np.zeros(sample.width)
        self.gradient = sample.xy[0]
        self.drift: Floats | float = 0.0  # of the gradient, for each unit that l1 falls
        self.converged = True

    def run(self, l1: Floats, l2: Floats, out: Floats, slots: Ints, whole: bool) -> None:
        """Write each penalty's solution to its slot of `out`. `whole` uses no working sets."""
        done, stretch = 0, len(l1) if whole else _FIRST_STRETCH
        needed: Ints = np.empty(0, np.intp)
        while done < len(l1):
            if not whole and np.count_nonzero(self.coef) + len(needed) > LARGEST_SUPPORT:
                done += int(np.argmax(slots[done:] >= 0))  # Newton's method needs no waypoints
                needed = needed[:0]
            else:
                ahead = slice(done, done + stretch)
                columns = (
                    np.arange(len(self.coef)) if whole else self._working_set(l1[ahead], needed)
                )
                path, needed = self._advance(columns, l1[ahead], l2[ahead])
                count = len(path)
                kept = slots[done : done + count]
                out[kept[kept >= 0, None], columns] = path[kept >= 0]
                done += count
                if not whole:
                    stretch = _next_stretch(stretch, count)
                if count:
                    continue
                if len(needed):
                    needed = np.union1d(needed, columns)
                    continue
            self._solve_by_newton(float(l1[done]), float(l2[done]))
            if slots[done] >= 0:
                out[slots[done]] = self.coef
            done += 1

    def _working_set(self, l1: Floats, needed: Ints) -> Ints:
        """The support, and the columns whose gradients are heading for the penalty soonest."""
        scores = kkt_score(self.gradient + self.drift * (self.level - l1[-1]), self.positive)
        scores[self.coef != 0] = scores[needed] = np.inf
        size = min(int(np.count_nonzero(scores == np.inf)) + _SPARE_COLUMNS, len(scores))
        return np.sort(np.argpartition(scores, -size)[-size:])

    def _advance(self, columns: Ints, l1: Floats, l2: Floats) -> tuple[Floats, Ints]:
        """The certified first rows of the path on `columns`, and other columns it needs next."""
        sample, whole = self.sample, len(columns) == len(self.coef)
        gram = sample.matrix if whole and isinstance(sample, GramSample) else sample.gram(columns)
        spread, yy = sample.spread[columns], float(sample.yy[0])
        rounding = GRADIENT_ROUNDING * yy**0.5 * spread
        slack = _TOLERANCE_SHARE * TOLERANCE * l1[-1] + _ROUNDING_SHARE * rounding
        path = np.zeros((len(l1), len(columns)))
        xy, start = sample.xy[0][columns], self.coef[columns]
        # Rows that the homotopy cannot reach stay zero, and fail the check below.
        # A column that is already at its bound may cross it at an infinite rate, which is right.
        with suppress(np.linalg.LinAlgError), np.errstate(over="ignore"):
            self.kernel(gram, xy, slack, l1, l2, self.positive, self.level, start, path)
        if self.positive:
            np.maximum(path, 0.0, out=path)

        gradients = sample.times(path, None if whole else columns)
        np.subtract(sample.xy[0], gradients, out=gradients)
        inside = (gradients if whole else gradients[:, columns]) - l2[:, None] * path
        limit = kkt_tolerance(spread, yy, path, l1[:, None])
        good = (kkt_residuals(path, inside, l1[:, None], self.positive) <= limit).all(axis=1)
        needed: Ints = np.empty(0, np.intp)
        count = len(l1) if good.all() else int(good.argmin())
        if not whole:
            count, needed = self._check_others(gradients[:count], columns, l1)
        if count:
            gradient, level = self.gradient, self.level
            if count > 1:
                gradient, level = gradients[count - 2], l1[count - 2]
            self.gradient, self.level = gradients[count - 1], float(l1[count - 1])
            self.drift = (
                (self.gradient - gradient) / (level - self.level) if level != self.level else 0.0
            )
            self.coef = np.zeros(sample.width)
            self.coef[columns] = path[count - 1]
        return path[:count], needed

    def _check_others(self, gradients: Floats, columns: Ints, l1: Floats) -> tuple[int, Ints]:
        """How many rows hold outside the working set, and the worst columns of the next."""
        rounding = GRADIENT_ROUNDING * float(self.sample.yy[0]) ** 0.5 * self.sample.spread
        rounding[columns] = np.inf
        for row, gradient in enumerate(gradients):
            scores = kkt_score(gradient, self.positive) - rounding
            bound = l1[row] * (1 + TOLERANCE)
            if scores.max() > bound:
                violators = np.flatnonzero(scores > bound)
                return row, violators[np.argsort(scores[violators])[-len(columns) :]]
        return len(gradients), np.empty(0, np.intp)

    def _solve_by_newton(self, l1: float, l2: float) -> None:
        self.coef, met = newton(self.sample, l1, l2, self.positive, self.coef)
        self.gradient = self.sample.xy[0] - self.sample.times(self.coef)
        self.level, self.drift, self.converged = l1, 0.0, self.converged and met
