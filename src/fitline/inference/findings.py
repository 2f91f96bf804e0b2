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
from fitline.formula.terms import first_few, term_label
from fitline.inference.collinearity import families, log_gvif, near_relation
from fitline.inference.covariance import Covariance
from fitline.inference.diagnostics import LEAST_NEW_SHARE, Diagnostics, added_f, reset_gains
from fitline.inference.distributions import f_p, t_p
from fitline.inference.finding import Finding
from fitline.inference.relations import sum_text
from fitline.inference.residual_sums import ORDERED_PREDICTORS, ResidualSums, dense_places
from fitline.inference.residuals import studentized
from fitline.messages import Message
from fitline.messages.numbers import number, p_clause, share
from fitline.solvers.exact.solution import Solution

LEVEL = 0.01  # of one check, shared among the tests that it makes
MOST_LISTED = 5  # rows or terms in one finding
LONGEST_FORMULA = 160  # characters; past two lines, only the term to change is shown

OVERFIT_RATIO = 1.6  # of the leave-one-out RMSE to the fitted one
HIGH_VIF = 10.0  # for each degree of freedom: the textbook rule
LARGEST_LOG_VIF = 700  # exp() overflows just past this
FEW_CLUSTERS = 30  # with fewer, cluster-robust tests reject too often

# Curvature. Each share is of the residual sum of squares.
POWERS_LEVEL, RESET_LEVEL = 1.5 * LEVEL, LEVEL / 2  # a named predictor is the more useful finding
CURVE_SHARE = 0.01  # a smaller curve changes no prediction that matters
CUBE_HANDICAP = 0.6  # a cube must win clearly, since a square is the simpler thing to try
MOSTLY_CURVE = 0.45  # past this share, the residuals' spread and shape are the curve's
INTERCEPT_PART = 0.8  # an intercept that gains this much of what the curve does is the plainer cure

# Influence. An outlier matters if it moves the fit, or inflates sigma by this share of the RSS.
OUTLIER_COOKS_D, OUTLIER_SHARE = 0.1, 0.02
# A row that moves the fit further needs less evidence: pairs of Cook's D and a level for one row.
HIGH_COOKS_D = ((1, LEVEL / 2), (10, 2 * LEVEL))

# Autocorrelation.
LAG_CORRELATION = 0.2  # there, the slope of a trend varies a fifth more than its error says
LEAST_LAG_DF = 8  # with fewer, the correlation is far from normal
CLOCK_SHARE = 0.9  # a predictor that moves one way at this share of the rows is a time
CURVE_PART = 0.6  # of the correlation: a curve with such a share of the RSS accounts for it

# Unequal variance.
SPREAD_CHANGE = 0.1  # in the typical residual, for one standard deviation of a variance regressor
SQUARE_HANDICAP = 0.85  # a square must win clearly, since a plain trend is the simpler thing to say
LEAST_SPREAD_DF = 6  # with fewer, the absolute residuals depend too much on each other
LEAST_UNEXPLAINED = 1e-15  # of 1 - r², which keeps t finite
SAME_TEST_DECIMALS = 9  # regressors whose slopes agree this far, as f and a lone x do, are one test

# Normality. These are the usual rules of thumb for a shape that is close enough.
NORMAL_LEVEL, LARGE_SKEW, LARGE_EXCESS_KURTOSIS = LEVEL / 2, 0.5, 1


class _Ranked(NamedTuple):
    """A finding. Its severity is its kind's rank, raised by the size of the effect."""

    severity: float
    kind: str
    message: Message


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
        has_influence = any(item.kind == "influential_rows" for item in found)
        if curve and curve.share > MOSTLY_CURVE and not has_influence:
            found = [item for item in found if item.kind not in ("unequal_variance", "non_normal")]
    found.sort(key=lambda item: -item.severity)
    return [Finding(item.kind, item.message, lang) for item in found]


def _overfit(evidence: Evidence, sums: ResidualSums) -> Iterator[_Ranked]:
    solution = evidence.solution
    ratio = math.sqrt(sums.press / solution.df_resid)  # √(PRESS / RSS)
    slopes = len(solution.kept) - solution.intercept
    if ratio >= OVERFIT_RATIO and slopes:
        rmse = math.sqrt(solution.rss / solution.plain.weight) * solution.y_unit
        words = Message(
            "findings.overfit",
            loo=number(ratio * rmse, 3),
            fitted=number(rmse, 3),
            r2=share(1 - ratio**2 * solution.rss / solution.tss, 3),
            rows=int(solution.moments.n),
            count=len(solution.kept),
            advice=Message("findings.try_compare" if slopes > 1 else "findings.try_more_rows"),
        )
        yield _Ranked(9, "overfit", words)


class _Curve(NamedTuple):
    place: int | None  # of the predictor; None for the fitted values
    degree: int
    p: float
    share: float  # of the RSS


