"""Adding rows to a least squares fit without its old rows: their moments stand in for them."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from fitline import accurate
from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.fits.least_squares import LeastSquares
from fitline.fits.solving import check_width, layout_of
from fitline.formula.design import Design, Key
from fitline.formula.evaluate import Evaluator
from fitline.formula.learn import with_reference
from fitline.formula.syntax import Node
from fitline.moments.basis import Basis
from fitline.moments.first_pass import dense_columns, first_pass, take_moments
from fitline.moments.record import Moments
from fitline.moments.rows import Rows, Selected
from fitline.solvers.least_squares import least_squares
from fitline.solvers.solution import Solution, column_sizes
from fitline.sources.chunk import Chunk
from fitline.sources.levels import sorted_levels


def with_more_rows(
    fit: LeastSquares, selected: Selected, responses: tuple[Node, ...]
) -> tuple[Design, Rows, Solution]:
    """The design and the solution of all the rows, and the new rows in that design.

    `responses` is the response as the new rows name it.
    """
    old = design = fit.design
    if old.levels:
        seen = selected.reduce(partial(_seen_levels, list(old.levels)), operator.or_)
        design = replace(
            old, levels={f: _all_levels(f, known, seen) for f, known in old.levels.items()}
        )
    check_width(design)
    own = replace(design, formula=replace(design.formula, responses=responses))
    return design, *_solve(fit.solution, _old_to_new(old, design), Rows(selected, own))


def _seen_levels(factors: list[Node], chunk: Chunk) -> set[tuple[Node, str]]:
    labels = ((factor, Evaluator(chunk, {}).labels(factor)) for factor in factors)
    return {
        (factor, levels[code]) for factor, (codes, levels, _) in labels for code in np.unique(codes)
    }


def _all_levels(
    factor: Node, known: tuple[str, ...], seen: set[tuple[Node, str]]
) -> tuple[str, ...]:
    added = sorted_levels([level for f, level in seen if f == factor and level not in set(known)])
    was_sorted = known == with_reference(factor, sorted_levels(list(known)))
    return (
        with_reference(factor, sorted_levels([*known, *added])) if was_sorted else (*known, *added)
    )


def _old_to_new(old: Design, new: Design) -> Floats:
    """On the old rows, each column of the new [1 X y] as a combination of the old columns."""
    if new.levels == old.levels:
        return np.eye(old.width + 2)
    places = {frozenset(key): place for place, key in enumerate([(), *old.keys])}
    known = {factor: set(levels) for factor, levels in old.levels.items()}

    def express(key: Key) -> Floats:
        column = np.zeros(old.width + 2)
        if frozenset(key) in places:
            column[places[frozenset(key)]] = 1.0
            return column
        if any(level not in known[factor] for factor, level in key if factor in known):
            return column
        for at, (factor, level) in enumerate(key):
            if factor in known and level == old.levels[factor][0]:
                # The old reference level is whatever none of the other levels is.
                rest = key[:at] + key[at + 1 :]
                return express(rest) - sum(
                    express((*rest, (factor, other))) for other in old.levels[factor][1:]
                )
        raise FitlineError("update.coding")

    return np.column_stack([express(()), *map(express, new.keys), np.eye(old.width + 2)[-1]])


def _solve(old: Solution, mapping: Floats, rows: Rows) -> tuple[Rows, Solution]:
    first = first_pass(rows)
    rows = first.rows
    if first.basis.scale is not None or old.basis.scale is not None:
        raise FitlineError("update.extreme")
    before = (np.append(1.0, old.plain.mean) @ mapping)[1:]
    shift = before + (first.plain.mean - before) * (
        first.plain.weight / (first.plain.weight + old.plain.weight)
    )
    basis = Basis(shift * dense_columns(rows) * rows.design.intercept)
    carried = _carrier(old, mapping)

    def take(basis: Basis) -> Moments:
        return carried(basis).merge(take_moments(rows, basis))

    plain = carried(basis).merge(first.plain.about(basis.shift))
    layout = layout_of(rows, plain.n)
    layout = replace(
        layout,
        eps=np.maximum(layout.eps, (old.eps[:, None] * (mapping != 0)).max(axis=0)),
        small=False,
    )
    return rows, least_squares(take, basis, plain, plain, layout)[0]


def _carrier(old: Solution, mapping: Floats) -> Callable[[Basis], Moments]:
    """The old rows' moments in any basis: Z_new = Z_old M, with M found beyond float64."""
    size = len(mapping)
    old_high, old_low = old.basis.columns(np.arange(size))
    balance = np.ldexp(1.0, np.frexp(column_sizes(old.plain.gram))[1])
    inner = np.ldexp(1.0, np.frexp(balance @ np.abs(old_high))[1])
    outer = np.ldexp(1.0, np.frexp(np.maximum(balance @ np.abs(mapping), 1e-100))[1])
    constants = accurate.product(
        np.append(1.0, old.basis.shift)[None] / balance, mapping * balance[:, None]
    )

    def carried(basis: Basis) -> Moments:
        step, step_low = mapping.copy(), np.zeros(mapping.shape)
        step[0], lost = accurate.two_sum(constants[0][0], -np.append(0.0, basis.shift))
        step_low[0] = constants[1][0] + lost
        high, low = basis.columns(np.arange(mapping.shape[1]))
        wanted, wanted_low = accurate.product(
            step / outer, high * outer[:, None], step_low / outer, low * outer[:, None]
        )
        change = solve_triangular(old_high, wanted, unit_diagonal=True)
        for _ in range(4 if old.basis.depth else 1):
            reached, reached_low = accurate.product(
                old_high / inner, change * inner[:, None], old_low / inner
            )
            change += solve_triangular(
                old_high, (wanted - reached) + (wanted_low - reached_low), unit_diagonal=True
            )
        gram = change.T @ old.moments.gram @ change
        return Moments(old.moments.n, basis.shift, (gram + gram.T) / 2)

    return carried
