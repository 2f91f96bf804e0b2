"""From the arguments of a fitting call to rows that a solver can pass over."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.fitting.call import ARRAY, Call, recorded
from fitline.fitting.held_out import hold_out
from fitline.fitting.identifiers import identifiers
from fitline.fitting.new_rows import styles_for
from fitline.fitting.options import (
    READING,
    check_options,
    checked_language,
    read_options,
)
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.formula.functions import calls
from fitline.formula.learn import known_kinds, learn, with_truths_coded
from fitline.formula.syntax import Node, written
from fitline.formula.terms import Formula, mentioned, read_formula, resolve
from fitline.lazy import cached_property
from fitline.messages import Message
from fitline.moments.rows import CHUNK_CELLS, UNCOPIED_CELLS, Rows, SelectedRows, chunk_rows
from fitline.sources.chunk import Column, Days, Labels
from fitline.sources.data import Array, Data
from fitline.sources.opening import open_data, open_source
from fitline.sources.selection import HeldGroups, Selection
from fitline.sources.source import Source
from fitline.tables.options import ReadOptions
from fitline.tables.style import CellReading, Style

MOST_NAMES = 8  # a longer list in an option is a column of labels
_DEFAULT = read_options({})


@dataclass(frozen=True)
class Problem:
    source: Source
    selection: Selection
    formula: Formula
    call: Call
    labels: Mapping[str, tuple[str, ...]]  # the columns behind `cluster`, `by` and the like
    notes: Sequence[Message] = ()
    inputs: tuple[str, ...] = ()
    ones: tuple[str, int] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    reading: ReadOptions = _DEFAULT
    is_typed: bool = False  # the formula is still as the user wrote it

    @classmethod
    def of(cls, rows: Rows, call: Call, inputs: tuple[str, ...]) -> "Problem":
        """The problem of rows that are already checked."""
        return cls(rows.source, rows.selected.selection, rows.design.formula, call, {}, (), inputs)

    @cached_property
    def rows(self) -> Rows:
        """The selected rows, with the design that is learned from them."""
        groups = self.labels.get("groups", [None])[0]
        return _rows(self.source, self.selection, self.formula, self.options, self.is_typed, groups)

    def provenance(self, rows: Rows) -> Provenance:
        """Ask after a pass over `rows`, when all that was left out is known."""
        data, selection, given = rows.source.data, rows.selected.selection, self.reading
        notes = (*data.notes(), *self.notes)
        if isinstance(held := selection.hold_out, HeldGroups):
            counts = {"count": len(held.labels), "total": held.total}
            notes += (Message("reading.held_groups", name=held.name, **counts),)
        reading = CellReading(given.decimal, given.dates, given.missing, dict(data.styles))
        about = self.call, rows.selected.tally, selection.weights, notes
        return Provenance(*about, self.inputs, self.ones, data.paths, reading)

    def of_responses(self, responses: tuple[Node, ...]) -> "Problem":
        """The same call for some of its responses, on the rows that those have."""
        own = self._with(replace(self.formula, responses=responses))
        if len(responses) > 1 or len(self.formula.responses) == 1:
            return own
        return replace(own, call=self.call.member(written(responses[0], quote=False)))

    def learned(
        self, formula: Formula, source: Source | None = None, **selecting: Any
    ) -> "Problem":
        """The same call with a formula that is already coded, or on other rows."""
        own = self._with(formula, **selecting)
        return replace(own, source=source or self.source, is_typed=False)

    def _with(self, formula: Formula, **selecting: Any) -> "Problem":
        weights = filter(None, [self.selection.weights])
        needed = tuple(dict.fromkeys([*_used(formula), *weights, *_flat(self.labels)]))
        selection = replace(self.selection, needed=needed, screened=True, **selecting)
        return replace(self, formula=formula, selection=selection)


@contextmanager
def prepared(
    function: str,
    first: Any,
    second: Any,
    options: Mapping[str, Any],
    own: Mapping[str, Any] | None = None,
    labels: Mapping[str, Any] | None = None,
    styles: Mapping[str, Style] | None = None,
) -> Iterator[Problem]:
    """The problem for `(formula, data)` or `(X, y)`. Fit it inside the block.

    `options` are the shared ones. `own` are the function's own, noted only so that the call can be
    repeated. `labels` are options, such as `cluster`, that give columns of categories.
    `styles` hold columns to the way that an earlier fit read them.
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
    if typed is None:
        data = open_data(first, reading)
    else:
        data = open_data(second, reading, [*mentioned(typed), *_named_by(labels)])
    if reading is not _DEFAULT and not data.paths:
        reading.refuse(set(READING) - {"dates", "decimal", "missing"}, Message("data.in_memory"))
    if styles:
        data = data.styled(styles_for(data, styles))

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
        if len(inputs) == 1 and len(formula.responses) > 1:
            _check_order(function, first, [beside[node.value] for node in formula.responses])
    else:
        formula = read_formula(
            typed, data.names, lambda n: _dot(data, n, others, options, notes), data.hint()
        )
        if options.get("intercept") is not None and options["intercept"] != formula.intercept:
            if options["intercept"] or not formula.terms:
                raise FitlineError("options.intercept_conflict")
            formula = replace(formula, intercept=False)

    if typed and data.paths:
        data = data.with_codes({*weights, *_amounts(formula)})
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
        given = {**options, **(own or {}), "missing": reading.missing, "lang": None}
        for role, names in {"weights": weights, **named}.items():
            if names:
                is_array = not beside.keys().isdisjoint(names)
                given[role] = ARRAY if is_array else names[0] if len(names) == 1 else names
        lang = checked_language(options.get("lang"))
        call = recorded(function, typed, second if data.paths else None, given, lang)
        about = call, named, notes, inputs, ones, options, reading
        yield Problem(source, selection, formula, *about, is_typed=typed is not None)
    finally:
        source.release()