def _curve(evidence: Evidence, sums: ResidualSums) -> _Curve | None:
    """The best square or cube of one predictor, by Bonferroni's bound; failing that, RESET."""
    df, gains = evidence.solution.df_resid, reset_gains(evidence.solution, sums.reset)
    powers = np.stack([gains.squares, gains.cubes])
    tests = np.isfinite(powers).sum()
    if df > 1 and tests:
        best = int(np.nanargmax(powers * [[1.0], [CUBE_HANDICAP]]))
        is_cube, term = divmod(best, len(gains.squares))
        gain = powers[is_cube, term]
        p = f_p(added_f(gain, 1, df), 1, df - 1)
        if p * tests < POWERS_LEVEL and gain >= CURVE_SHARE * df:
            return _Curve(int(sums.squarable_terms[term]), 3 if is_cube else 2, p, gain / df)
    if evidence.diagnostics.reset_p < RESET_LEVEL and gains.fitted >= CURVE_SHARE * df:
        return _Curve(None, 3, evidence.diagnostics.reset_p, gains.fitted / df)
    return None


def _curvature(evidence: Evidence, sums: ResidualSums) -> Iterator[_Ranked]:
    if (curve := _curve(evidence, sums)) is None:
        return
    design, advice = evidence.design, Message("findings.try_interactions")
    where: Message | str = Message("findings.fitted_values")
    suspects = [factor for factor in design.formula.factors() if factor not in design.levels]
    if curve.place is not None:
        where = design.names[curve.place - 1]
        suspects = list(design.formula.terms[design.term_of[curve.place - 1]])
    if not design.intercept and _constant_share(evidence.solution) > INTERCEPT_PART * curve.share:
        better = str(replace(design.formula, intercept=True))
        advice = Message(
            "findings.try_intercept", formula=better if evidence.has_formula else "intercept=True"
        )
    elif len(suspects) == 1 and (curved := _more_flexible(suspects[0], curve.degree)):
        advice = _try_in_place(evidence, suspects[0], curved)
    words = Message("findings.curvature", name=where, p=p_clause(curve.p), advice=advice)
    yield _Ranked(7 + curve.share, "curvature", words)


def _constant_share(solution: Solution) -> float:
    """The share of the RSS that an intercept would take away: (1ᵀe)² / 1ᵀM1 / RSS."""
    ones = solution.moments.gram[0]
    projected = solution.whiten.T @ ones
    partial_squares = ones[0] - projected @ projected
    if not partial_squares > LEAST_NEW_SHARE * ones[0]:
        return 0.0
    return float((ones @ solution.remainder) ** 2 / partial_squares / solution.rss)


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
    if len(better) > LONGEST_FORMULA:
        return Message("findings.try_term", new=written(curved), old=written(factor))
    return Message("findings.try_formula", formula=better)


def _influential_rows(evidence: Evidence, sums: ResidualSums) -> Iterator[_Ranked]:
    df, n = evidence.solution.df_resid, evidence.solution.moments.n
    rows, cooks_d, standardized = sums.extremes
    t = studentized(standardized, df)
    p = t_p(t, df - 1)
    matters = (cooks_d > OUTLIER_COOKS_D) | (standardized**2 > OUTLIER_SHARE * df)
    is_influential = (p * n < LEVEL) & matters
    for least_d, level in HIGH_COOKS_D:
        is_influential |= (cooks_d > least_d) & (p < level)
    chosen = np.flatnonzero(is_influential)
    if len(chosen) and df > 2:
        chosen = chosen[np.argsort(-cooks_d[chosen])][:MOST_LISTED]
        worst = chosen[0]
        words = Message(
            "findings.influential_row" if len(chosen) == 1 else "findings.influential_rows",
            rows=rows[chosen].tolist(),
            row=int(rows[worst]),
            d=number(cooks_d[worst], 2),
            t=number(t[worst], 2),
        )
        # A large D outranks any curve, which it may have caused, but never an overfit.
        yield _Ranked(6 + min(cooks_d[worst], 2.5), "influential_rows", words)


def _autocorrelation(evidence: Evidence, sums: ResidualSums) -> Iterator[_Ranked]:
    solution, order, dw = evidence.solution, sums.order, evidence.diagnostics.durbin_watson
    if evidence.covariance.spec.kind in ("hac", "cluster") or solution.df_resid < LEAST_LAG_DF:
        return
    # The lag 1 correlation r, from DW = 2 - 2r - (e[first]² + e[last]²) / Σ e².
    r = 1 - (dw + (order.first_e**2 + order.last_e**2) / sums.powers[1]) / 2
    # Without autocorrelation r has variance 1 / n, and k smooth columns bias it by up to -k / n.
    n = solution.moments.n
    corrected = r + (1 if r > 0 else len(solution.kept)) / n
    p = math.erfc(abs(corrected) * math.sqrt(n / 2))
    if abs(r) < LAG_CORRELATION or p >= LEVEL or corrected * r < 0:
        return
    if not _is_only_sorted(evidence, sums, r):
        key = "findings.autocorrelation" if r > 0 else "findings.alternation"
        words = Message(key, r=number(r, 2), dw=number(dw, 3), p=p_clause(p))
        yield _Ranked(5 + abs(r), "autocorrelation", words)


