"""Learning a design from the training rows: levels, centres and polynomial bases."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from fitline.errors import FitlineError
from fitline.formula.design import MAX_COLUMNS, Design
from fitline.formula.evaluate import Evaluator, Polynomials
from fitline.formula.functions import calls, degree_of, learns
from fitline.formula.syntax import COMPARISONS, Node, written
from fitline.formula.terms import Formula
from fitline.sources.chunk import TRUTHS, Chunk, Days, Labels, is_truth
from fitline.sources.levels import as_known, merged_order, sorted_levels
from fitline.sources.source import Source

Result = TypeVar("Result")

FEW_LEVELS = 100  # a longer list that is sorted says nothing of a declared order


class Pass(Protocol):
    """One pass over the training rows."""

    def __call__(
        self, work: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result], /
    ) -> Result: ...


class _Seen(NamedTuple):
    levels: dict[Node, dict[str, bool]]  # whether each level is used, in the order declared
    listings: dict[Node, dict[tuple[str, ...], bool]]  # the pieces' lists, and which are declared
    sums: dict[Node, Any]


def column_kinds(chunk: Chunk) -> dict[str, type | None]:
    """Labels, Days or bool; None for a column that is empty so far. Numbers have no entry."""
    kinds: dict[str, type | None] = {}
    for name, column in chunk.columns.items():
        if isinstance(column, Labels):
            is_empty = column.codes[0] < 0 and column.codes.max() < 0
            kinds[name] = None if is_empty else bool if is_truth(column) else Labels
        elif isinstance(column, Days):
            kinds[name] = Days
        elif isinstance(column, np.ndarray) and column.dtype == bool:
            kinds[name] = bool
        elif isinstance(column, np.ndarray) and column[0] != column[0] and np.isnan(column).all():
            kinds[name] = None
    return kinds


def known_kinds(source: Source) -> dict[str, type | None]:
    """From the first rows or, if a column is empty there, from the first rows that fill it."""
    kinds = source.peek(column_kinds)
    if None in kinds.values():
        kinds = source.reduce(1 << 40, column_kinds, _first_known)
    return kinds


def _first_known(
    kinds: dict[str, type | None], later: dict[str, type | None]
) -> dict[str, type | None]:
    return {name: kind or later[name] for name, kind in kinds.items() if kind or name in later}


def with_truths_coded(design: Design, kinds: Mapping[str, type | None]) -> Formula:
    """A truth value is a 0/1 number, unless as a factor it would span more, as in 0 + b."""
    formula = design.formula
    truths = [
        f
        for f in formula.factors()
        if (f.kind == "name" and kinds.get(f.value) is bool)
        or (calls(f, "I") and f.parts[0].kind in COMPARISONS)
    ]
    if not truths:
        return formula
    # Any two levels stand for a categorical's own, so that the coding does not depend on the rows.
    levels = dict.fromkeys(design.levels, TRUTHS)
    designs = Design(formula, levels), Design(formula, levels | dict.fromkeys(truths, TRUTHS))
    widths = (np.bincount(d.term_of, minlength=len(formula.terms)) for d in designs)
    differing = np.flatnonzero(next(widths) != next(widths))
    full = {f for number in differing for f in formula.terms[number] if f in truths}
    terms = tuple(
        tuple(Node("call", "C", (f,)) if f in full else f for f in term) for term in formula.terms
    )
    return replace(formula, terms=terms) if full else formula


def learn(formula: Formula, kinds: Mapping[str, type | None], over: Pass) -> Design:
    """Makes no pass if there is nothing to learn, and one more for each polynomial degree."""
    factors = formula.factors()
    categorical = [
        f for f in factors if calls(f, "C") or (f.kind == "name" and kinds.get(f.value) is Labels)
    ]
    everything = Node("sum", parts=(*factors, *formula.responses))
    waiting = list(dict.fromkeys(filter(learns, everything.walk())))
    levels: dict[Node, tuple[str, ...]] = {}
    bases: dict[Node, Polynomials] = {}

    def ready(nodes: list[Node]) -> list[Node]:
        return [n for n in nodes if not any(inner in waiting for inner in n.walk()[1:])]

    while waiting or categorical:
        labelled, measured = ready(categorical), ready(waiting)
        seen = over(partial(_look, labelled, measured, bases), _merge)
        for factor in labelled:
            levels[factor] = _levels(factor, seen)
            categorical.remove(factor)
        for call in measured:
            bases[call] = _next_step(call, bases.get(call), seen.sums[call])
            if len(bases[call].norms) > (0 if call.value == "center" else degree_of(call)):
                waiting.remove(call)
    dates = frozenset(name for name in everything.names() if kinds.get(name) is Days)
    return Design(formula, levels, bases, dates)


def with_more_levels(design: Design, over: Pass) -> Design:
    """The design that its own rows and some more would have learned together."""
    if not design.levels:
        return design
    seen = over(partial(_look, list(design.levels), [], {}), _merge)
    levels = {}
    for factor, known in design.levels.items():
        listed, old = seen.levels[factor], set(known)
        spelled = dict(zip(listed, as_known(listed, old), strict=True))
        added = [name for name, used in listed.items() if used and spelled[name] not in old]
        declared = merged_order(seen.listings[factor]) or []
        if not added:
            names = list(known)
        elif (wanted := {*old, *added}) <= set(declared):
            names = [name for name in declared if name in wanted]
        elif known == with_reference(factor, sorted_levels(list(known))):
            names = sorted_levels([*known, *added])
        else:
            names = [*known, *sorted_levels(added)]
        levels[factor] = with_reference(factor, names)
    return replace(design, levels=levels)


def _look(
    labelled: list[Node], measured: list[Node], bases: dict[Node, Polynomials], chunk: Chunk
) -> _Seen:
    values, seen = Evaluator(chunk, bases), _Seen({}, {}, {})
    for factor in labelled:
        codes, names, ordered = values.labels(factor)
        used = np.zeros(len(names), bool)
        used[codes] = True
        seen.levels[factor] = dict(zip(names, used.tolist(), strict=True))
        seen.listings[factor] = {names: ordered} if ordered or len(names) <= FEW_LEVELS else {}
    for call in measured:
        x = np.broadcast_to(values.numbers(call.parts[0]), chunk.size)
        if call in bases:
            square = bases[call].values(x)[-1] ** 2
            seen.sums[call] = np.array([square.sum(), (square * (x - bases[call].centre)).sum()])
        else:
            seen.sums[call] = np.array([chunk.size, x.sum()])
    return seen


def _merge(seen: _Seen, more: _Seen) -> _Seen:
    levels = {}
    for factor, known in seen.levels.items():
        added = {name: used or known.get(name, False) for name, used in more.levels[factor].items()}
        levels[factor] = known | added
        if len(levels[factor]) > MAX_COLUMNS and sum(levels[factor].values()) > MAX_COLUMNS:
            raise FitlineError("design.too_wide", limit=MAX_COLUMNS, term=written(factor, False))
    sums = {call: total + more.sums[call] for call, total in seen.sums.items()}
    listings = {factor: own | more.listings[factor] for factor, own in seen.listings.items()}
    return _Seen(levels, listings, sums)


def _levels(factor: Node, seen: _Seen) -> tuple[str, ...]:
    used = dict.fromkeys(name for name, is_used in seen.levels[factor].items() if is_used)
    declared = dict.fromkeys(merged_order(seen.listings[factor]) or ())
    others = sorted_levels([name for name in used if name not in declared])
    return with_reference(factor, [*(name for name in declared if name in used), *others])


def with_reference(factor: Node, names: list[str]) -> tuple[str, ...]:
    """The levels, with the one that C(..., ref=) asks for first."""
    reference = factor.parts[1].parts[0].value if len(factor.parts) > 1 else names[0]
    if reference not in names:
        name = written(factor.parts[0], quote=False)
        raise FitlineError("design.no_reference", name=name, level=reference, levels=names[:12])
    return (reference, *(name for name in names if name != reference))


def _next_step(call: Node, basis: Polynomials | None, sums: Any) -> Polynomials:
    """One step of Stieltjes' procedure."""
    square, moment = map(float, sums)
    if basis is None:
        return Polynomials(moment / square, (0.0,), (math.sqrt(square),))
    # What is left of x, or of its next power, must be more than rounding.
    floor = 1e-10 * basis.norms[1] if len(basis.norms) > 1 else 1e-15 * abs(basis.centre)
    if not floor < math.sqrt(square) < math.inf:
        term, name = written(call, quote=False), written(call.parts[0], quote=False)
        raise FitlineError("design.few_values", term=term, name=name, count=degree_of(call) + 1)
    offsets, norms = (*basis.offsets, moment / square), (*basis.norms, math.sqrt(square))
    return Polynomials(basis.centre, offsets, norms)
