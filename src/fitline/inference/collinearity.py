"""Variance inflation, near relations among the columns, and the condition number."""

import math
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.formula.design import Design
from fitline.formula.terms import term_label
from fitline.solvers.exact.solution import Solution

LARGEST_FULL_SVD = 300  # columns; past this, a cubic factorisation would outlast the fit
SVD_TOLERANCE = 1e-4  # of the iteration that takes its place, since only the magnitude is read
# A relation is worth stating if it leaves under this share of a column's variance: a VIF of 100.
NEAR_SHARE = 0.01
MOST_RELATION_TERMS = 16  # a longer one is no help to read
TINY_SD = 1e-300  # stands for a constant column's, which is divided by
FLOAT_DIGITS = 17  # with which any float64 is itself


class NearRelation(NamedTuple):
    """In the user's units."""

    place: int
    multipliers: Floats  # of [1 X], with as few digits as serve
    miss: float  # the root mean square of what they leave


def log_gvif(solution: Solution, places: Ints) -> tuple[float, int]:
    """The logarithm of the VIF of some columns together (Fox and Monette's GVIF), and their count.

    GVIF = det(S) det(V), where S is their own centred XᵀX and V their block of the whole (XᵀX)⁻¹.
    """
    places = np.intersect1d(places, solution.kept)
    if not len(places):
        return math.nan, 0
    if len(places) == len(solution.kept) - solution.intercept:
        return 0.0, len(places)
    if 2 * len(places) > len(solution.kept) > LARGEST_FULL_SVD:
        # The others have the same GVIF, and are fewer.
        return log_gvif(solution, np.setdiff1d(solution.kept, [0, *places]))[0], len(places)
    gram = solution.plain.gram
    alone = gram[np.ix_(places, places)]
    if solution.intercept:
        alone = alone - np.outer(gram[0, places], gram[0, places]) / gram[0, 0]
    root = solution.root[places]
    log_det = np.linalg.slogdet(alone)[1] + np.linalg.slogdet(root @ root.T)[1]
    return max(0.0, float(log_det)), len(places)


def vif_columns(design: Design, solution: Solution) -> dict[str, Any]:
    terms = design.formula.terms
    found = [log_gvif(solution, np.flatnonzero(design.term_of == i) + 1) for i in range(len(terms))]
    logs, df = np.array(found).reshape(-1, 2).T
    with np.errstate(over="ignore", invalid="ignore"):
        columns = {"vif": np.exp(logs), "df": df.astype(int), "per_df": np.exp(logs / df)}
    return {"term": list(map(term_label, terms)), **columns}


def families(design: Design) -> list[list[int]]:
    """Terms that share a column, such as x, x^2 and x:g. Their overlap depends on x's origin."""
    terms = design.formula.terms
    inputs = [[name for factor in term for name in factor.names()] for term in terms]
    family_of: dict[str, int] = {}  # a family is known by its latest term
    members: dict[int, list[int]] = {}
    for term, names in enumerate(inputs):
        joined = {family_of[name] for name in names if name in family_of}
        members[term] = sorted([term, *(other for old in joined for other in members.pop(old))])
        family_of.update({name: term for member in members[term] for name in inputs[member]})
    return sorted(members.values())


def near_relation(design: Design, solution: Solution) -> NearRelation | None:
    """The closest short relation that gives a kept column from earlier ones of other inputs."""
    if solution.df_resid <= 1:
        return None
    kept, gram = solution.kept, solution.plain.gram
    centring = gram[0] * (gram[0] / gram[0, 0]) if design.intercept else 0.0
    squares = np.abs(gram.diagonal() - centring)
    # The root is triangular: its columns are the regressions of each column on those before,
    # divided by the norm of what they leave.
    pivots = solution.root[kept, np.arange(len(kept))]
    inflations = pivots**2 * squares[kept]  # 1 / (1 - R²) of those regressions

    def inputs(places: Ints) -> set[str]:
        terms = (design.formula.terms[owner] for owner in design.term_of[places - 1])
        return {name for term in terms for factor in term for name in factor.names()}

    close = np.flatnonzero(inflations * NEAR_SHARE >= 1)
    for at in close[np.argsort(-inflations[close])].tolist():
        # A column takes part if its own variation adds more than the relation leaves.
        involved = np.flatnonzero(solution.root[1:, at] ** 2 * squares[1:-1] > 1) + 1
        others = involved[involved != kept[at]]
        # The overlap of x, x^2 and x:g depends on x's origin, and is no fact about the data.
        if 0 < len(others) <= MOST_RELATION_TERMS and not inputs(others) & inputs(kept[at, None]):
            return _plainest(solution, int(kept[at]), solution.root[:, at] / pivots[at], pivots[at])
    return None


