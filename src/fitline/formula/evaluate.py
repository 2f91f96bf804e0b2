"""The values of a formula's expressions on a chunk of rows."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats, Ints, to_host
from fitline.errors import FitlineError
from fitline.formula.functions import ELEMENTWISE, MAX_DEGREE, calls, degree_of, is_raw_poly
from fitline.formula.syntax import COMPARISONS, Node, written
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


@dataclass(frozen=True)
class Polynomials:
    """Polynomials in x - centre that are orthonormal on the training rows, by their recurrence
    norms[j + 1] q[j + 1] = (x - centre - offsets[j]) q[j] - norms[j] q[j - 1], q[0] = 1 / norms[0].

    `center` and `scale` are its first steps.
    """

    centre: float
    offsets: tuple[float, ...]
    norms: tuple[float, ...]

    def values(self, x: Floats) -> list[Floats]:
        """q[1], q[2], ... and last the next one, not yet divided by its norm."""
        x = x - self.centre
        before: Any = 0.0
        current: Any = 1.0
        found = []
        for offset, norm in zip(self.offsets, self.norms, strict=True):
            current = current / norm
            found.append(current)
            before, current = current, (x - offset) * current - norm * before
        return [*found[1:], current]


@dataclass(frozen=True)
class Evaluator:
    """With `strict`, what cannot be computed is an error. Without it, it is NaN."""

    chunk: Chunk
    bases: Mapping[Node, Polynomials]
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
        parts = [self.numbers(part) for part in node.parts]
        with np.errstate(all="ignore"):
            if node in self.bases:
                basis = self.bases[node]
                result = parts[0] - basis.centre - basis.offsets[0]
                if node.value == "scale":
                    result *= np.sqrt(basis.norms[0] ** 2 - 1) / (basis.norms[0] * basis.norms[1])
            elif node.kind in COMPARISONS:
                result = np.where(
                    np.isnan(parts[0] + parts[1]), np.nan, _OPERATORS[node.kind](*parts)
                )
            elif factors := monomial(node):
                result = multiplied([self.numbers(factor) for factor in factors])
            else:
                result = (
                    ELEMENTWISE[node.value] if node.kind == "call" else _OPERATORS[node.kind]
                )(*parts)
        return self._defined(node, result, parts)

    def columns(self, factor: Node) -> list[Any]:
        """The one column of a numeric factor, or the several of poly()."""
        if not calls(factor, "poly"):
            return [self.stored(factor)]
        x = self.numbers(factor.parts[0])
        with np.errstate(all="ignore"):
            if is_raw_poly(factor):
                found = list(np.multiply.accumulate([x] * degree_of(factor)))
            else:
                found = self.bases[factor].values(x)[:-1]
        return [self._defined(factor, column, [x]) for column in found]

    def labels(self, factor: Node) -> Labels:
        node = factor.parts[0] if calls(factor, "C") else factor
        if node.kind == "name":
            return as_labels(self.chunk[node.value])
        return as_labels(np.broadcast_to(self.numbers(node), self.chunk.size))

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
                    levels=[*list(places)[:12], *(["..."] if len(places) > 12 else [])],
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
