"""Variance inflation, and the condition number."""

import math
from typing import Any

import numpy as np

from fitline.arrays import Ints
from fitline.formula.design import Design
from fitline.formula.terms import term_label
from fitline.solvers.solution import Solution

LARGEST_FULL_SVD = 300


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
