"""Which of some dependent columns to alias, where a categorical absorbs one of them.

In `black + C(person)` the plain order would alias the last person, and `black` would get an
estimate that depends on who that is. So categoricals keep their columns, and what they explain
gives way. All of it is read from the relations of a solution in the plain order.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.solvers.exact.rank import ALIASING_MARGIN
from fitline.solvers.exact.solution import Solution, column_sizes

# In a relation whose largest term is 1, a term below this is what elimination left by rounding.
NEGLIGIBLE = 1e-9
# A column is in a span if no more than this share of its squared length lies outside.
OUTSIDE = 1e-10


class Span(NamedTuple):
    """A term that has categoricals, with the terms that it contains. Masks run over [1 X]."""

    inside: Bools
    cells: int  # the combinations of its levels


def to_alias(solution: Solution, spans: Iterator[Span], cells: Ints, indicators: Bools) -> Ints:
    """The aliased places if indicators come first, and a column that a finer term explains last.

    `cells` is that of each column's own term, and `indicators` marks the columns of categoricals
    alone, with the constant.
    """
    relations = _unit_relations(solution)
    absorbed = np.zeros(len(cells), bool)
    for span in spans:
        explained = _explained(relations, solution.aliased, span.inside) & (cells < span.cells)
        if explained.any():
            # A copy of x is no more absorbed by `x * g` than it is by x.
            numeric = span.inside & (cells == 1)
            absorbed |= explained & ~_explained(relations, solution.aliased, numeric)
    # Indicators, then other columns, then absorbed ones; within a tier, the formula's order.
    tier = np.select([absorbed, indicators], [2, 0], default=1)
    order = tier * len(cells) + np.arange(len(cells))
    return np.sort(_exchanged(relations, solution.aliased, order))


def _unit_relations(solution: Solution) -> Floats:
    """For each aliased column, the combination of [1 X] that is zero, with columns of unit norm.

    A term whose removal would change the combination by no more than rounding is left out.
    """
    null = solution.basis.mix(solution.null_vectors)[:-1]
    norms, kept = solution.norms[:-1], solution.kept
    rounding = ALIASING_MARGIN * (solution.rounding[:-1] * norms) @ np.abs(null)
    coef_noise = np.linalg.norm(solution.root[kept], axis=1)[:, None] * rounding
    null[kept] = np.where(np.abs(null[kept]) > coef_noise, null[kept], 0.0)
    null *= column_sizes(solution.plain.gram)[:-1, None]
    null[0] = 0.0  # the constant is in every span, and never gives way
    return _normalised(null)


def _normalised(relations: Floats) -> Floats:
    scaled: Floats = relations / np.abs(relations).max(axis=0)
    scaled[np.abs(scaled) < NEGLIGIBLE] = 0.0
    return scaled


def _explained(relations: Floats, aliased: Ints, inside: Bools) -> Bools:
    """The columns outside a span that its own columns explain."""
    explained = np.zeros(len(inside), bool)
    outer = np.where(inside[:, None], 0.0, relations)
    # A column is explained if some combination of the relations has no other term outside.
    if not outer[:, inside[aliased]].any():
        explained[aliased] = np.count_nonzero(outer, axis=0) == 1  # there is no need to combine any
        return explained
    rows, columns = np.flatnonzero(outer.any(axis=1)), outer.any(axis=0)
    axes, sizes, _ = np.linalg.svd(_normalised(outer[rows][:, columns]), full_matrices=False)
    axes = axes[:, sizes > NEGLIGIBLE * sizes[0]]
    explained[rows] = np.vecdot(axes, axes) > 1 - OUTSIDE
    return explained


def _exchanged(relations: Floats, aliased: Ints, order: Ints) -> Ints:
    """Make each relation alias the one of its columns that comes last in `order`."""
    aliased = aliased.copy()
    waiting = np.ones(len(aliased), bool)
    for number in np.argsort(order[aliased]).tolist():
        waiting[number] = False
        relation = relations[:, number]
        last = int(np.argmax(np.where(relation != 0, order, -1)))
        if order[last] > order[aliased[number]]:
            aliased[number] = last
            others = np.flatnonzero(waiting & (relations[last] != 0))
            steps = np.outer(relation / relation[last], relations[last, others])
            before = relations[:, others]
            after = before - steps
            after[np.abs(after) <= NEGLIGIBLE * np.abs(before)] = 0.0
            relations[:, others] = after
    return aliased
