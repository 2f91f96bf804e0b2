"""A result in plain words and a few key figures, for the top of its report."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl

from fitline.fitting.survey import LOGS
from fitline.formula.syntax import Node, written
from fitline.kinds.compare.model import Ranking
from fitline.kinds.compare.view import learning_verdict, verdict
from fitline.kinds.learning.model import LearningErrors
from fitline.kinds.ols.model import OlsModel
from fitline.kinds.pcr.model import PcrModel
from fitline.kinds.penalized.model import PenalizedModel
from fitline.kinds.select.model import SelectedModel
from fitline.messages import Message, say
from fitline.messages.numbers import number, p_clause, p_value, share
from fitline.models.groups import GroupSet
from fitline.models.model import Model
from fitline.models.regularized import RegularizedModel
from fitline.show.comparable import incomparable_terms
from fitline.show.inputs import bare
from fitline.show.plots.request import percent

MOST_EFFECTS = 3
MOST_GROUP_TERMS = 3
# Beyond a factor of 1000, a fall reads as 100% and a rise says little, so the logarithm is given.
LARGEST_LOG_CHANGE = math.log(1000)


def method_of(result: Any) -> str:
    function = result.provenance.call.function
    if isinstance(result, Ranking | LearningErrors):
        return say("remedies.comparison" if function == "compare" else "remedies.learning_curve")
    if function == "ols":
        return say("summary.wls" if result.provenance.weights else "summary.ols")
    return say(f"remedies.model_{function}")


def sentences(result: Any, level: float) -> list[str]:
    if isinstance(result, LearningErrors):
        return [learning_verdict(result)]
    if isinstance(result, GroupSet):
        return list(_of_groups(result))
    if isinstance(result, Ranking):
        own = next(entry for entry in result.entries if entry.model == result.recommended)
        unseen = say("report.unseen", rmse=number(own.rmse, 3), r2=share(own.r2, 3))
        return [verdict(result), unseen, *_effects(result.best, level), *_weighting(result)]
    return [
        *_choice(result),
        *_effects(result, level),
        *_quality(result, level),
        *_weighting(result),
    ]


def key_figures(result: Any) -> list[tuple[str, str]]:
    if isinstance(result, GroupSet):
        rows = f"{_fitted(result)['n'].sum():,}"
        return [(say("report.groups"), f"{len(result):,}"), (say("summary.n"), rows)]
    figures = {}
    if isinstance(result, LearningErrors):
        figures["remedies.test_rmse"] = number(result.test_rmse[-1], 4)
        figures["remedies.train_rmse"] = number(result.train_rmse[-1], 4)
    elif isinstance(result, Ranking):
        own = next(entry for entry in result.entries if entry.model == result.recommended)
        figures["plots.cv_rmse"] = number(own.rmse, 4)
        figures["report.cv_r2"] = share(own.r2)
        figures["remedies.predictors"] = f"{own.predictors:,}"
    elif isinstance(result, OlsModel):
        figures["summary.r2" + "_uncentred" * (not result.design.intercept)] = share(result.r2)
        if result.r == result.r:
            figures["summary.r"] = share(result.r)
        else:
            figures["summary.adj_r2"] = share(result.adj_r2)
        figures["summary.sigma"] = number(result.sigma, 4)
        if result.test is None:
            figures["summary.f_p"] = p_value(result.f_p)
    else:
        uncentred = "_uncentred" * (not result.design.intercept)
        figures[f"remedies.train_r2{uncentred}"] = share(result.r2)
        if result.tuning is not None:
            figures["plots.cv_rmse"] = number(result.tuning.rmse, 4)
        if isinstance(result, PenalizedModel):
            figures["remedies.alpha"] = number(result.alpha, 4)
    if isinstance(result, Model) and result.test is not None:
        figures["remedies.test_rmse"] = number(result.test.rmse, 4)
    figures["summary.n"] = f"{result.n:,}"
    return [(say(key), value) for key, value in figures.items() if value != number(math.nan)]


def _choice(fit: Model) -> Iterator[str]:
    if isinstance(fit, SelectedModel):
        yield say("report.selected", count=len(fit.selected), total=fit.offered)
    elif isinstance(fit, PcrModel):
        kept = _as_percent(float(fit.explained[: fit.components].sum()))
        yield say("report.components", count=fit.components, total=len(fit.explained), share=kept)
    elif isinstance(fit, PenalizedModel) and not fit.alpha:
        yield say("report.unpenalized")
    elif isinstance(fit, PenalizedModel):
        key = "report.sparse" if fit.l1_ratio and fit.used < fit.design.width else "report.shrunk"
        yield say(key, alpha=number(fit.alpha, 4), count=fit.used, total=fit.design.width)


def _as_percent(part: float) -> str:
    """Only the whole is 100%. Digits past the fourteenth are rounding."""
    return f"{100 * float(share(round(part, 14), 3)):.14g}%"


def _quality(fit: Model, level: float) -> Iterator[str]:
    r2, miss = getattr(fit, "r2", math.nan), number(fit.train.rmse, 3)
    if not fit.design.width and fit.design.intercept:
        yield say("report.mean_only", y=fit.response, mean=number(fit.estimates[0]), rmse=miss)
    elif r2 != r2:
        yield say("summary.constant_response", name=fit.response)
    elif isinstance(fit, OlsModel) and not fit.df_resid:
        yield say("summary.no_df", n=fit.n)
    elif fit.design.intercept:
        yield say("report.explains", share=_as_percent(r2), y=fit.response, rmse=miss)
    else:
        yield say("report.misses", y=fit.response, rmse=miss)
    if isinstance(fit, OlsModel) and fit.df_model > 1 and fit.f_p == fit.f_p:
        # With no intercept the test is against zero, which a large mean alone would pass.
        key = "overall" if fit.design.intercept else "nonzero"
        key = key if fit.f_p < 1 - level else f"no_{key}"
        yield say(f"report.{key}", p=p_clause(fit.f_p), size=number(1 - level))
    if isinstance(fit, RegularizedModel) and fit.tuning is not None:
        yield say("report.unseen", rmse=number(fit.tuning.rmse, 3), r2=share(fit.tuning.r2, 3))
    if fit.test is not None and fit.test.n:
        yield say("report.held_out", count=fit.test.n, rmse=number(fit.test.rmse, 3))


def _weighting(result: Any) -> list[str]:
    name = result.provenance.weights
    return [] if name is None else [say("report.weighted", name=name)]


def _logged(node: Node) -> float | None:
    """For the logarithm of a column, the natural logarithm of its base."""
    is_log = node.kind == "call" and node.value in LOGS and node.value != "log1p"
    return LOGS[node.value] if is_log and node.parts[0].kind == "name" else None


def _plain_terms(fit: Model) -> Iterator[tuple[str, Message, float]]:
    """Each column that can change alone: its name, the change in words, and its size.

    A predictor that is also in a power or an interaction has no one effect to put in words.
    """
    design = fit.design
    uses = Counter(name for term in design.formula.terms for f in term for name in f.names())
    keys = set(design.keys)
    for name, ((factor, choice), *others) in zip(design.names, design.keys, strict=True):
        if others or any(uses[own] > 1 for own in factor.names()):
            continue
        x = written(bare(factor), quote=False)
        if factor in design.levels:
            reference = design.levels[factor][0]
            # Without an intercept, a factor's coefficients may be its levels' own means.
            if ((factor, reference),) not in keys:
                yield name, Message("report.at_level", x=x, level=choice, reference=reference), 1.0
        elif factor.kind == "name":
            yield (
                name,
                Message("report.per_day" if x in design.dates else "report.per_unit", x=x),
                1.0,
            )
        elif (base := _logged(factor)) and factor.parts[0].value not in design.dates:
            yield name, Message("report.per_doubling", x=factor.parts[0].value), math.log(2) / base


def _effects(fit: Model, level: float) -> Iterator[str]:
    coef = fit.coef
    terms = [term for term in _plain_terms(fit) if abs(coef[term[0]]) > 0]
    low = high = p = dict.fromkeys(coef, math.nan)
    if isinstance(fit, OlsModel):
        # Where a column stands in for an aliased one, its coefficient is not its own effect.
        shared = {name for relation in fit.aliases.values() for name in relation}
        terms, t = [term for term in terms if term[0] not in shared], fit.t
        terms.sort(key=lambda term: 0 if math.isnan(t[term[0]]) else -abs(t[term[0]]))
        (low, high), p = fit.bounds(level), fit.p
    elif len(terms) > MOST_EFFECTS:
        return  # with no tests, nothing says which of them matter most
    for name, step, size in terms[:MOST_EFFECTS]:
        change, ends = _change(fit, coef[name] * size, low[name] * size, high[name] * size)
        evidence = Message("report.evidence", level=percent(level), p=p_clause(p[name]), **ends)
        yield say(
            "report.unclear_effect" if low[name] < 0 < high[name] else "report.effect",
            step=step,
            change=change,
            others=Message("report.others_fixed") if len(fit.design.formula.terms) > 1 else "",
            evidence=evidence if p[name] == p[name] and fit.rss > 0 else "",
        )


def _change(fit: Model, value: float, low: float, high: float) -> tuple[Message, dict[str, str]]:
    """A change in the response in words, and its interval with the signs that the table has."""
    response, way = fit.design.formula.responses[0], "higher" if value > 0 else "lower"
    y, unit, base = fit.response, "", _logged(response)
    # Enough digits to tell the ends of the interval apart.
    ratio = abs(value) / (high - low) if high > low else 1.0
    digits = min(8, max(3, 2 + math.ceil(math.log10(max(ratio, 1.0)))))
    if base and not any(abs(own) * base > LARGEST_LOG_CHANGE for own in (value, low, high)):
        y, unit = response.parts[0].value, "%"
        value, low, high = (100 * math.expm1(own * base) for own in (value, low, high))
    elif y in fit.design.dates:
        way = "later" if value > 0 else "earlier"
    size, *ends = (number(own, digits) + unit for own in (abs(value), low, high))
    return Message(f"report.{way}", y=y, size=size), dict(zip(("low", "high"), ends, strict=True))


def _fitted(groups: GroupSet) -> pl.DataFrame:
    return groups.statistics().filter(pl.col("status") != "failed")


def _of_groups(groups: GroupSet) -> Iterator[str]:
    count = len(_fitted(groups))
    key = "report.in_groups" if count == len(groups) else "report.in_some_groups"
    yield say(key, count=count, total=len(groups), by=groups.by)
    table = groups.table().filter(pl.col("estimate").is_not_nan())
    # A range needs two groups, in which the coefficient means the same.
    table = table.filter(pl.len().over("term") > 1)
    skipped = {"Intercept", *incomparable_terms(groups)}
    terms = [term for term in table["term"].unique(maintain_order=True) if term not in skipped]
    for term in terms[:MOST_GROUP_TERMS]:
        own = table.filter(pl.col("term") == term).sort("estimate")
        ends: dict[str, object] = {}
        for side, at in (("low", 0), ("high", -1)):
            ends[side] = number(own["estimate"][at], 4)
            ends[f"{side}_group"] = list(map(str, own.row(at)[: len(groups.by)]))
        yield say("report.group_range", term=term, **ends)
