"""The covariance of the coefficients: classical, or a sandwich from one more pass.

It is held for the coordinates along the model's orthonormal basis, where it is well conditioned.
"""

import math
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.inference.nesting import Nesting
from fitline.inference.residuals import RowStatistics, add
from fitline.inference.scores import ClusterSums, bartlett_products, by_cluster
from fitline.moments.basis import Basis
from fitline.moments.block import Block
from fitline.moments.matrix import Matrix
from fitline.moments.rows import CHUNK_CELLS, Rows
from fitline.solvers.exact.solution import Solution
from fitline.sources.keyed import group_codes
from fitline.threads import in_threads, serial_blas

KINDS = ("classical", "hc0", "hc1", "hc2", "hc3", "hac")
MAX_LAGS = 5_000
# A robust variance this far below the classical one is rounding around a structural zero.
NOISE = 1e-12
# A combination with more than this share of its square along `unidentified` has no variance.
UNSEEN = 1e-10


@dataclass(frozen=True)
class CovarianceSpec:
    """`correct` applies the small-sample factor of clustered or Newey-West errors."""

    kind: str = "classical"  # one of KINDS, or "cluster"
    lags: int | None = None
    cluster: tuple[str, ...] = ()
    correct: bool = False


@dataclass(frozen=True, eq=False)
class Covariance:
    spec: CovarianceSpec
    df: int  # of the t and F tests
    variance: float  # the classical sigma²
    meat: Floats | None = None  # None is `variance` times the identity
    unidentified: Floats | None = None  # spans what rests on one row or cluster alone
    full_leverage_rows: tuple[int, ...] = ()
    clusters: tuple[int, ...] = ()
    clipped: bool = False  # two-way clustering gave a negative variance
    nested: int = 0  # effects nested in the clusters, less one for the constant

    def variances(self, rows: Floats) -> Floats:
        """The variance of each row's combination of the coordinates."""
        lengths: Floats = np.vecdot(rows, rows)
        if self.meat is None:
            return lengths * self.variance
        variances = np.maximum(np.einsum("ij,ij->i", rows @ self.meat, rows), 0.0)
        variances[variances < NOISE * self.variance * lengths] = np.nan
        if self.unidentified is not None:
            variances[np.einsum("ij,ij->i", rows @ self.unidentified, rows) > UNSEEN * lengths] = (
                np.nan
            )
        return variances  # type: ignore[no-any-return]

    def wald(self, directions: Floats, values: Floats) -> float:
        """The statistic for "these coordinates are zero". `directions` has orthonormal columns."""
        if self.meat is None:
            with np.errstate(divide="ignore", invalid="ignore"):
                return float(values @ values / np.float64(self.variance))
        if not len(values):
            return 0.0
        if np.isnan(self.variances(directions.T)).any():
            return math.nan
        sizes, axes = np.linalg.eigh(directions.T @ self.meat @ directions)
        # Few clusters cannot test many coefficients at once.
        if not np.abs(sizes).min() > 1e-11 * sizes.max() or sizes.min() < 0:
            return math.nan
        return float(((axes.T @ values) ** 2 / sizes).sum())


def covariance(solution: Solution, rows: Rows | None, spec: CovarianceSpec) -> Covariance:
    classical = Covariance(spec, solution.df_resid, solution.variance)
    if spec.kind == "classical" or not solution.variance > 0 or not len(solution.kept):
        return classical
    assert rows is not None
    if spec.kind == "cluster":
        return _clustered(solution, rows, classical)
    if spec.kind == "hac":
        return _newey_west(solution, rows, classical)
    meat, unidentified, named = rows.scan(partial(_row_meat, solution, spec.kind), add)
    factor = solution.moments.n / solution.df_resid if spec.kind == "hc1" else 1.0
    found = replace(classical, meat=_whitened(solution, meat) * factor)
    return (
        replace(
            found,
            unidentified=_whitened(solution, unidentified),
            full_leverage_rows=tuple(named[:5]),
        )
        if named
        else found
    )


def _whitened(solution: Solution, meat: Floats) -> Floats:
    return solution.whiten.T @ meat @ solution.whiten


def _row_meat(solution: Solution, kind: str, block: Block) -> tuple[Any, ...]:
    at = RowStatistics(solution, block)
    factors = at.weighted * at.roots
    unidentified: Any = 0.0
    named = []
    if kind in ("hc2", "hc3"):
        factors = factors / (
            at.one_minus_leverage if kind == "hc3" else np.sqrt(at.one_minus_leverage)
        )
        if (full := np.isnan(factors)).any():
            factors[full] = 0.0
            unidentified = at.matrix.gram(full * at.roots)
            named = block.chunk.row_numbers[full][:5].tolist()
    return at.matrix.gram(factors), unidentified, named