def _plainest(solution: Solution, place: int, residual: Floats, pivot: float) -> NearRelation:
    """The regression of a column, rounded as far as it can be without doubling what it leaves."""
    plain, scale = solution.plain, solution.basis.scale
    units = np.ones(len(residual)) if scale is None else np.append(1.0, scale[:-1])
    units = units / units[place]
    cross = plain.cross if solution.intercept else plain.gram[1:, 1:]
    covariance = cross[:-1, :-1] / plain.weight
    sd = np.sqrt(np.abs(covariance.diagonal())).clip(TINY_SD)
    least_miss = 1 / abs(pivot) / math.sqrt(plain.weight)
    exact = -residual * units
    exact[place] = 0.0
    # Moving the slopes by d adds dᵀ Cov d to the mean square. Each may add room² by itself, and the
    # room shrinks until together they add at most 2 miss², and the constant at most one more.
    rounded, room = exact.copy(), least_miss
    while True:
        for at in (np.flatnonzero(exact[1:]) + 1).tolist():
            rounded[at] = _shortest(exact[at], room / sd[at - 1] * units[at])
        change = ((rounded - exact) / units)[1:]
        added = max(0.0, float(change @ covariance @ change))
        if not added > 2 * least_miss**2:
            break
        room /= 4
    constant = exact[0] - change @ plain.mean[:-1] * units[0]
    if solution.intercept:
        rounded[0] = _shortest(constant, least_miss * units[0])
        added += ((rounded[0] - constant) / units[0]) ** 2
    return NearRelation(place, rounded, math.sqrt(least_miss**2 + added) * units[0])


def _shortest(value: float, room: float) -> float:
    """The number with the fewest digits within `room` of `value`."""
    nearby = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, FLOAT_DIGITS)))
    return next((near for near in nearby if abs(near - value) <= room), value)


def condition_number(solution: Solution) -> float:
    """Of the design as it was given. It reflects units and origins, so no finding rests on it."""
    if not len(solution.kept):
        return math.nan
    kept, scale = solution.kept, solution.basis.scale
    units = np.ones(len(kept)) if scale is None else np.append(1.0, scale)[kept]
    raw = solution.plain.about(np.zeros_like(solution.plain.shift)).gram[np.ix_(kept, kept)]
    with np.errstate(all="ignore"):
        gram, root = raw / units / units[:, None], solution.root[kept] * units[:, None]
        if not (np.isfinite(gram).all() and np.isfinite((root * root).sum())):
            return math.inf
    # κ(X) = ‖X‖ ‖X⁺‖, with ‖X‖² = ‖XᵀX‖ and ‖X⁺‖ = ‖root‖. A least eigenvalue would be less exact.
    if len(kept) <= LARGEST_FULL_SVD:
        return math.sqrt(np.linalg.eigvalsh(gram)[-1]) * float(np.linalg.norm(root, 2))
    from scipy.sparse.linalg import svds

    start = np.cos(np.arange(len(kept)))  # fixed, so that the result repeats
    largest = [
        svds(m, 1, tol=SVD_TOLERANCE, v0=start, return_singular_vectors=False)[0]
        for m in (gram, root)
    ]
    return math.sqrt(largest[0]) * float(largest[1])
