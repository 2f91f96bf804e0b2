"""The subset of terms with the least RSS at each size, exactly, by branch and bound.

A node has taken or refused each of the first few terms. It holds the triangular factor of the
undecided columns and y, with the taken ones projected out. The factor's corner is the RSS with
every undecided term taken, which nothing below the node can beat. Terms are decided in one order,
most useful first, so nodes of one depth have one shape and NumPy works on thousands at a time.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fitline.arrays import Bools, Floats, Ints
from fitline.solvers.samples import Sample, triangle
from fitline.solvers.search.stepwise import rough_subsets
from fitline.solvers.search.submodel import Submodel, Subset, Terms, least_pivots, least_rss

MOST_TERMS = 40
# In entries of the factors rotated. The limit is some ten seconds of work.
MOST_WORK = 3e9
_BATCH_ENTRIES = 400_000  # of the factors that are worked on together, which stay in the cache
# A model must gain this share of the RSS to count as better, so that rounding decides no tie.
_LEAST_GAIN = 1e-12
# The sharper bound inverts the factor. Pivots must be this many times their rounding, which leaves
# it three digits, and the bound is lowered by as much so that it stays a bound.
_CLEAR_PIVOT, _BOUND_DISCOUNT = 1e3, 0.999


class SearchTooLong(Exception):
    """The bounds are too weak on this data for the search to end soon."""


@dataclass(frozen=True)
class _Nodes:
    depth: int
    factor: Floats  # (columns + 1, columns + 1, nodes)
    taken: Ints  # a bit for each term
    size: Ints

    def where(self, kept: Bools | slice) -> "_Nodes":
        factor = (
            self.factor[..., kept] if isinstance(kept, slice) else self.factor.compress(kept, 2)
        )
        return _Nodes(self.depth, factor, self.taken[kept], self.size[kept])


def best_subsets(
    sample: Sample,
    terms: Terms,
    max_size: int,
    penalty_per_parameter: float | None = None,
    patience: float = 0.0,
) -> tuple[list[Subset], bool]:
    """The best model of each size up to `max_size` slopes that beats every smaller one.

    Given an information criterion's `penalty_per_parameter`, sizes that cannot win it are
    given up after `patience` work. The flag says whether every size was searched to the end.
    """
    search = _Search(sample, terms, max_size)
    search.run(penalty_per_parameter, patience)
    found: list[Subset] = []
    for size in np.flatnonzero(np.isfinite(search.rss)).tolist():
        if not found or search.rss[size] < found[-1].rss:
            inside = tuple(t for t in range(len(terms)) if search.taken[size] & (1 << t))
            found.append(Subset(inside, size, float(search.rss[size])))
    return found, search.penalty_per_parameter is None


class _Search:
    def __init__(self, sample: Sample, terms: Terms, max_size: int) -> None:
        self.sample, self.terms, self.floor = sample, terms, least_rss(sample)
        self.max_size = min(max_size, sample.width)
        self.rss = np.full(self.max_size + 2, np.inf)
        self.taken = [0] * (self.max_size + 2)
        for subset in rough_subsets(sample, terms, self.max_size):
            if subset.rss < self.rss[subset.size]:
                self.rss[subset.size] = subset.rss
                self.taken[subset.size] = sum(1 << term for term in subset.terms)
        self.order = _by_usefulness(sample, terms)
        self.columns = [column for term in self.order for column in terms.columns(term)]
        self.tolerance = least_pivots(sample)
        rows, responses = sample.root()
        top = triangle(np.hstack([rows[:, self.columns], responses[:, :1]]))
        self.root = np.pad(top, ((0, top.shape[1] - len(top)), (0, 0)))
        self.costs: dict[int, Floats | None] = {}
        self.penalty_per_parameter: float | None = None

    def run(self, penalty_per_parameter: float | None, patience: float) -> None:
        stack = [_Nodes(0, self.root[..., None], np.zeros(1, np.int64), np.zeros(1, np.intp))]
        work = 0.0
        while stack:
            nodes = stack.pop()
            if nodes.factor.size > _BATCH_ENTRIES and len(nodes.size) > 1:
                half = len(nodes.size) // 2
                stack += [nodes.where(slice(half, None)), nodes.where(slice(half))]
            elif len(nodes.size) and nodes.depth < len(self.order):
                work += nodes.factor.size * len(self.terms.columns(self.order[nodes.depth]))
                self.penalty_per_parameter = penalty_per_parameter if work > patience else None
                if work > MOST_WORK:
                    raise SearchTooLong
                stack.append(self._branch(nodes))

    def _branch(self, nodes: _Nodes) -> _Nodes:
        term = self.order[nodes.depth]
        parents = sum(1 << parent for parent in self.terms.parents.get(term, ()))
        eligible = nodes.where((nodes.taken & parents) == parents) if parents else nodes
        taking, size, refusing = eligible.factor, eligible.size, nodes.factor
        for column in self.terms.columns(term):
            aliased = np.abs(taking[0, 0]) <= self.tolerance[column]
            rest = taking[1:, 1:]
            if aliased.any():
                rest = np.where(aliased, _without_first(taking), rest)
            taking, refusing = rest, _without_first(refusing)
            size = np.where(aliased, size, size + 1)
        took = _Nodes(nodes.depth + 1, taking, eligible.taken | (1 << term), size)
        self._record(took)
        refused = _Nodes(took.depth, refusing, nodes.taken, nodes.size)
        both = [self._pruned(took), self._pruned(refused)]
        return _Nodes(
            took.depth,
            np.concatenate([part.factor for part in both], axis=2),
            np.concatenate([part.taken for part in both]),
            np.concatenate([part.size for part in both]),
        )

    def _record(self, nodes: _Nodes) -> None:
        response = nodes.factor[:, -1]
        rss = np.maximum(np.einsum("in,in->n", response, response), self.floor)
        to_beat = self._to_beat()[nodes.size.clip(max=self.max_size)]
        better = (nodes.size <= self.max_size) & (rss < to_beat)
        for node in np.flatnonzero(better).tolist():
            size = nodes.size[node]
            if rss[node] < self.rss[size]:
                self.rss[size], self.taken[size] = rss[node], int(nodes.taken[node])

    def _pruned(self, nodes: _Nodes) -> _Nodes:
        """The nodes that might still hold the best model of some size."""
        to_beat, m = self._to_beat(), len(nodes.factor) - 1
        to_beat[-1] = 0.0
        bound = np.maximum(nodes.factor[-1, -1] ** 2, self.floor)
        kept = bound < to_beat[nodes.size.clip(max=self.max_size) + 1]
        nodes, unit_costs = nodes.where(kept), self._unit_costs(m)
        if unit_costs is None or not len(nodes.size):
            return nodes
        # Each column left out adds at least its unit cost times its squared slope to that bound.
        slopes = nodes.factor[:m, m].copy()
        for i in range(m - 1, -1, -1):
            slopes[i] /= nodes.factor[i, i]
            slopes[:i] -= nodes.factor[:i, i] * slopes[i]
        costs = np.sort(slopes.T**2 * unit_costs, axis=1)
        bounds = bound[kept, None] + np.cumsum(costs, axis=1) - costs
        sizes = (nodes.size[:, None] + np.arange(m, 0, -1)).clip(max=self.max_size + 1)
        return nodes.where((bounds < to_beat[sizes]).any(axis=1))

    def _unit_costs(self, m: int) -> Floats | None:
        """A diagonal below the cross-products of the last m columns at any node, if one helps.

        They are least when every earlier column has been projected out, as RᵀR. With D the row
        norms of R⁻¹, RᵀR ≥ D⁻² / ‖D⁻¹R⁻¹‖².
        """
        if m not in self.costs:
            corner, self.costs[m] = self.root[-m - 1 : -1, -m - 1 : -1], None
            pivots = np.abs(corner.diagonal())
            if m and (pivots > _CLEAR_PIVOT * self.tolerance[self.columns[-m:]]).all():
                inverse = lapack.dtrtri(corner)[0]
                lengths = np.linalg.norm(inverse, axis=1)
                spectral_norm = np.linalg.norm(inverse / lengths[:, None], 2)
                self.costs[m] = _BOUND_DISCOUNT / (spectral_norm * lengths) ** 2
        return self.costs[m]

    def _to_beat(self) -> Floats:
        """A model matters only if it is better, beyond rounding, than all of its size or less."""
        rss = self.rss
        if self.penalty_per_parameter is not None:
            # The criterion is least where RSS × exp(penalty × size / n) is.
            growth = np.exp(self.penalty_per_parameter / self.sample.n * np.arange(len(rss)))
            rss = (rss * growth).min() / growth
        return np.minimum.accumulate(rss) * (1 - _LEAST_GAIN)


def _without_first(factor: Floats) -> Floats:
    """The factors with their first column deleted, made triangular again by Givens rotations."""
    k = len(factor) - 1
    out, carried = np.zeros((k, k, factor.shape[2])), factor[0, 1:]
    for i in range(k):
        below = factor[i + 1, i + 1 :]
        length = np.sqrt(carried[0] ** 2 + below[0] ** 2)
        # Where both entries are zero, adding 1 makes the rotation the identity.
        empty = (length == 0).astype(np.float64)
        cosine, sine = (carried[0] + empty) / (length + empty), below[0] / (length + empty)
        out[i, i:] = cosine * carried + sine * below
        carried = cosine * below[1:] - sine * carried[1:]
    return out


def _by_usefulness(sample: Sample, terms: Terms) -> list[int]:
    """The reverse of the order in which backward elimination drops them, so parents come first."""
    model, order = Submodel(sample, terms, np.ones(len(terms), np.bool_)), list[int]()
    while model.inside.any():
        rss, _ = model.removals()
        order.append(len(rss) - 1 - int(rss[::-1].argmin()))
        model.drop(order[-1])
    return order[::-1]
