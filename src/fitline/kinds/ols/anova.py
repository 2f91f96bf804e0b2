"""The ANOVA table of one least squares fit."""

import math

import numpy as np

from fitline.arrays import Ints
from fitline.formula.design import Design
from fitline.formula.terms import term_label
from fitline.inference.covariance import Covariance
from fitline.inference.distributions import f_p
from fitline.inference.estimate import Estimate
from fitline.inference.hypotheses import Wald, without
from fitline.solvers.exact.solution import Solution


def along_axes(solution: Solution, covariance: Covariance, axes: Ints) -> Wald:
    """Whether the columns at these places among the kept ones add anything to earlier ones."""
    values = solution.effects[axes]
    directions = (
        np.zeros((0, 0)) if covariance.meat is None else np.eye(len(solution.kept))[:, axes]
    )
    return Wald(len(axes), float(values @ values), covariance.wald(directions, values))


def anova_rows(
    design: Design, solution: Solution, estimate: Estimate, kind: int
) -> list[dict[str, object]]:
    """Type 1 adds each term to those before it; type 2, to all that do not contain it."""
    terms, owners = design.formula.terms, np.append(-1, design.term_of)
    rows: list[dict[str, object]] = []
    unit, covariance = solution.y_unit, estimate.covariance
    for number, term in enumerate(terms):
        if kind == 1:
            test = along_axes(solution, covariance, np.flatnonzero(owners[solution.kept] == number))
        else:
            above = [other for other, larger in enumerate(terms) if set(term) < set(larger)]
            both, rest = (
                np.flatnonzero(np.isin(owners, group)) for group in ([number, *above], above)
            )
            test = without(estimate, both).less(without(estimate, rest))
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
