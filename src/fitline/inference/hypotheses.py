"""Wald tests of linear hypotheses, and the ANOVA tables that are made of them."""

import math
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space, solve_triangular

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.formula.design import Design
from fitline.formula.syntax import Misplaced, Node, parse_expression, quoted, written
from fitline.formula.terms import resolve, term_label
from fitline.inference.covariance import Covariance
from fitline.inference.distributions import f_p
from fitline.solvers.exact.solution import Solution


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


def along_axes(solution: Solution, covariance: Covariance, axes: Ints) -> Wald:
    """Whether the columns at these places among the kept ones add anything to earlier ones."""
    values = solution.effects[axes]
    directions = (
        np.zeros((0, 0)) if covariance.meat is None else np.eye(len(solution.kept))[:, axes]
    )
    return Wald(len(axes), float(values @ values), covariance.wald(directions, values))


def restricted(solution: Solution, covariance: Covariance, rows: Floats, gaps: Floats) -> Wald:
    """Whether independent combinations of the coordinates, estimated at `gaps`, are zero."""
    if not len(rows):
        return Wald(0, 0.0, 0.0)
    directions, triangle = np.linalg.qr(rows.T)
    values = solve_triangular(triangle, gaps, trans="T")
    return Wald(len(rows), float(values @ values), covariance.wald(directions, values))


def without(solution: Solution, covariance: Covariance, places: Ints) -> Wald:
    """Whether the model can do without these columns."""
    kept = np.intersect1d(places, solution.kept)
    combinations = np.eye(len(kept))
    staying = ~np.isin(solution.aliased, places)
    if staying.any() and len(kept):
        # An aliased column that stays takes over part of what is dropped.
        norms = np.sqrt(solution.plain.gram.diagonal()[kept])[:, None]
        shares = solution.relations[kept][:, staying] * norms
        combinations = (
            null_space((shares / np.maximum(np.abs(shares).max(axis=0), 1e-300)).T, 1e-7) * norms
        ).T
    rows, gaps = combinations @ solution.root[kept], combinations @ solution.scaled_coef[kept]
    return restricted(solution, covariance, rows, gaps)


def anova_rows(
    design: Design, solution: Solution, covariance: Covariance, kind: int
) -> list[dict[str, object]]:
    """Type 1 adds each term to those before it; type 2, to all that do not contain it."""
    terms, owners = design.formula.terms, np.append(-1, design.term_of)
    rows: list[dict[str, object]] = []
    unit = solution.y_unit
    for number, term in enumerate(terms):
        if kind == 1:
            test = along_axes(solution, covariance, np.flatnonzero(owners[solution.kept] == number))
        else:
            above = [other for other, larger in enumerate(terms) if set(term) < set(larger)]
            both, rest = (
                np.flatnonzero(np.isin(owners, group)) for group in ([number, *above], above)
            )
            test = without(solution, covariance, both).less(without(solution, covariance, rest))
        if test.df or kind == 2:
            rows.append(
                _row(term_label(term), test.df, test.sum_sq * unit * unit, test.f, covariance)
            )
    rows.append(
        _row("Residuals", solution.df_resid, solution.rss * unit * unit, math.nan, covariance)
    )
    return rows


def _row(term: str, df: int, sum_sq: float, f: float, covariance: Covariance) -> dict[str, object]:
    mean_sq = sum_sq / df if df else math.nan
    return {
        "term": term,
        "df": df,
        "sum_sq": sum_sq,
        "mean_sq": mean_sq,
        "f": f,
        "p": f_p(f, df, covariance.df),
    }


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


def hypothesis_row(
    solution: Solution, covariance: Covariance, labels: list[str], forms: Floats
) -> dict[str, object]:
    """The joint test. A single equation also has its estimate: the left side less the right."""
    scale = (
        np.ones(len(solution.units))
        if solution.basis.scale is None
        else np.append(1.0, solution.basis.scale[:-1])
    )
    multipliers = forms[:, :-1] * scale
    for label, row in zip(labels, multipliers, strict=True):
        implied = row @ solution.relations
        size = np.abs(row) @ np.abs(solution.relations) + np.abs(row[solution.aliased])
        if (np.abs(implied - row[solution.aliased]) > 1e-7 * size).any():
            raise FitlineError("inference.aliased_hypothesis", text=label)
    rows = multipliers @ solution.root
    gaps = multipliers @ solution.scaled_coef + forms[:, -1] / solution.y_unit
    evened = multipliers / np.abs(multipliers).max(axis=1, keepdims=True)
    if np.linalg.matrix_rank(evened[:, solution.kept]) < len(rows):
        raise FitlineError("inference.dependent_hypotheses")
    test = restricted(solution, covariance, rows, gaps)
    single = solution.y_unit if test.df == 1 else math.nan
    return {
        "hypothesis": ", ".join(labels),
        "estimate": float(gaps[0]) * single,
        "se": math.sqrt(covariance.variances(rows)[0]) * single,
        "df": test.df,
        "df_resid": covariance.df,
        "f": test.f,
        "p": f_p(test.f, test.df, covariance.df),
    }