def _is_only_sorted(evidence: Evidence, sums: ResidualSums, r: float) -> bool:
    """Whether neighbours are alike because the rows are sorted by y, or by an x that curves."""
    rises, falls = sums.order.rises[1:], sums.order.falls[1:]
    is_monotone = (rises > 0) != (falls > 0)
    is_clock = is_monotone & (rises + falls > CLOCK_SHARE * evidence.solution.moments.n)
    if sums.order.y_is_sorted and not is_clock.any():
        return True
    curve = _curve(evidence, sums)
    if curve is None or not curve.share > CURVE_PART * r:
        return False
    monotone = dense_places(evidence.design)[:ORDERED_PREDICTORS][is_monotone]
    return len(monotone) > 0 if curve.place is None else curve.place in monotone


def _unequal_variance(evidence: Evidence, sums: ResidualSums) -> Iterator[_Ranked]:
    """Glejser's test: the absolute residual a on each variance regressor v, with Bonferroni."""
    n, a_sum, a_squares, v_sums, v_squares, products = sums.glejser
    s_vv, s_aa = v_squares - v_sums**2 / n, a_squares - a_sum**2 / n
    varies = s_vv > LEAST_NEW_SHARE * v_squares
    if not varies.any() or s_aa <= LEAST_NEW_SHARE * a_squares:
        return
    if evidence.solution.df_resid < LEAST_SPREAD_DF:
        return
    s_va = np.where(varies, products - v_sums * a_sum / n, 0.0)
    effects = s_va / np.sqrt(np.where(varies, s_vv, 1.0))
    is_square = np.zeros(len(effects), bool)
    is_square[1 : 2 + len(sums.squarable_terms)] = True
    best = int(np.argmax(np.abs(effects) * np.where(is_square, SQUARE_HANDICAP, 1.0)))
    r = effects[best] / math.sqrt(s_aa)
    change = abs(effects[best]) * math.sqrt(n) / a_sum  # slope × sd(v) / mean(a)
    p = float(t_p(r * math.sqrt((n - 2) / max(1 - r * r, LEAST_UNEXPLAINED)), n - 2))
    tests = len(np.unique(np.abs(effects[varies]).round(SAME_TEST_DECIMALS)))
    if p * tests >= LEVEL or change < SPREAD_CHANGE:
        return
    design = evidence.design
    place = [None, None, *sums.squarable_terms, *dense_places(design)][best]
    name = Message("findings.fitted_values") if place is None else design.names[place - 1]
    shape = "varies" if is_square[best] else "grows" if r > 0 else "shrinks"
    robust = evidence.covariance.spec.kind != "classical"
    advice = Message("findings.already_robust" if robust else "findings.try_robust")
    words = Message(f"findings.spread_{shape}", name=name, p=p_clause(p), advice=advice)
    yield _Ranked((2.5 if robust else 4) + min(change, 0.9), "unequal_variance", words)


def _non_normal(evidence: Evidence) -> Iterator[_Ranked]:
    tests = evidence.diagnostics
    skew, excess = tests.skew, tests.kurtosis - 3
    is_large = abs(skew) > LARGE_SKEW or abs(excess) > LARGE_EXCESS_KURTOSIS
    if tests.omnibus_p < NORMAL_LEVEL and is_large:
        is_skewed = abs(skew) > LARGE_SKEW and skew**2 > excess / 4
        shape = "skewed" if is_skewed else "heavy" if excess > 0 else "flat"
        described = Message(
            f"findings.{shape}", skew=number(skew, 2), kurtosis=number(tests.kurtosis, 3)
        )
        advice = Message("findings.try_box_cox" if is_skewed and skew > 0 else "findings.try_qq")
        p = p_clause(tests.omnibus_p)
        words = Message("findings.non_normal", shape=described, p=p, advice=advice)
        yield _Ranked(1, "non_normal", words)


def _collinearity(evidence: Evidence) -> Iterator[_Ranked]:
    design, solution = evidence.design, evidence.solution
    high = []
    for family in families(design):
        log_vif, df = log_gvif(solution, np.flatnonzero(np.isin(design.term_of, family)) + 1)
        if df and log_vif / df > math.log(HIGH_VIF):
            vif = math.exp(min(log_vif / df, LARGEST_LOG_VIF))
            high.append((vif, term_label(design.formula.terms[family[0]])))
    words: Message | None = None
    if high:
        high.sort(reverse=True)
        names = [Message("findings.vif", name=name, vif=number(vif, 3)) for vif, name in high]
        words = Message("findings.collinearity", names=first_few(names, MOST_LISTED))
    elif aliased_by_predictors := [
        design.names[place - 1]
        for place, relation in zip(solution.aliased, solution.relations.T, strict=True)
        if relation[1:].any()
    ]:
        words = Message("findings.aliased", names=first_few(aliased_by_predictors, MOST_LISTED))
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
        yield _Ranked(3, "collinearity", words)


def _few_clusters(evidence: Evidence) -> Iterator[_Ranked]:
    covariance = evidence.covariance
    if covariance.clusters and (count := min(covariance.clusters)) < FEW_CLUSTERS:
        name = covariance.spec.cluster[covariance.clusters.index(count)]
        yield _Ranked(5, "few_clusters", Message("findings.few_clusters", count=count, name=name))
