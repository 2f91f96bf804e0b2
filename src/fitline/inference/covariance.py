"""The covariance of the coefficients: classical, or a sandwich from one more pass.

It is held for the coordinates along the model's orthonormal basis, where it is well conditioned.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.inference.residuals import AtRows, add, check_totals
from fitline.moments.block import Block
from fitline.moments.rows import Rows
from fitline.solvers.solution import Solution
from fitline.sources.keyed import Keyed, group_codes
from fitline.threads import in_threads, serial_blas

KINDS = ("classical", "hc0", "hc1", "hc2", "hc3", "hac")
MAX_LAGS = 5_000
# A robust variance this far below the classical one is rounding around a structural zero.
NOISE = 1e-12


@dataclass(frozen=True)
class Choice:
    """`correct` applies the small-sample factor of clustered or Newey-West errors."""

    kind: str = "classical"  # one of KINDS, or "cluster"
    lags: int | None = None
    cluster: tuple[str, ...] = ()
    correct: bool = False


@dataclass(frozen=True, eq=False)
class Covariance:
    choice: Choice
    df: int  # of the t and F tests
    variance: float  # the classical sigma²
    middle: Floats | None = None  # None is `variance` times the identity
    blind: Floats | None = None  # spans what rests on one row or cluster alone
    blind_rows: tuple[int, ...] = ()
    clusters: tuple[int, ...] = ()
    clipped: bool = False  # two-way clustering gave a negative variance

    def variances(self, rows: Floats) -> Floats:
        """The variance of each row's combination of the coordinates."""
        lengths: Floats = np.vecdot(rows, rows)
        if self.middle is None:
            return lengths * self.variance
        variances = np.maximum(np.einsum("ij,ij->i", rows @ self.middle, rows), 0.0)
        variances[variances < NOISE * self.variance * lengths] = np.nan
        if self.blind is not None:
            variances[np.einsum("ij,ij->i", rows @ self.blind, rows) > 1e-10 * lengths] = np.nan
        return variances  # type: ignore[no-any-return]

    def wald(self, directions: Floats, values: Floats) -> float:
        """The statistic for "these coordinates are zero". `directions` has orthonormal columns."""
        if self.middle is None:
            with np.errstate(divide="ignore", invalid="ignore"):
                return float(values @ values / np.float64(self.variance))
        if not len(values):
            return 0.0
        if np.isnan(self.variances(directions.T)).any():
            return math.nan
        sizes, axes = np.linalg.eigh(directions.T @ self.middle @ directions)
        # Few clusters cannot test many coefficients at once.
        if not np.abs(sizes).min() > 1e-11 * sizes.max() or sizes.min() < 0:
            return math.nan
        return float(((axes.T @ values) ** 2 / sizes).sum())


def covariance(solution: Solution, rows: Rows | None, choice: Choice) -> Covariance:
    classical = Covariance(choice, solution.df_resid, solution.variance)
    if choice.kind == "classical" or not solution.variance > 0 or not len(solution.kept):
        return classical
    assert rows is not None
    if choice.kind == "cluster":
        return _clustered(solution, rows, classical)
    if choice.kind == "hac":
        return _newey_west(solution, rows, classical)
    meat, blind, named, totals = rows.scan(partial(_row_meat, solution, choice.kind), add)
    check_totals(solution, totals)
    factor = solution.moments.n / solution.df_resid if choice.kind == "hc1" else 1.0
    found = replace(classical, middle=_whitened(solution, meat) * factor)
    return (
        replace(found, blind=_whitened(solution, blind), blind_rows=tuple(named[:5]))
        if named
        else found
    )


def _whitened(solution: Solution, meat: Floats) -> Floats:
    return solution.whiten.T @ meat @ solution.whiten


def _row_meat(solution: Solution, kind: str, block: Block) -> tuple[Any, ...]:
    at = AtRows(solution, block)
    factors = at.weighted * at.roots
    blind: Any = 0.0
    named = []
    if kind in ("hc2", "hc3"):
        factors = factors / (at.free if kind == "hc3" else np.sqrt(at.free))
        if (full := np.isnan(factors)).any():
            factors[full] = 0.0
            blind = at.matrix.gram(full * at.roots)
            named = block.chunk.row_numbers[full][:5].tolist()
    return at.matrix.gram(factors), blind, named, at.totals


def _clustered(solution: Solution, rows: Rows, classical: Covariance) -> Covariance:
    """Two ways are both less their intersection (Cameron, Gelbach and Miller)."""
    names, correct = classical.choice.cluster, classical.choice.correct
    ways: list[tuple[str, ...]] = [names] if len(names) == 1 else [names[:1], names[1:], names]
    totals, *found = rows.on_host(partial(_cluster_sums, solution, ways), add)
    check_totals(solution, totals)
    meat, counts = np.zeros(solution.moments.gram.shape), []
    for way, keyed in zip(ways, found, strict=True):
        sizes, sums = keyed.filled
        counts.append(int(np.count_nonzero(sizes)))
        if counts[-1] < 2:
            raise FitlineError("inference.one_cluster", name=way[0])
        factor = counts[-1] / (counts[-1] - 1) if correct else 1.0
        meat += (factor if len(way) == 1 else -factor) * (sums.T @ sums)
    middle = _whitened(solution, meat) * (
        (solution.moments.n - 1) / solution.df_resid if correct else 1.0
    )
    clipped = len(names) > 1 and bool(
        (np.einsum("ij,ij->i", solution.root @ middle, solution.root) < 0).any()
    )
    if clipped:
        sizes, axes = np.linalg.eigh(middle)
        middle = (axes * np.maximum(sizes, 0.0)) @ axes.T
    clusters, blind = tuple(counts[:2]), None
    sizes, axes = np.linalg.eigh(middle)
    unseen = np.abs(sizes) < NOISE * max(solution.variance, sizes.max())
    if len(names) == 1 and unseen.any() and np.count_nonzero(~unseen) < counts[0] - 1:
        # Not for want of clusters: residuals sum to zero along a column that one cluster has alone.
        blind = axes[:, unseen] @ axes[:, unseen].T
    return replace(
        classical,
        df=min(clusters) - 1,
        middle=middle,
        blind=blind,
        clusters=clusters,
        clipped=clipped,
    )


