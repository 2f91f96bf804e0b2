"""Settling which columns are aliased, where the solver's own order and rounding are not enough.

Only a fit that shows a dependence, or a near one, pays for any of this.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.arrays import EPS, Floats, Ints
from fitline.formula.design import Design
from fitline.formula.functions import degree_of
from fitline.formula.syntax import Node
from fitline.moments.digits import FULL, Digits, chunk_digits, merged_digits
from fitline.moments.rows import Rows
from fitline.solvers.absorption import Span, to_alias
from fitline.solvers.least_squares import Layout
from fitline.solvers.solution import Solution

# With this many digits a column was saved by a program; with fewer, it may be as it was measured.
SAVED_DIGITS = 9
# No column is taken to be rounded by more than this share, so no looser relation is ever exact.
MOST_ROUNDING = 1e-7

Solver = Callable[[Layout], list[Solution]]


def with_rank_settled(
    run: Solver, layout: Layout, rows: Rows, earlier: Mapping[str, Digits] | None = None
) -> list[Solution]:
    """The solutions that `run` gives once the layout allows for saved digits and categoricals.

    `earlier` are the digits of any rows that `run` includes beside `rows`.
    """
    solutions, design, eps = run(layout), rows.design, layout.eps
    first = solutions[0]
    if len(first.kept) == design.width + design.intercept and not is_near(first.closeness):
        return solutions
    digits: dict[str, Digits] = {}
    # With few rows, more of them may turn an exact dependence into a near one.
    is_early = len(first.aliased) and first.df_resid < design.width
    if is_early or _reaches(first, np.full(len(eps), MOST_ROUNDING)):
        digits = merged_digits(earlier or {}, digits_in(rows))
    decimal = decimal_eps(design, digits)
    layout = replace(layout, eps=np.maximum(eps, decimal))
    if decimal.any() and _reaches(first, 4 * layout.eps):
        solutions = run(layout)
    if design.levels and len(solutions[0].aliased):
        own = replace(solutions[0], eps=layout.eps[: design.width + 2])
        aliased = _absorbed_first(design, own)
        if not np.array_equal(aliased, own.aliased):
            solutions = run(replace(layout, aliased=aliased))
    size = design.width + 2
    return [replace(s, eps=eps[:size], digits=digits, decimal_eps=decimal[:size]) for s in solutions]


def is_near(closeness: float) -> bool:
    """Whether a column that float64 tells apart from the others might not be, by its digits."""
    return closeness * MOST_ROUNDING >= 4 * EPS


def _reaches(solution: Solution, shares: Floats) -> bool:
    """Whether changing each column by its share could make a kept one depend on the others."""
    size = len(solution.root)
    return bool(((shares[:size] * solution.norms[:size]) @ np.abs(solution.root) >= 1).any())


def digits_in(rows: Rows) -> dict[str, Digits]:
    """A pass, if the design has any input whose rounding counts."""
    names = _separate_inputs(rows.design)
    return rows.selected.reduce(partial(chunk_digits, names), merged_digits) if names else {}


def _separate_inputs(design: Design) -> list[str]:
    """The numeric inputs that enter the design in one way only, whatever levels they meet.

    Rounding x moves x, x^2 and x:z together, so it cannot explain a near dependence among them.
    """
    ways = {frozenset(term).difference(design.levels) for term in design.formula.terms}
    uses: Counter[str] = Counter()
    for way in ways:
        uses.update({name: degree_of(factor) for factor in way for name in factor.names()})
    return [name for name in design.predictors if uses[name] == 1]


def decimal_eps(design: Design, digits: Mapping[str, Digits]) -> Floats:
    """For each column of [1 X Y], the eps that stands for the digits that its inputs were saved to.

    Whole numbers are exact. So is a short column, unless it is cut at the same decimal as a long one.
    """
    cut = {name: d for name, d in digits.items() if d.decimals and d.significant < FULL}
    saved = {d.decimals for d in cut.values() if d.significant >= SAVED_DIGITS}
    rounding = {
        name: min(d.rounding, MOST_ROUNDING)
        for name, d in cut.items()
        if d.significant >= SAVED_DIGITS or d.decimals in saved
    }
    eps = np.zeros(1 + design.full_width)
    for part in design.parts if rounding else ():
        names = (name for f in part.factors if f not in design.levels for name in f.names())
        # The solver allows four times each eps.
        eps[part.first : part.first + part.width] = sum(rounding.get(n, 0.0) for n in names) / 4
    return eps


def _absorbed_first(design: Design, solution: Solution) -> Ints:
    terms = [frozenset[Node](), *map(frozenset, design.formula.terms)]
    owners = np.append(0, design.term_of + 1)
    cells = [math.prod(len(design.levels[f]) for f in t if f in design.levels) for t in terms]
    is_categorical = np.array([term <= design.levels.keys() for term in terms])

    def spans() -> Iterator[Span]:
        for term, count in zip(terms, cells, strict=True):
            if count > 1:
                yield Span(np.array([other <= term for other in terms])[owners], count)

    return to_alias(solution, spans(), np.array(cells)[owners], is_categorical[owners])
