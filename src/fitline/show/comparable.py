"""Which coefficients of `by=` can be set against each other."""

from collections import defaultdict

import numpy as np

from fitline.formula.design import Design
from fitline.formula.syntax import Node
from fitline.models.groups import GroupSet
from fitline.models.model import Model


def incomparable_terms(groups: GroupSet) -> set[str]:
    """Those whose meaning differs between groups, which learn their own levels and bases."""
    if not groups.design.levels and not groups.design.bases:
        return set()
    one_by_one = groups.outcomes(np.flatnonzero(~groups.is_quick).tolist())
    designs = [outcome.design for outcome in one_by_one if isinstance(outcome, Model)]
    designs += [groups.design] if groups.is_quick.any() else []
    meanings = defaultdict(set)
    for design in designs:
        of_terms = [_meaning(design, term) for term in design.formula.terms]
        for name, term in zip(design.names, design.term_of.tolist(), strict=True):
            meanings[name].add(of_terms[term])
    return {name for name, own in meanings.items() if len(own) > 1}


def _meaning(design: Design, term: tuple[Node, ...]) -> frozenset[object]:
    """What was learned for a term, and for the interactions at whose zero it is the effect."""
    factors = {f for other in design.formula.terms if set(term) <= set(other) for f in other}
    # A factor that has a column for every level has no reference.
    in_full = {
        f
        for part in design.parts
        if design.formula.terms[part.term] == term
        for f, choices in zip(part.factors, part.choices, strict=True)
        if choices == design.levels.get(f)
    }
    references = {(f, design.levels[f][0]) for f in factors - in_full if f in design.levels}
    # A shift, such as centring, does not change the slope of its own column.
    shifted = {f for f in term if f in design.bases and design.bases[f].is_shift}
    nodes = (node for factor in factors - shifted for node in factor.walk())
    return frozenset(references | {design.bases[node] for node in nodes if node in design.bases})