def _cluster_sums(solution: Solution, ways: list[tuple[str, ...]], block: Block) -> tuple[Any, ...]:
    groups = [group_codes(block.chunk, way) for way in ways]
    most = max(len(keys) for _, keys in groups)
    # Each piece returns a sum for every cluster, so it should have several rows for each.
    rows = block.size if block.design.sparse else max(32_768, 4 * most, block.size // 64)

    def piece(first: int) -> tuple[Any, ...]:
        at = AtRows(solution, block.cut(first, first + rows))
        factors = at.weighted * at.roots
        return at.totals, *(
            at.matrix.by_group(c[first : first + rows], len(k), factors) for c, k in groups
        )

    with serial_blas():
        totals, *sums = map(sum, zip(*in_threads(piece, range(0, block.size, rows)), strict=True))
    return totals, *(
        Keyed(k, [np.bincount(c, minlength=len(k)), s])
        for (c, k), s in zip(groups, sums, strict=True)
    )


class _Lagged(NamedTuple):
    """A series' products with its own lags, summed with weights `kernel`, and its two ends."""

    kernel: Floats  # for lag 0, 1, ...; with several columns, several weightings at once
    sums: Floats
    head: Floats
    tail: Floats

    def merge(self, later: "_Lagged") -> "_Lagged":
        lags = len(self.kernel) - 1
        gaps = np.arange(len(self.tail), 0, -1)[:, None] + np.arange(len(later.head))
        weights = np.vstack([self.kernel, 0 * self.kernel])[gaps]
        across = np.stack([self.tail.T @ w @ later.head for w in weights.transpose(2, 0, 1)])
        head, tail = np.vstack([self.head, later.head]), np.vstack([self.tail, later.tail])
        sums = self.sums + later.sums + across + across.transpose(0, 2, 1)
        return _Lagged(self.kernel, sums, head[:lags], tail[max(0, len(tail) - lags) :])


def _scores(at: AtRows) -> Floats:
    scores: Floats = at.matrix.array() * (at.weighted * at.roots)[:, None]
    return scores


def _bartlett(solution: Solution, lags: int, block: Block) -> tuple[Any, ...]:
    # Bartlett weights are the overlaps of windows of lags + 1 rows, so one product serves all lags.
    at = AtRows(solution, block)
    scores = _scores(at)
    running = np.zeros((len(scores) + 2 * lags + 1, scores.shape[1]), order="F")
    np.cumsum(scores, axis=0, out=running[lags + 1 : lags + 1 + len(scores)])
    running[lags + 1 + len(scores) :] = running[lags + len(scores)]
    windows = running[lags + 1 :] - running[: -lags - 1]
    kernel = (1 - np.arange(lags + 1) / (lags + 1))[:, None]
    sums = (windows.T @ windows / (lags + 1))[None]
    return _Lagged(kernel, sums, scores[:lags], scores[max(0, len(scores) - lags) :]), at.totals


def _pilot_sums(solution: Solution, lags: int, block: Block) -> _Lagged:
    at = AtRows(solution, block)
    columns = block.array()[:, solution.kept[solution.kept > 0] - 1]
    series = (columns.sum(axis=1) if columns.size else 1.0) * at.weighted * at.roots
    series = series / math.sqrt(solution.variance)
    kernel = np.column_stack([np.ones(lags + 1), np.arange(lags + 1.0)])
    products = np.array(
        [series[j:] @ series[: max(0, len(series) - j)] * (2 - (j == 0)) for j in range(lags + 1)]
    )
    column = series[:, None]
    return _Lagged(
        kernel,
        (products @ kernel)[:, None, None],
        column[:lags],
        column[max(0, len(column) - lags) :],
    )


def _newey_west(solution: Solution, rows: Rows, classical: Covariance) -> Covariance:
    n, choice = solution.moments.n, classical.choice
    lags = choice.lags
    if lags is None:
        # The rule of Newey and West (1994), as in R's sandwich.
        pilot = rows.scan(
            partial(_pilot_sums, solution, int(4 * (n / 100) ** (2 / 9))), _Lagged.merge
        )
        plain, weighted = pilot.sums.ravel()
        lags = (
            int(min(1.1447 * (n * (weighted / plain) ** 2) ** (1 / 3), n - 1, MAX_LAGS))
            if plain
            else 0
        )
    if lags >= n or lags > MAX_LAGS:
        raise FitlineError("inference.too_many_lags", lags=lags, most=min(n - 1, MAX_LAGS))
    lagged, totals = rows.scan(partial(_bartlett, solution, lags), add, least=16 * lags)
    check_totals(solution, totals)
    middle = _whitened(solution, lagged.sums[0]) * (
        n / solution.df_resid if choice.correct else 1.0
    )
    return replace(classical, choice=replace(choice, lags=lags), middle=middle)
