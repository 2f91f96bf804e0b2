"""Deciding what to tell the user about a least squares fit.

A test must be significant, at a level that keeps all of them together under 10% of sound fits,
and its effect must be large enough to matter. docs/findings.md has the rules and measured rates.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitline.formula.design import Design
from fitline.formula.functions import transform_of, width_of
from fitline.formula.polynomials import poly_call
from fitline.formula.syntax import Node, written
from fitline.formula.terms import Term, term_label
from fitline.inference.collinearity import families, inflation, near_relation
from fitline.inference.covariance import Covariance
from fitline.inference.diagnostics import Diagnostics, added_f, probe_gains
from fitline.inference.distributions import f_p, t_p
from fitline.inference.finding import Finding
from fitline.inference.relations import sum_text
from fitline.inference.residual_sums import WATCHED, ResidualSums, dense_places
from fitline.inference.residuals import studentized
from fitline.messages import Message
from fitline.messages.numbers import number, p_clause, share
from fitline.solvers.exact.solution import Solution

LEVEL = 0.01
CURVE_SHARE = 0.01  # of the residual sum of squares
SPREAD_CHANGE = 0.1  # in the typical residual, for one standard deviation of a gauge
LAG_CORRELATION = 0.2
HIGH_VIF = 10.0
OVERFIT_RATIO = 1.6
FEW_CLUSTERS = 30

Weighed = tuple[float, str, Message]  # how bad, the kind, and the words


@dataclass(frozen=True)
class Evidence:
    design: Design
    solution: Solution
    covariance: Covariance
    diagnostics: Diagnostics
    sums: ResidualSums | None  # None without rows, or without residuals
    has_formula: bool


def find(evidence: Evidence, lang: str | None) -> list[Finding]:
    """Worst first: what spoils the estimates, then what spoils only their errors and intervals."""
    found = [*_collinearity(evidence), *_few_clusters(evidence)]
    if evidence.sums is not None:
        for check in (_overfit, _curvature, _influential_rows, _autocorrelation, _unequal_variance):
            found += check(evidence, evidence.sums)
        found += _non_normal(evidence)
        curve = _curve(evidence, evidence.sums)
        if curve and curve.share > 0.45 and all(kind != "influential_rows" for _, kind, _ in found):
            # The residuals are mostly the missed curve, so their spread and shape mean nothing yet.
            found = [item for item in found if item[1] not in ("unequal_variance", "non_normal")]
    return [Finding(kind, words, lang) for _, kind, words in sorted(found, key=lambda f: -f[0])]


def _overfit(evidence: Evidence, sums: ResidualSums) -> Iterator[Weighed]:
    solution = evidence.solution
    ratio = math.sqrt(sums.press / solution.df_resid)
    if ratio >= OVERFIT_RATIO and len(solution.kept) > solution.intercept:
        fitted = math.sqrt(solution.rss / solution.plain.weight) * solution.y_unit
        loo_r2 = 1 - ratio**2 * solution.rss / solution.tss
        several = len(solution.kept) - solution.intercept > 1
        yield (
            9,
            "overfit",
            Message(
                "findings.overfit",
                loo=number(ratio * fitted, 3),
                fitted=number(fitted, 3),
                r2=share(loo_r2, 3),
                rows=int(solution.moments.n),
                count=len(solution.kept),
                advice=Message("findings.try_compare" if several else "findings.try_more_rows"),
            ),
        )


class _Curve(NamedTuple):
    place: int | None  # of the predictor; None for the fitted values
    degree: int
    p: float
    share: float  # of the RSS


def _curve(evidence: Evidence, sums: ResidualSums) -> _Curve | None:
    df, count = evidence.solution.df_resid, len(sums.curvable)
    gains, reset_gain, _ = probe_gains(evidence.solution, sums)
    if df > 1 and np.isfinite(gains).any():
        # A cube must win clearly, since a square is the simpler thing to try.
        best = int(np.nanargmax(gains * np.repeat([1.0, 0.6], count)))
        p = f_p(added_f(gains[best], 1, df), 1, df - 1)
        if p * np.isfinite(gains).sum() < 1.5 * LEVEL and gains[best] >= CURVE_SHARE * df:
            return _Curve(int(sums.curvable[best % count]), 2 + best // count, p, gains[best] / df)
    if evidence.diagnostics.reset_p < LEVEL / 2 and reset_gain >= CURVE_SHARE * df:
        return _Curve(None, 3, evidence.diagnostics.reset_p, reset_gain / df)
    return None


def _curvature(evidence: Evidence, sums: ResidualSums) -> Iterator[Weighed]:
    if (curve := _curve(evidence, sums)) is None:
        return
    design, advice = evidence.design, Message("findings.try_interactions")
    where: Message | str = Message("findings.fitted_values")
    suspects = [factor for factor in design.formula.factors() if factor not in design.levels]
    if curve.place is not None:
        where = design.names[curve.place - 1]
        suspects = list(design.formula.terms[design.term_of[curve.place - 1]])
    if not design.intercept and _constant_share(evidence.solution) > 0.8 * curve.share:
        better = str(replace(design.formula, intercept=True))
        advice = Message(
            "findings.try_intercept", formula=better if evidence.has_formula else "intercept=True"
        )
    elif len(suspects) == 1 and (curved := _more_flexible(suspects[0], curve.degree)):
        advice = _try_in_place(evidence, suspects[0], curved)
    words = Message("findings.curvature", name=where, p=p_clause(curve.p), advice=advice)
    yield 7 + curve.share, "curvature", words


def _constant_share(solution: Solution) -> float:
    """The share of the RSS that an intercept would take away."""
    ones = solution.moments.gram[0]
    along = solution.whiten.T @ ones
    left = ones[0] - along @ along
    return (
        float((ones @ solution.remainder) ** 2 / left / solution.rss)
        if left > 1e-9 * ones[0]
        else 0.0
    )


def _more_flexible(factor: Node, degree: int) -> Node | None:
    transform = transform_of(factor)
    if transform and transform.is_whole_factor:
        return transform.more_flexible()
    return poly_call(factor, degree)


def _try_in_place(evidence: Evidence, factor: Node, curved: Node) -> Message:
    if not evidence.has_formula:
        name = term_label(curved.parts[:1])
        return Message("findings.try_powers", name=name, degree=width_of(curved))
    formula = evidence.design.formula
    terms = tuple(tuple(curved if f == factor else f for f in term) for term in formula.terms)
    better = str(replace(formula, terms=terms))
    if len(better) > 160:
        return Message("findings.try_term", new=written(curved), old=written(factor))
    return Message("findings.try_formula", formula=better)


def _influential_rows(evidence: Evidence, sums: ResidualSums) -> Iterator[Weighed]:
    df, n = evidence.solution.df_resid, evidence.solution.moments.n
    rows, cooks_d, standardized = sums.notable
    outlying = studentized(standardized, df)
    p = t_p(outlying, df - 1)
    # Far from the others and able to move the fit, or so far that it inflates sigma by itself.
    outlier = (p * n < LEVEL) & ((cooks_d > 0.1) | (standardized**2 > 0.02 * df))
    chosen = np.flatnonzero(
        outlier | ((cooks_d > 1) & (p < LEVEL / 2)) | ((cooks_d > 10) & (p < 0.02))
    )
    if len(chosen) and df > 2:
        chosen = chosen[np.argsort(-cooks_d[chosen])][:5]
        worst = chosen[0]
        yield (
            6 + min(cooks_d[worst], 2.5),
            "influential_rows",
            Message(
                "findings.influential_row" if len(chosen) == 1 else "findings.influential_rows",
                rows=rows[chosen].tolist(),
                row=int(rows[worst]),
                d=number(cooks_d[worst], 2),
                t=number(outlying[worst], 2),
            ),
        )


def _autocorrelation(evidence: Evidence, sums: ResidualSums) -> Iterator[Weighed]:
    n, steps, watson = evidence.solution.moments.n, sums.steps, evidence.diagnostics.durbin_watson
    if evidence.covariance.spec.kind in ("hac", "cluster") or evidence.solution.df_resid < 8:
        return
    lag = 1 - (watson + (steps.first[0] ** 2 + steps.last[0] ** 2) / sums.powers[1]) / 2
    # Fitting k smooth columns pulls the lag correlation down by as much as k / n.
    pull = 1 if lag > 0 else len(evidence.solution.kept)
    p = math.erfc(abs(lag + pull / n) * math.sqrt(n / 2))
    if abs(lag) < LAG_CORRELATION or p >= LEVEL or (lag + pull / n) * lag < 0:
        return
    against, along = np.minimum(steps.ups, steps.downs), np.maximum(steps.ups, steps.downs)
    in_order = (against[2:] == 0) & (along[2:] > 0)
    has_clock = (in_order & (along[2:] > 0.9 * n)).any()
    sorted_by_y = steps.y_is_sorted and not has_clock
    curve = _curve(evidence, sums)
    ordered = dense_places(evidence.design)[:WATCHED][in_order]
    # Rows sorted by a predictor that curves look alike too, and the curve is the cause.
    sorted_by_curve = (
        curve is not None
        and curve.share > 0.6 * lag
        and (curve.place in ordered or (curve.place is None and len(ordered)))
    )
    if not sorted_by_y and not sorted_by_curve:
        key = "findings.autocorrelation" if lag > 0 else "findings.alternation"
        yield (
            5 + abs(lag),
            "autocorrelation",
            Message(key, r=number(lag, 2), dw=number(watson, 3), p=p_clause(p)),
        )


def _unequal_variance(evidence: Evidence, sums: ResidualSums) -> Iterator[Weighed]:
    design, (n, total, squares) = evidence.design, sums.spread
    gauge, gauge_squares, together = sums.gauge_sums.T
    gauge_spread, spread = gauge_squares - gauge**2 / n, squares - total**2 / n
    usable = gauge_spread > 1e-9 * gauge_squares
    if not usable.any() or spread <= 1e-9 * squares or evidence.solution.df_resid < 6:
        return
    slopes = np.where(usable, together - gauge * total / n, 0.0) / np.sqrt(
        np.where(usable, gauge_spread, 1.0)
    )
    # A square must win clearly, since a plain trend is the simpler thing to say.
    squared = (np.arange(len(slopes)) >= 1) & (np.arange(len(slopes)) < 2 + len(sums.curvable))
    best = int(np.argmax(np.abs(slopes) * np.where(squared, 0.85, 1.0)))
    r, change = slopes[best] / math.sqrt(spread), abs(slopes[best]) * math.sqrt(n) / total
    p = float(t_p(r * math.sqrt((n - 2) / max(1 - r * r, 1e-15)), n - 2))
    distinct = len(np.unique(np.abs(slopes[usable]).round(9)))
    if p * distinct >= LEVEL or change < SPREAD_CHANGE:
        return
    places = np.concatenate([[0, 0], sums.curvable, dense_places(design)])
    name = design.names[places[best] - 1] if places[best] else Message("findings.fitted_values")
    shape = "varies" if squared[best] else "grows" if r > 0 else "shrinks"
    robust = evidence.covariance.spec.kind != "classical"
    advice = Message("findings.already_robust" if robust else "findings.try_robust")
    words = Message(f"findings.spread_{shape}", name=name, p=p_clause(p), advice=advice)
    yield (2.5 if robust else 4) + min(change, 0.9), "unequal_variance", words


def _non_normal(evidence: Evidence) -> Iterator[Weighed]:
    tests = evidence.diagnostics
    if tests.omnibus_p < LEVEL / 2 and (abs(tests.skew) > 0.5 or abs(tests.kurtosis - 3) > 1):
        skewed = abs(tests.skew) > 0.5 and tests.skew**2 > (tests.kurtosis - 3) / 4
        shape = "skewed" if skewed else "heavy" if tests.kurtosis > 3 else "flat"
        yield (
            1,
            "non_normal",
            Message(
                "findings.non_normal",
                shape=Message(
                    f"findings.{shape}",
                    skew=number(tests.skew, 2),
                    kurtosis=number(tests.kurtosis, 3),
                ),
                p=p_clause(tests.omnibus_p),
                advice=Message(
                    "findings.try_box_cox" if skewed and tests.skew > 0 else "findings.try_qq"
                ),
            ),
        )


def _collinearity(evidence: Evidence) -> Iterator[Weighed]:
    design, solution = evidence.design, evidence.solution
    terms: tuple[Term, ...] = design.formula.terms
    high = []
    for family in families(design):
        size, count = inflation(solution, np.flatnonzero(np.isin(design.term_of, family)) + 1)
        if count and size / count > math.log(HIGH_VIF):
            high.append((math.exp(min(size / count, 700)), term_label(terms[family[0]])))
    words: Message | None = None
    if high:
        high.sort(reverse=True)
        names = [Message("findings.vif", name=name, vif=number(vif, 3)) for vif, name in high[:5]]
        words = Message("findings.collinearity", names=names + ["..."] * (len(high) > 5))
    elif twins := [
        design.names[at - 1]
        for at, by in zip(solution.aliased, solution.relations.T, strict=True)
        if by[1:].any()
    ]:
        words = Message("findings.aliased", names=twins[:5] + ["..."] * (len(twins) > 5))
    if near := near_relation(design, solution):
        columns = zip(["", *design.names], near.multipliers.tolist(), strict=True)
        stated = Message(
            "findings.near_relation",
            name=design.names[near.place - 1],
            relation=sum_text({name: b for name, b in columns if b}, digits=15),
            miss=number(near.miss, 2),
        )
        words = Message("findings.both", first=stated, second=words) if words else stated
    if words:
        yield 3, "collinearity", words


def _few_clusters(evidence: Evidence) -> Iterator[Weighed]:
    covariance = evidence.covariance
    if covariance.clusters and (count := min(covariance.clusters)) < FEW_CLUSTERS:
        name = covariance.spec.cluster[covariance.clusters.index(count)]
        yield 5, "few_clusters", Message("findings.few_clusters", count=count, name=name)
