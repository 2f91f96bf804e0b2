"""Variance inflation, near relations among the columns, and the condition number."""

import math
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.formula.design import Design
from fitline.formula.terms import term_label
from fitline.solvers.exact.solution import Solution

LARGEST_FULL_SVD = 300
# A relation is worth stating if it leaves under this share of a column's variance: a VIF of 100.
NEAR_SHARE = 0.01
MOST_RELATION_TERMS = 16


class NearRelation(NamedTuple):
    """In the user's units."""

    place: int
    multipliers: Floats  # of [1 X], with as few digits as serve
    miss: float  # the root mean square of what they leave


def inflation(solution: Solution, places: Ints) -> tuple[float, int]:
    """The logarithm of the VIF of some columns together (Fox and Monette's GVIF), and their count.

    It is the volume of their confidence region over what it would be if they stood alone.
    """
    places = np.intersect1d(places, solution.kept)
    if not len(places):
        return math.nan, 0
    if len(places) == len(solution.kept) - solution.intercept:
        return 0.0, len(places)
    if 2 * len(places) > len(solution.kept) > LARGEST_FULL_SVD:
        # The others have the same GVIF, and are fewer.
        return inflation(solution, np.setdiff1d(solution.kept, [0, *places]))[0], len(places)
    gram = solution.plain.gram
    alone = gram[np.ix_(places, places)]
    if solution.intercept:
        alone = alone - np.outer(gram[0, places], gram[0, places]) / gram[0, 0]
    root = solution.root[places]
    return max(0.0, float(np.linalg.slogdet(alone)[1] + np.linalg.slogdet(root @ root.T)[1])), len(
        places
    )


def vif_columns(design: Design, solution: Solution) -> dict[str, Any]:
    terms = design.formula.terms
    found = [
        inflation(solution, np.flatnonzero(design.term_of == i) + 1) for i in range(len(terms))
    ]
    logs, df = np.array(found).reshape(-1, 2).T
    with np.errstate(over="ignore", invalid="ignore"):
        columns = {"vif": np.exp(logs), "df": df.astype(int), "per_df": np.exp(logs / df)}
    return {"term": list(map(term_label, terms)), **columns}


def families(design: Design) -> list[list[int]]:
    """Terms that share a column, such as x, x^2 and x:g. Their overlap depends on x's origin."""
    leader: dict[str, int] = {}
    members: dict[int, list[int]] = {}
    for number, term in enumerate(design.formula.terms):
        names = [name for factor in term for name in factor.names()]
        joined = {leader[name] for name in names if name in leader}
        members[number] = sorted([number, *(m for other in joined for m in members.pop(other))])
        terms = design.formula.terms
        leader.update({n: number for m in members[number] for f in terms[m] for n in f.names()})
    return sorted(members.values())


def near_relation(design: Design, solution: Solution) -> NearRelation | None:
    """The closest short relation that gives a kept column from earlier ones of other inputs."""
    kept, gram = solution.kept, solution.plain.gram
    squares = np.abs(gram.diagonal() - (gram[0] ** 2 / gram[0, 0] if design.intercept else 0.0))
    # The root is triangular: its columns are the regressions of each column on those before,
    # divided by the norm of what they leave.
    pivots = solution.root[kept, np.arange(len(kept))]
    inflations = pivots**2 * squares[kept]

    def inputs(places: Ints) -> set[str]:
        terms = (design.formula.terms[owner] for owner in design.term_of[places - 1])
        return {name for term in terms for factor in term for name in factor.names()}

    close = np.flatnonzero(inflations * NEAR_SHARE >= 1)
    for at in close[np.argsort(-inflations[close])].tolist() if solution.df_resid > 1 else ():
        weighty = np.flatnonzero(solution.root[1:, at] ** 2 * squares[1:-1] > 1) + 1
        others = weighty[weighty != kept[at]]
        # The overlap of x, x^2 and x:g depends on x's origin, and is no fact about the data.
        if 0 < len(others) <= MOST_RELATION_TERMS and not inputs(others) & inputs(kept[at, None]):
            return _plainest(solution, int(kept[at]), solution.root[:, at] / pivots[at], pivots[at])
    return None


def _plainest(solution: Solution, place: int, residual: Floats, pivot: float) -> NearRelation:
    """The regression of a column, rounded as far as it can be without doubling what it leaves."""
    plain, scale = solution.plain, solution.basis.scale
    units = np.ones(len(residual)) if scale is None else np.append(1.0, scale[:-1])
    units = units / units[place]
    cross = (plain.cross if solution.intercept else plain.gram[1:, 1:])[:-1, :-1] / plain.weight
    spreads = np.sqrt(np.abs(cross.diagonal())).clip(1e-300)
    least = 1 / abs(pivot) / math.sqrt(plain.weight)
    best = -residual * units
    best[place] = 0.0
    plainer, room = best.copy(), least
    while True:
        for at in (np.flatnonzero(best[1:]) + 1).tolist():
            plainer[at] = _shortest(best[at], room / spreads[at - 1] * units[at])
        change = ((plainer - best) / units)[1:]
        added = max(0.0, float(change @ cross @ change))
        if not added > 2 * least**2:
            break
        room /= 4
    constant = best[0] - change @ plain.mean[:-1] * units[0]
    if solution.intercept:
        plainer[0] = _shortest(constant, least * units[0])
        added += ((plainer[0] - constant) / units[0]) ** 2
    return NearRelation(place, plainer, math.sqrt(least**2 + added) * units[0])


def _shortest(value: float, room: float) -> float:
    """The number with the fewest digits within `room` of `value`."""
    nearby = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 17)))
    return next((near for near in nearby if abs(near - value) <= room), value)


def condition_number(solution: Solution) -> float:
    """Of the design as it was given. It reflects units and origins, so no finding rests on it."""
    if not len(solution.kept):
        return math.nan
    kept, scale = solution.kept, solution.basis.scale
    units = np.ones(len(kept)) if scale is None else np.append(1.0, scale)[kept]
    raw = solution.plain.about(0 * solution.plain.shift).gram[np.ix_(kept, kept)]
    with np.errstate(all="ignore"):
        gram, root = raw / units / units[:, None], solution.root[kept] * units[:, None]
        if not (np.isfinite(gram).all() and np.isfinite((root * root).sum())):
            return math.inf
    if len(kept) <= LARGEST_FULL_SVD:
        return math.sqrt(np.linalg.eigvalsh(gram)[-1]) * float(np.linalg.norm(root, 2))
    from scipy.sparse.linalg import svds

    start = np.cos(np.arange(len(kept)))
    largest = [
        svds(m, 1, tol=1e-4, v0=start, return_singular_vectors=False)[0] for m in (gram, root)
    ]
    return math.sqrt(largest[0]) * float(largest[1])