def _rows(
    source: Source,
    selection: Selection,
    formula: Formula,
    options: Mapping[str, Any],
    is_typed: bool = False,
    groups: str | None = None,
) -> Rows:
    kinds = known_kinds(source)
    design = None if Labels in kinds.values() or Days in kinds.values() else _plain_design(formula)
    if design is not None and is_typed and not formula.intercept and bool in kinds.values():
        design = None
    test = options.get("test")
    if design is not None and not selection.screened and test is None:
        cells = UNCOPIED_CELLS * (8 if source.data.on_device else 1)
        return Rows(SelectedRows(source, selection, cells // len(selection.needed)), design)
    width = len(selection.needed) + len(formula.terms) * (design is None)
    selected = SelectedRows(source, replace(selection, screened=True), chunk_rows(width))
    if test is not None:
        selected = selected.choosing(hold_out=hold_out(selected, options, groups))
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


def _named_by(labels: Mapping[str, Any]) -> list[str]:
    """The column names among options that may be names or arrays."""
    lists = (
        v if isinstance(v, list | tuple) and len(v) <= MOST_NAMES else [v] for v in labels.values()
    )
    return [name for names in lists for name in names if isinstance(name, str)]


def _flat(labels: Mapping[str, tuple[str, ...]]) -> list[str]:
    return [name for names in labels.values() for name in names]


def _amounts(formula: Formula) -> list[str]:
    """Columns that must be numbers: those of a response or a calculation, unless it has text."""
    calculated = (f for f in formula.factors() if f.kind != "name" and not calls(f, "C"))
    return [
        name
        for part in (*formula.responses, *calculated)
        if all(node.kind != "text" for node in part.walk())
        for name in part.names()
    ]


def _only_labels(formula: Formula) -> set[str]:
    """Columns that stand only inside C(), so that codes such as 3a need not be numbers."""
    inside = {
        f.parts[0].value for f in formula.factors() if calls(f, "C") and f.parts[0].kind == "name"
    }
    rest = [f for f in formula.factors() if not (calls(f, "C") and f.parts[0].kind == "name")]
    return inside and inside.difference(Node("sum", parts=(*rest, *formula.responses)).names())


def _check_order(function: str, x: Any, responses: list[Column]) -> None:
    """Refuse (y, X), which would otherwise fit each column of X to y."""
    is_flat = (
        np.ndim(x[0]) == 0 if isinstance(x, list | tuple) else len(getattr(x, "shape", "..")) == 1
    )
    has_ones = any(
        isinstance(y, np.ndarray) and (y[:1] == 1).all() and (y == 1).all() for y in responses
    )
    if is_flat or has_ones:
        raise FitlineError("reading.swapped", function=function, count=len(responses))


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
    if isinstance(value, list | tuple) and 0 < len(value) <= MOST_NAMES and role != "weights":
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
    passed = identifiers(data, names, options.get("head"))
    if passed:
        notes.append(Message("data.identifiers", names=passed))
    return [name for name in names if name not in passed]
