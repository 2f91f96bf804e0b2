"""Wald tests of linear hypotheses."""

import math
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space, solve_triangular

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.formula.syntax import Misplaced, Node, parse_expression, quoted, written
from fitline.formula.terms import resolve
from fitline.inference.covariance import Covariance
from fitline.inference.distributions import f_p
from fitline.inference.estimate import Estimate

# A part of an aliasing relation below this share of its largest is rounding.
_RELATION_ROUNDING = 1e-7


class Wald(NamedTuple):
    df: int
    sum_sq: float  # scaled, and the same whatever the covariance
    statistic: float

    def less(self, other: "Wald") -> "Wald":
        statistic = self.statistic - other.statistic
        return Wald(self.df - other.df, max(self.sum_sq - other.sum_sq, 0.0), max(statistic, 0.0))

    @property
    def f(self) -> float:
        return self.statistic / self.df if self.df else math.nan


def restricted(covariance: Covariance, rows: Floats, gaps: Floats) -> Wald:
    """Whether independent combinations of the coordinates, estimated at `gaps`, are zero."""
    if not len(rows):
        return Wald(0, 0.0, 0.0)
    directions, triangle = np.linalg.qr(rows.T)
    values = solve_triangular(triangle, gaps, trans="T")
    return Wald(len(rows), float(values @ values), covariance.wald(directions, values))


def without(estimate: Estimate, places: Ints) -> Wald:
    """Whether the model can do without these columns."""
    kept, aliasing = np.intersect1d(places, estimate.kept), estimate.aliasing
    combinations = np.eye(len(kept))
    staying = ~np.isin(estimate.aliased, places)
    if aliasing is not None and staying.any() and len(kept):
        # An aliased column that stays takes over part of what is dropped.
        norms = aliasing.norms[kept][:, None]
        shares = aliasing.relations[kept][:, staying] * norms
        shares /= np.maximum(np.abs(shares).max(axis=0), np.finfo(float).tiny)
        combinations = (null_space(shares.T, _RELATION_ROUNDING) * norms).T
    rows, gaps = combinations @ estimate.root[kept], combinations @ estimate.scaled_coef[kept]
    return restricted(estimate.covariance, rows, gaps)


def parse_hypothesis(text: str, terms: Mapping[str, int], width: int) -> tuple[list[str], Floats]:
    """Equations such as "a = b, 2*c = 1" as rows of multipliers, each with a constant last."""
    # Terms hold brackets and operators of their own, so they are put in backticks first.
    present = sorted(
        (name for name in terms if name in text and not name.isdecimal()), key=len, reverse=True
    )
    names = "|".join(map(re.escape, present)) or "(?!)"
    pattern = rf"""`[^`]*`|'[^']*'|"[^"]*"|(?<![\w.])({names})(?![\w.\[(])|([=＝]+)|([,，;；\n])"""
    marked = re.sub(
        pattern, lambda m: quoted(m[1]) if m[1] else "\1" if m[2] else "\0" if m[3] else m[0], text
    )
    labels, rows = [], []
    for equation in filter(str.strip, marked.split("\0")):
        sides = equation.split("\1") if "\1" in equation else [equation, "0"]
        forms = []
        for side in map(str.strip, sides):
            try:
                node = parse_expression(side)
                forms.append((written(node, quote=False), _linear(node, terms, width)))
            except Misplaced as fault:
                raise fault.marked(side) from None
        for (left, a), (right, b) in pairwise(forms):
            labels.append(f"{left} = {right}")
            rows.append(a - b)
    if not rows or not all(row[:-1].any() and np.isfinite(row).all() for row in rows):
        raise FitlineError("inference.empty_hypothesis")
    return labels, np.array(rows)


def _linear(node: Node, terms: Mapping[str, int], width: int) -> Floats:
    form = np.zeros(width + 1)
    if node.kind == "name":
        form[terms[resolve(node.value, list(terms))]] = 1.0
        return form
    if node.kind == "number":
        form[-1] = float(node.value)
        return form
    if node.kind in ("sum", "negative", "*", "/"):
        parts = [_linear(part, terms, width) for part in node.parts]
        if node.kind in ("sum", "negative"):
            return sum(parts, form) * (-1 if node.kind == "negative" else 1)
        if not parts[1][:-1].any() and (node.kind == "*" or parts[1][-1]):
            return parts[0] * parts[1][-1] if node.kind == "*" else parts[0] / parts[1][-1]  # type: ignore[no-any-return]
        if node.kind == "*" and not parts[0][:-1].any():
            return parts[1] * parts[0][-1]  # type: ignore[no-any-return]
    raise Misplaced(node.at, "inference.not_linear")


def hypothesis_row(estimate: Estimate, labels: list[str], forms: Floats) -> dict[str, object]:
    """The joint test. A single equation also has its estimate: the left side less the right."""
    multipliers, constants = forms[:, :-1] * estimate.column_scales, forms[:, -1]
    if (aliasing := estimate.aliasing) is not None:
        for label, row in zip(labels, multipliers, strict=True):
            implied, stated = row @ aliasing.relations, row[aliasing.places]
            size = np.abs(row) @ np.abs(aliasing.relations) + np.abs(stated)
            if (np.abs(implied - stated) > _RELATION_ROUNDING * size).any():
                raise FitlineError("inference.aliased_hypothesis", text=label)
    rows = multipliers @ estimate.root
    gaps = multipliers @ estimate.scaled_coef + constants / estimate.y_unit
    evened = multipliers / np.abs(multipliers).max(axis=1, keepdims=True)
    if np.linalg.matrix_rank(evened[:, estimate.kept]) < len(rows):
        raise FitlineError("inference.dependent_hypotheses")
    test = restricted(estimate.covariance, rows, gaps)
    unit = estimate.y_unit if test.df == 1 else math.nan
    return {
        "hypothesis": ", ".join(labels),
        "estimate": float(gaps[0]) * unit,
        "se": math.sqrt(estimate.covariance.variances(rows)[0]) * unit,
        "df": test.df,
        "df_resid": estimate.df,
        "f": test.f,
        "p": f_p(test.f, test.df, estimate.df),
    }
