"""The one pass over the residuals that feeds every residual test and finding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.formula.design import Design
from fitline.formula.functions import is_whole_factor
from fitline.inference.residuals import RowStatistics, add
from fitline.moments.basis import Basis
from fitline.moments.block import Block
from fitline.moments.rows import Rows
from fitline.solvers.exact.solution import Solution

NOTABLE = 8
# Order in the file is followed for y and for this many of the predictors.
WATCHED = 8


class Steps(NamedTuple):
    """Differences between neighbouring rows, for the residual, y and the watched predictors."""

    first: Floats
    last: Floats
    squares: float  # of the residual's differences
    travel: float  # the sum of y's absolute differences
    ups: Ints
    downs: Ints

    @classmethod
    def of(cls, series: Sequence[Floats]) -> "Steps":
        change, travel = np.diff(series[0]), float(np.abs(np.diff(series[1])).sum())
        ends = (np.array([values[at] for values in series]) for at in (0, -1))
        ups = np.array([np.count_nonzero(values[1:] > values[:-1]) for values in series])
        downs = np.array([np.count_nonzero(values[1:] < values[:-1]) for values in series])
        return cls(next(ends), next(ends), float(change @ change), travel, ups, downs)

    def merge(self, later: "Steps") -> "Steps":
        step = later.first - self.last
        return Steps(
            self.first,
            later.last,
            self.squares + later.squares + step[0] ** 2,
            self.travel + later.travel + abs(step[1]),
            self.ups + later.ups + (step > 0),
            self.downs + later.downs + (step < 0),
        )

    @property
    def y_is_sorted(self) -> bool:
        """Throughout or within groups: y moves one way, but for a few long jumps back."""
        along, against = sorted((self.ups[1], self.downs[1]), reverse=True)
        net = (self.last[1] - self.first[1]) * (1 if self.ups[1] >= self.downs[1] else -1)
        forward, back = self.travel + net, self.travel - net
        return bool(not against or (5 * against <= along and back * along > 3 * forward * against))


class Notable(NamedTuple):
    """The rows of largest Cook's distance and of largest residual."""

    rows: Ints
    cooks_d: Floats
    standardized: Floats

    def best(self) -> "Notable":
        keep: Any = slice(None)
        if len(self.rows) > 2 * NOTABLE:
            sizes = (np.nan_to_num(self.cooks_d), np.nan_to_num(np.abs(self.standardized)))
            keep = np.union1d(*(np.argpartition(size, -NOTABLE)[-NOTABLE:] for size in sizes))
        return Notable(self.rows[keep], self.cooks_d[keep], self.standardized[keep])

    def merge(self, other: "Notable") -> "Notable":
        return Notable(*map(np.concatenate, zip(self, other, strict=True)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class ResidualSums:
    """e is the weighted residual over sigma, and f the standardised fitted value.

    The probes are f², f³, and the squares and cubes of the curvable predictors. The gauges are
    f, f², those squares and the dense predictors,
    along which the spread of e is looked at.
    """

    curvable: Ints
    powers: Floats  # the sums of e, e², e³, e⁴
    press: float  # the sum of squared leave-one-out errors, over sigma²
    exact_rows: int  # rows of leverage 1, which no other rows predict
    steps: Steps
    notable: Notable
    probe_cross: Floats  # ZᵀW probes
    probe_squares: Floats
    probe_pair: float  # the weighted sum of f² f³
    probe_residual: Floats
    variance_cross: Floats  # Zᵀe²
    unweighted: Floats  # ZᵀZ
    spread: Floats  # the count, sum and sum of squares of |standardised e|
    gauge_sums: Floats  # for each gauge: its sum, sum of squares, and sum with |standardised e|


def curvable_places(design: Design, solution: Solution) -> Ints:
    """Numeric main effects whose column appears in no other numeric main effect."""
    mains = [p for p in design.parts if len(p.factors) == 1 and p.factors[0] not in design.levels]
    uses: dict[str, int] = {}
    for part in mains:
        for name in part.factors[0].names():
            uses[name] = uses.get(name, 0) + 1
    places = [
        part.first
        for part in mains
        if part.width == 1
        and not is_whole_factor(part.factors[0])
        and all(uses[name] == 1 for name in part.factors[0].names())
    ]
    return np.intersect1d(places, solution.kept).astype(int)


def dense_places(design: Design) -> Ints:
    sparse = [np.arange(part.first, part.first + part.width) for part in design.sparse]
    return np.setdiff1d(np.arange(1, design.width + 1), np.concatenate([[0], *sparse]))


def residual_sums(solution: Solution, rows: Rows) -> ResidualSums:
    curvable, dense = curvable_places(rows.design, solution), dense_places(rows.design)
    work = partial(_sums, solution, dense, np.searchsorted(dense, curvable))
    powers, press, exact, steps, notable, *rest = rows.scan(work, add)
    if rows.selected.selection.weights is None:
        rest[5] = solution.moments.gram
    return ResidualSums(curvable, powers, press, exact, steps, notable.best(), *rest)


def _sums(solution: Solution, dense: Ints, curvable: Ints, block: Block) -> tuple[Any, ...]:
    at, basis, plain = RowStatistics(solution, block), solution.basis, solution.plain
    e = at.weighted / math.sqrt(solution.variance)
    square = e * e
    shifted = at.matrix
    if len(basis.refined) and basis.refined[0] <= block.design.width:
        shifted = block.matrix(Basis(basis.shift, scale=basis.scale))
    x = shifted.values[:, 1 : 1 + len(dense)].T
    y = block.y / solution.y_unit - basis.shift[-1]

    count = len(curvable)
    probes = np.empty((2 + 2 * count, block.size))
    spread = math.sqrt(max(solution.tss - solution.rss, 0.0) / plain.weight) or math.inf
    centre = plain.gram[0, -1] / plain.weight if solution.intercept else 0.0
    f = (y - at.residuals - centre) / spread
    np.multiply(f, f, out=probes[0])
    np.multiply(probes[0], f, out=probes[1])
    squares, cubes = probes[2 : 2 + count], probes[2 + count :]
    sizes = np.sqrt(plain.gram.diagonal()[dense[curvable]] / plain.weight)
    np.multiply(x if count == len(dense) else x[curvable], 1 / sizes[:, None], out=cubes)
    np.multiply(cubes, cubes, out=squares)
    cubes *= squares
    weighted = probes if block.weights is None else probes * block.weights

    free = np.isfinite(at.one_minus_leverage)
    size = np.nan_to_num(np.abs(at.standardized), nan=math.sqrt(2 / math.pi))
    against = np.stack([np.ones(block.size), size])
    gauges = [f[None], probes[:1], squares, x]
    gauge_sums = np.vstack(
        [np.column_stack([g @ against.T, np.einsum("ij,ij->i", g, g)]) for g in gauges]
    )
    held_out = (e / at.one_minus_leverage)[free]
    return (
        np.array([e.sum(), square.sum(), square @ e, square @ square]),
        float(held_out @ held_out),
        block.size - len(held_out),
        Steps.of([e, y, *x[:WATCHED]]),
        Notable(block.chunk.row_numbers, at.cooks_d, at.standardized).best(),
        at.matrix.cross(weighted.T),
        np.einsum("ij,ij->i", weighted, probes),
        float(weighted[0] @ probes[1]),
        probes @ (e * at.roots),
        at.matrix.cross(square),
        0.0 if block.weights is None else at.matrix.gram(),
        np.array([block.size, size.sum(), size @ size]),
        gauge_sums[:, [0, 2, 1]],
    )