def _clustered(solution: Solution, rows: Rows, classical: Covariance) -> Covariance:
    """Two ways are both less their intersection (Cameron, Gelbach and Miller)."""
    names, correct = classical.spec.cluster, classical.spec.correct
    ways: list[tuple[str, ...]] = [names] if len(names) == 1 else [names[:1], names[1:], names]
    nesting, *found = rows.on_host(partial(_cluster_sums, solution, ways), add)
    meat, counts = np.zeros(solution.moments.gram.shape), []
    for way, sums in zip(ways, found, strict=True):
        counts.append(sums.clusters)
        if counts[-1] < 2:
            raise FitlineError("inference.one_cluster", name=way[0])
        factor = counts[-1] / (counts[-1] - 1) if correct else 1.0
        meat += (factor if len(way) == 1 else -factor) * sums.products()
    meat, rest = _whitened(solution, meat), nesting.rest(solution)
    errors = replace(classical, df=min(counts[:2]) - 1, clusters=tuple(counts[:2]))
    if rest is None:
        return _completed(errors, solution, meat, solution.root)
    return _absorbed(errors, solution, meat, rest)


def _absorbed(errors: Covariance, solution: Solution, meat: Floats, rest: Floats) -> Covariance:
    """The errors of the model with its nested effects absorbed, and none for those effects."""
    root = solution.root @ rest
    seen = np.vecdot(root, root) > (1 - UNSEEN) * np.vecdot(solution.root, solution.root)
    errors = replace(errors, nested=len(rest) - rest.shape[1] - 1)
    errors = _completed(errors, solution, rest.T @ meat @ rest, root[seen])
    assert errors.meat is not None
    unidentified = np.eye(len(rest)) - rest @ rest.T
    if errors.unidentified is not None:
        unidentified += rest @ errors.unidentified @ rest.T
    return replace(errors, meat=rest @ errors.meat @ rest.T, unidentified=unidentified)


def _completed(errors: Covariance, solution: Solution, meat: Floats, root: Floats) -> Covariance:
    """With `meat`, corrected. `root` has a row for each coefficient that should get an error."""
    if errors.spec.correct:
        # (n - 1) / (n - k), where k leaves out the nested effects, as in fixest.
        meat = meat * ((solution.moments.n - 1) / (solution.df_resid + errors.nested))
    if len(errors.clusters) > 1:
        if not (np.vecdot(root @ meat, root) < 0).any():
            return replace(errors, meat=meat)
        sizes, axes = np.linalg.eigh(meat)
        return replace(errors, meat=(axes * np.maximum(sizes, 0.0)) @ axes.T, clipped=True)
    sizes, axes = np.linalg.eigh(meat)
    unseen = np.abs(sizes) < NOISE * sizes.max(initial=solution.variance)
    if not unseen.any() or np.count_nonzero(~unseen) >= errors.clusters[0] - 1:
        return replace(errors, meat=meat)
    # Not for want of clusters: residuals sum to zero along a column that one cluster has alone.
    return replace(errors, meat=meat, unidentified=axes[:, unseen] @ axes[:, unseen].T)


def _cluster_sums(solution: Solution, ways: list[tuple[str, ...]], block: Block) -> tuple[Any, ...]:
    groups = [group_codes(block.chunk, way) for way in ways]
    if block.design.sparse:
        rows = CHUNK_CELLS // (block.design.dense_width + len(solution.basis.refined) + 2)
    else:
        # Each piece returns a sum for every cluster, so it should have several rows for each.
        rows = max(32_768, 4 * max(len(keys) for _, keys in groups), block.size // 64)

    def piece(first: int) -> tuple[Any, ...]:
        at = RowStatistics(solution, block.cut(first, first + rows))
        own = [(codes[first : first + rows], keys) for codes, keys in groups]
        factors = at.weighted * at.roots
        sums = (by_cluster(at.matrix, codes, len(keys), factors) for codes, keys in own)
        return Nesting.of(at, own[:2]), *sums

    with serial_blas():
        nesting, *sums = reduce(add, in_threads(piece, range(0, block.size, rows)))
    found = (ClusterSums.of(*group, own) for group, own in zip(groups, sums, strict=True))
    return nesting, *found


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


def _bartlett(solution: Solution, lags: int, block: Block) -> _Lagged:
    at = RowStatistics(solution, block)
    scores = replace(at.matrix, values=at.matrix.values * (at.weighted * at.roots)[:, None])
    head, tail = (
        _dense(scores, rows) for rows in (slice(lags), slice(max(0, block.size - lags), None))
    )
    kernel = (1 - np.arange(lags + 1) / (lags + 1))[:, None]
    return _Lagged(kernel, bartlett_products(scores, lags)[None], head, tail)


def _dense(matrix: Matrix, rows: slice) -> Floats:
    index = None if matrix.index is None else matrix.index[rows]
    return replace(matrix, values=matrix.values[rows], index=index).array()


def _pilot_sums(solution: Solution, lags: int, block: Block) -> _Lagged:
    at = RowStatistics(solution, block)
    slopes = np.zeros(len(solution.remainder))
    slopes[solution.kept[solution.kept > 0]] = 1.0
    summed = block.matrix(Basis(np.zeros(len(slopes) - 1))).times(slopes) if slopes.any() else 1.0
    series = summed * at.weighted * at.roots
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
    n, spec = solution.moments.n, classical.spec
    lags = spec.lags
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
    lagged = rows.scan(partial(_bartlett, solution, lags), _Lagged.merge, least=16 * lags)
    meat = _whitened(solution, lagged.sums[0]) * (n / solution.df_resid if spec.correct else 1.0)
    return replace(classical, spec=replace(spec, lags=lags), meat=meat)
