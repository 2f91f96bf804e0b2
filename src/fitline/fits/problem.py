"""From the arguments of a fitting call to rows that a solver can pass over."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.fits.account import Account, Call
from fitline.fits.options import (
    READING,
    check_options,
    checked_language,
    held_out_count,
    read_options,
)
from fitline.formula.design import Design
from fitline.formula.functions import calls
from fitline.formula.learn import known_kinds, learn, with_truths_coded
from fitline.formula.syntax import Node
from fitline.formula.terms import Formula, mentioned, read_formula, resolve
from fitline.messages import Message
from fitline.moments.rows import CHUNK_CELLS, UNCOPIED_CELLS, Rows, Selected, chunk_rows
from fitline.sources.chunk import Column, Days, Labels, as_labels
from fitline.sources.data import Array, Data
from fitline.sources.opening import open_data, open_source
from fitline.sources.selection import HoldOut, Selection
from fitline.sources.source import Source
from fitline.tables.options import ReadOptions

_ID_NAME = re.compile(
    r"(?i:^(id|index|idx|no\.?|nr|#|key|obs|row(.?(id|names?|number))?"
    r"|unnamed: 0|__index_level_0__)$"
    r"|[ _.-](id|no\.?)$|^id[ _.-])|[a-z]I[dD]$|[序编編学學工行单單]号$|[序编編学學]號$"
)


@dataclass(frozen=True)
class Problem:
    rows: Rows
    call: Call
    labels: Mapping[str, tuple[str, ...]]  # the columns behind `cluster`, `by` and the like
    notes: Sequence[Message] = ()
    inputs: tuple[str, ...] = ()
    ones: tuple[str, int] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def account(self, rows: Rows) -> Account:
        """Ask after a pass over `rows`, when all that was left out is known."""
        data, selected = rows.source.data, rows.selected
        notes = (*data.notes(), *self.notes)
        weights = selected.selection.weights
        return Account(
            self.call, selected.tally, weights, notes, self.inputs, self.ones, data.paths
        )

    def learned(
        self, formula: Formula, source: Source | None = None, **selecting: Any
    ) -> "Problem":
        """The same call with another formula, or on other rows, and what it learns from them."""
        selection = self.rows.selected.selection
        needed = tuple(
            dict.fromkeys(
                [*_used(formula), *filter(None, [selection.weights]), *_flat(self.labels)]
            )
        )
        selection = replace(selection, needed=needed, hold_out=None, screened=True, **selecting)
        return replace(
            self, rows=_rows(source or self.rows.source, selection, formula, self.options)
        )


@contextmanager
def prepared(
    function: str,
    first: Any,
    second: Any,
    options: Mapping[str, Any],
    own: Mapping[str, Any] | None = None,
    labels: Mapping[str, Any] | None = None,
) -> Iterator[Problem]:
    """The problem for `(formula, data)` or `(X, y)`. Fit it inside the block.

    `options` are the shared ones. `own` are the function's own, noted only so that the call can be
    repeated. `labels` are options, such as `cluster`, that give columns of categories.
    """
    check_options(function, options)
    labels = {role: value for role, value in (labels or {}).items() if value is not None}
    reading = read_options(options)
    if second is None:
        raise FitlineError("options.no_data", function=function)
    if (
        isinstance(second, str)
        and " ~ " in second
        and not (isinstance(first, str) and "~" in first)
    ):
        raise FitlineError("options.formula_first", function=function)
    typed = first if isinstance(first, str) else None
    data = open_data(first if typed is None else second, reading, mentioned(typed) if typed else ())
    if reading is not _DEFAULT and not data.paths:
        reading.refuse(set(READING) - {"dates", "decimal", "missing"}, Message("data.in_memory"))

    beside: dict[str, Column] = {}
    weights = _columns("weights", options.get("weights"), data, beside)
    if len(weights) > 1:
        raise FitlineError("data.not_a_column", name="weights", shape=f"(n, {len(weights)})")
    named = {role: _columns(role, value, data, beside) for role, value in labels.items()}
    others = (*weights, *_flat(named))
    notes: list[Message] = []
    inputs: tuple[str, ...] = ()
    ones = None
    if typed is None:
        formula, inputs, ones = _array_formula(data, second, beside, others, options, reading)
    else:
        formula = read_formula(
            typed, data.names, lambda n: _dot(data, n, others, options, notes), data.hint()
        )
        if options.get("intercept") is not None and options["intercept"] != formula.intercept:
            if options["intercept"] or not formula.terms:
                raise FitlineError("options.intercept_conflict")
            formula = replace(formula, intercept=False)

    used = _used(formula)
    needed = tuple(dict.fromkeys([*used, *others])) if others else used
    text = set(_flat(named)).difference(used, weights) | (_only_labels(formula) if typed else set())
    source = open_source(
        data, [n for n in needed if n not in beside], text, options.get("head"), beside
    )
    try:
        selection = Selection(
            needed, weights[0] if weights else None, bool(named) or not source.is_at_hand
        )
        given = {k: v for k, v in {**options, **labels, **(own or {})}.items() if _can_be_typed(v)}
        file = os.path.basename(second) if typed and isinstance(second, str | os.PathLike) else None
        call = Call(function, typed, file, given, checked_language(given.pop("lang", None)))
        yield Problem(
            _rows(source, selection, formula, options, typed is not None),
            call,
            named,
            notes,
            inputs,
            ones,
            options,
        )
    finally:
        source.release()


_DEFAULT = read_options({})


def _rows(
    source: Source,
    selection: Selection,
    formula: Formula,
    options: Mapping[str, Any],
    is_typed: bool = False,
) -> Rows:
    kinds = known_kinds(source)
    design = None if Labels in kinds.values() or Days in kinds.values() else _plain_design(formula)
    if design is not None and is_typed and not formula.intercept and bool in kinds.values():
        design = None
    test = options.get("test")
    if design is not None and not selection.screened and test is None:
        cells = UNCOPIED_CELLS * (8 if source.data.on_device else 1)
        return Rows(Selected(source, selection, cells // len(selection.needed)), design)
    width = len(selection.needed) + len(formula.terms) * (design is None)
    selected = Selected(source, replace(selection, screened=True), chunk_rows(width))
    if test is not None:
        census = selected.census()
        seed = (options.get("seed") or 0) if options.get("shuffle") is not False else None
        selected = selected.choosing(
            hold_out=HoldOut(census, held_out_count(test, census.count), seed)
        )
    if design is None:
        design = learn(formula, kinds, selected.reduce)
        if is_typed and (coded := with_truths_coded(design, kinds)) is not formula:
            design = learn(coded, kinds, selected.reduce)
    if design.sparse and test is None:
        # Each chunk returns the square of all the levels' cross-products, so there should be few.
        longer = max(selected.chunk_rows, min(design.width**2 // 8, 4 * CHUNK_CELLS // width))
        selected = replace(selected, chunk_rows=longer)
    return Rows(selected, design)


def array_rows(x: Any, y: Any, weights: Any, intercept: bool, names: Sequence[str] = ()) -> Rows:
    """The rows of arrays that are already checked, taken as they are. y has a column for each
    response."""
    data, beside = Array(x, names=names), dict[str, Column]()
    for number, column in enumerate(y.T, 1):
        beside[_free_name(f"y{number}" if y.shape[1] > 1 else "y", data, beside)] = column
    formula = _sum_of(tuple(beside), data.names, intercept)
    name = None if weights is None else _free_name("weights", data, beside)
    beside |= {} if name is None else {name: weights}
    selection = Selection((*data.names, *beside), name, screened=False)
    return _rows(Source(data, data.names, beside=beside), selection, formula, {})


@lru_cache(maxsize=32)
def _plain_design(formula: Formula) -> Design | None:
    """Designs with nothing to learn are shared, which is most of the cost of a small fit."""
    design = Design(formula)
    return design if design.plain else None


@lru_cache(maxsize=32)
def _used(formula: Formula) -> tuple[str, ...]:
    return tuple(Node("sum", parts=(*formula.factors(), *formula.responses)).names())


@lru_cache(maxsize=32)
def _sum_of(responses: tuple[str, ...], predictors: tuple[str, ...], intercept: bool) -> Formula:
    terms = tuple((Node("name", name),) for name in predictors)
    return Formula(tuple(Node("name", name) for name in responses), terms, intercept)


def _flat(labels: Mapping[str, tuple[str, ...]]) -> list[str]:
    return [name for names in labels.values() for name in names]


def _only_labels(formula: Formula) -> set[str]:
    """Columns that stand only inside C(), so that codes such as 3a need not be numbers."""
    inside = {
        f.parts[0].value for f in formula.factors() if calls(f, "C") and f.parts[0].kind == "name"
    }
    rest = [f for f in formula.factors() if not (calls(f, "C") and f.parts[0].kind == "name")]
    return inside and inside.difference(Node("sum", parts=(*rest, *formula.responses)).names())


def _can_be_typed(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) <= 2 and all(isinstance(item, str) for item in value)
    return isinstance(value, str | int | float)


def _free_name(name: str, data: Data, beside: Mapping[str, Column]) -> str:
    while name in beside or name in data.names:
        name += "_"
    return name


def _columns(role: str, value: Any, data: Data, beside: dict[str, Column]) -> tuple[str, ...]:
    """The columns that an option names or holds. Arrays are added to `beside`."""
    if value is None:
        return ()
    if isinstance(value, str):
        return (resolve(value, data.names, data.hint()),)
    if isinstance(value, list | tuple) and 0 < len(value) <= 8 and role != "weights":
        if all(item in data.names if isinstance(item, str) else np.ndim(item) for item in value):
            return tuple(name for item in value for name in _columns(role, item, data, beside))
        if all(isinstance(item, str) for item in value) and len(value) != data.size:
            return tuple(resolve(item, data.names, data.hint()) for item in value)
    shape: tuple[int, ...] = getattr(value, "shape", ())
    if len(shape) == 2 and shape[1] > 1 and shape[0] != 1:
        parts = (
            value.T if isinstance(value, np.ndarray) else [value[name] for name in value.columns]
        )
        return tuple(name for part in parts for name in _columns(role, part, data, beside))
    own = getattr(value, "name", None)
    name = _free_name(own if isinstance(own, str) and own else role, data, beside)
    beside[name] = data.column_beside(value, name)
    return (name,)


def _array_formula(
    data: Data,
    y: Any,
    beside: dict[str, Column],
    others: Sequence[str],
    options: Mapping[str, Any],
    reading: ReadOptions,
) -> tuple[Formula, tuple[str, ...], tuple[str, int] | None]:
    if isinstance(y, str):
        responses: tuple[str, ...] = (resolve(y, data.names, data.hint()),)
    else:
        found = data.responses_beside(y, reading)
        responses = tuple(_free_name(name, data, beside) for name in found)
        beside.update(zip(responses, found.values(), strict=True))
    inputs = data.names
    if isinstance(y, str) or others:
        inputs = tuple(name for name in inputs if name not in responses and name not in others)
    intercept = options.get("intercept") is not False
    ones = None if intercept else data.column_of_ones(inputs)
    if not inputs and not intercept:
        raise FitlineError("formula.no_terms")
    if ones is None:
        return _sum_of(responses, inputs, intercept), inputs, None
    predictors = tuple(name for name in inputs if name != ones)
    return _sum_of(responses, predictors, True), inputs, (ones, inputs.index(ones))


def _dot(
    data: Data,
    names: list[str],
    others: Sequence[str],
    options: Mapping[str, Any],
    notes: list[Message],
) -> list[str]:
    """The columns that `.` stands for: not the weights or groups, and no name or ID."""
    names = [name for name in names if name not in others]
    numeric = data.numeric_names()
    suspects = [name for name in names if name not in numeric or _ID_NAME.search(name)]
    if not suspects:
        return names
    passed = data.look(
        suspects, options.get("head"), lambda c: [n for n in suspects if is_identifier(n, c[n])]
    )
    if passed:
        notes.append(Message("data.identifiers", names=passed))
    return [name for name in names if name not in passed]


def is_identifier(name: str, column: Column) -> bool:
    """Text that differs in nearly every row, or whole numbers that do and are named as an ID."""
    if not isinstance(column, Labels) and not _ID_NAME.search(name):
        return False
    codes, levels, _ = as_labels(column)
    counts = np.bincount(codes[codes >= 0])
    distinct, rows = np.count_nonzero(counts), counts.sum()
    if not isinstance(column, Labels):
        return bool(distinct >= 0.9 * rows > 2 and all(level.isdecimal() for level in levels))
    # Mostly numbers is a numeric column with a typo, which the real read will name.
    numbers = sum(bool(re.fullmatch(r"[-+$]?[\d.,]+%?", level)) for level in levels)
    return bool(distinct > 0.7 * rows > 2 and (2 * numbers < distinct or _ID_NAME.search(name)))
