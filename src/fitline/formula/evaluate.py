"""The values of a formula's expressions on a chunk of rows."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Ints, to_host
from fitline.errors import FitlineError
from fitline.formula.functions import ELEMENTWISE, calls, transform_of
from fitline.formula.polynomials import MAX_DEGREE
from fitline.formula.syntax import COMPARISONS, Node, written
from fitline.formula.terms import first_few
from fitline.formula.transform import CategoricalTransform, Transform
from fitline.messages.numbers import number
from fitline.sources.chunk import TRUTHS, Chunk, Days, Labels, as_labels, is_truth, recoded
from fitline.sources.levels import as_known, without_zero_decimals

_OPERATORS: dict[str, Callable[..., Any]] = {
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "negative": operator.neg,
    "sum": lambda *parts: sum(parts[1:], parts[0]),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
MOST_LEVELS_LISTED = 12  # in an error


@dataclass(frozen=True)
class Evaluator:
    """With `strict`, what cannot be computed is an error. Without it, it is NaN."""

    chunk: Chunk
    bases: Mapping[Node, Transform]
    strict: bool = True

    def stored(self, node: Node) -> Any:
        """A column as it is stored, to spare a copy; anything else as float64."""
        if node.kind != "name":
            return self.numbers(node)
        column = self.chunk[node.value]
        if isinstance(column, Labels) and is_truth(column):
            return np.array([*map(TRUTHS.index, column.levels), np.nan])[column.codes]
        if isinstance(column, Labels):
            used = np.flatnonzero(column.codes >= 0)
            if not len(used):
                return np.full(self.chunk.size, np.nan)
            value, row = column.levels[column.codes[used[0]]], self.chunk.row_number(used[0])
            raise FitlineError("design.not_numbers", name=node.value, value=value, row=row)
        return column.values if isinstance(column, Days) else column

    def numbers(self, node: Node) -> Any:
        if node.kind == "name":
            return to_host(self.stored(node)).astype(np.float64, copy=False)
        if node.kind == "number":
            return np.float64(node.value)
        if node.kind == "text":
            raise FitlineError("design.stray_text", value=node.value)
        if node.kind in ("==", "!=") and node.parts[1].kind == "text":
            labels = self.labels(node.parts[0])
            label = node.parts[1].value
            if not self._is_text(node.parts[0]):
                label = without_zero_decimals(label)
            same = recoded(labels, {label: 0}) == 0
            return np.where(labels.codes < 0, np.nan, same == (node.kind == "=="))
        if transform := transform_of(node, self.bases):
            return self._transformed(transform)[0]
        parts = [self.numbers(part) for part in node.parts]
        with np.errstate(all="ignore"):
            if node.kind in COMPARISONS:
                is_missing = np.isnan(parts[0] + parts[1])
                result = np.where(is_missing, np.nan, _OPERATORS[node.kind](*parts))
            elif factors := monomial(node):
                result = multiplied([self.numbers(factor) for factor in factors])
            elif node.kind == "call":
                result = ELEMENTWISE[node.value](*parts)
            else:
                result = _OPERATORS[node.kind](*parts)
        return self._defined(node, result, parts)

    def columns(self, factor: Node) -> list[Any]:
        """The one column of a numeric factor, or the several of a basis."""
        transform = transform_of(factor, self.bases)
        return self._transformed(transform) if transform else [self.stored(factor)]

    def argument(self, transform: Transform) -> Any:
        """Its x, with a value for each row even if that is a constant."""
        x = self.numbers(transform.call.parts[0])
        return x if x.ndim else np.full(self.chunk.size, x)

    def _transformed(self, transform: Transform) -> list[Any]:
        x = self.argument(transform)
        with np.errstate(all="ignore"):
            columns = transform.columns(x)
        return [self._defined(transform.call, column, [x]) for column in columns]

    def labels(self, factor: Node) -> Labels:
        node = factor.parts[0] if calls(factor, "C") else factor
        if node.kind == "name":
            return as_labels(self.chunk[node.value])
        values = np.broadcast_to(self.numbers(node), self.chunk.size)
        if isinstance(transform := transform_of(node, self.bases), CategoricalTransform):
            codes = np.nan_to_num(values, nan=-1).astype(np.intp)
            return Labels(codes, transform.levels, ordered=True)
        return as_labels(values)

    def _is_text(self, node: Node) -> bool:
        return node.kind == "name" and isinstance(self.chunk[node.value], Labels)

    def codes(self, factor: Node, places: Mapping[str, int]) -> Ints:
        """Each row's place among the learned levels, or -1."""
        labels = self.labels(factor)
        if places.keys() <= set(TRUTHS):
            spellings = {"0": "False", "1": "True", "false": "False", "true": "True"}
            labels = labels._replace(
                levels=tuple(spellings.get(v.lower(), v) for v in labels.levels)
            )
        codes = recoded(labels._replace(levels=tuple(as_known(labels.levels, places))), places)
        if self.strict and codes.min(initial=0) < 0:
            for at in np.flatnonzero((codes < 0) & (labels.codes >= 0))[:1]:
                raise FitlineError(
                    "design.unseen_level",
                    name=written(factor, quote=False),
                    row=self.chunk.row_number(at),
                    level=labels.levels[labels.codes[at]],
                    levels=first_few(list(places), MOST_LEVELS_LISTED),
                )
        return codes

    def _defined(self, node: Node, result: Any, parts: list[Any]) -> Any:
        if np.isfinite(result).all():
            return result
        bad = ~np.isfinite(result)
        if not self.strict:
            return np.where(bad, np.nan, result)
        for part in parts:
            bad = bad & ~np.isnan(part)
        for at in np.flatnonzero(np.broadcast_to(bad, self.chunk.size))[:1]:
            given = [
                f"{name} = {number(float(self.numbers(Node('name', name))[at]))}"
                for name in node.names()
                if not isinstance(self.chunk[name], Labels)
            ]
            term = written(node, quote=False)
            raise FitlineError(
                "design.undefined", term=term, row=self.chunk.row_number(at), given=given
            )
        return result


def monomial(node: Node) -> list[Node]:
    """The factors of a product or whole power, such as x, x, z for I(x^2 * z); else none."""
    if calls(node, "I"):
        return monomial(node.parts[0])
    found: list[Node] = []
    if node.kind == "*":
        found = [factor for part in node.parts for factor in monomial(part) or [part]]
    elif node.kind == "^" and node.parts[1].kind == "number" and node.parts[1].value.isdecimal():
        power = int(min(float(node.parts[1].value), MAX_DEGREE + 1))
        found = (monomial(node.parts[0]) or [node.parts[0]]) * power
    return found if 1 < len(found) <= MAX_DEGREE else []


def multiplied(columns: list[Any]) -> Any:
    result = columns[0]
    for column in columns[1:]:
        result = np.multiply(result, column, dtype=np.float64)
    return result
