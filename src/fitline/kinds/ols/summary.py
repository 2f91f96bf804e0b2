"""The summary of a least squares fit."""

import math
from itertools import groupby, islice
from operator import itemgetter

import numpy as np

from fitline.formula.functions import calls
from fitline.formula.terms import Term, term_label
from fitline.inference.covariance import Covariance
from fitline.inference.relations import absorbing_terms, sum_text
from fitline.kinds.ols.model import OlsModel
from fitline.messages import Message, say
from fitline.messages.numbers import UNDEFINED, number, p_clause, p_value, share
from fitline.show import sections
from fitline.show.document import Document, Heading, Pairs, Paragraph
from fitline.show.sections import MOST_NOTES, MOST_ROWS


def summary(fit: OlsModel) -> Document:
    title = say("summary.wls" if fit.provenance.weights else "summary.ols")
    checked = not math.isnan(fit.diagnostics.durbin_watson)
    return [
        *sections.opening(fit, title),
        *coefficients(fit),
        *statistics(fit),
        *sections.hold_out(fit),
        *(residuals(fit) if checked else []),
        *sections.data_account(fit, notes(fit)),
        *sections.findings(fit, say("summary.no_findings") if checked else ""),
    ]


def coefficients(fit: OlsModel) -> Document:
    low, high = fit.bounds()
    columns = zip(
        fit.coef.items(), *(d.values() for d in (fit.se, fit.t, fit.p, low, high)), strict=True
    )
    rows = []
    for (name, b), se, t, p, least, most in islice(columns, MOST_ROWS):
        # Bounds need as many digits as it takes to tell them apart.
        digits = min(15, max(4, 2 + math.ceil(math.log10(abs(b) / se)))) if abs(b) > se > 0 else 4
        cells = [
            number(b),
            number(se, 4),
            number(t, 3),
            p_value(p),
            number(least, digits),
            number(most, digits),
        ]
        rows.append(
            [
                sections.term_name(name, fit),
                *(cells if b == b else [say("summary.aliased"), *[UNDEFINED] * 5]),
            ]
        )
    headers = [
        say(f"columns.{name}") for name in ("term", "estimate", "se", "t", "p", "low_95", "high_95")
    ]
    document: Document = [
        Heading(say("summary.coefficients")),
        *sections.abridged(headers, rows, len(fit.terms)),
    ]
    if fit.covariance.spec.kind != "classical":
        document.append(Paragraph(convention(fit.covariance), "note"))
    standardized = [(name, number(b, 4)) for name, b in fit.standardized.items() if b == b]
    if fit.df_model == 1 and fit.design.intercept:
        slope = next(b for name, b in fit.coef.items() if fit.terms[name] and b == b)
        document.append(
            Paragraph(
                say("summary.line", slope=number(slope), intercept=number(fit.estimates[0])), "note"
            )
        )
    if standardized:
        document += [Heading(say("summary.standardized")), Pairs(standardized[:MOST_ROWS])]
    return document


def convention(covariance: Covariance) -> str:
    choice = covariance.spec
    if choice.kind == "cluster":
        ways = [
            Message("summary.way", name=n, count=c)
            for n, c in zip(choice.cluster, covariance.clusters, strict=False)
        ]
        words = Message(
            "summary.cr1" if choice.correct else "summary.cr0", ways=ways or choice.cluster
        )
        if choice.correct and covariance.nested:
            words = Message("inference.nested", errors=words, count=covariance.nested)
    elif choice.kind == "hac":
        words = Message(
            "summary.hac_corrected" if choice.correct else "summary.hac", lags=choice.lags or 0
        )
    else:
        words = Message(f"summary.{choice.kind}")
    return say("summary.convention", errors=words, df=covariance.df)


def statistics(fit: OlsModel) -> Document:
    centring = "" if fit.design.intercept else "_uncentred"
    pairs = [(say("summary.r"), share(fit.r))] if fit.r == fit.r else []
    pairs += [
        (say(f"summary.r2{centring}"), share(fit.r2)),
        (say("summary.adj_r2"), share(fit.adj_r2)),
        (say("summary.sigma"), number(fit.sigma)),
        (say("summary.rss"), number(fit.rss)),
        (say("summary.f", df=fit.df_model, df_resid=fit.covariance.df), number(fit.f, 4)),
        (say("summary.f_p"), p_value(fit.f_p)),
        (say("summary.n"), f"{fit.n:,}"),
        (say("summary.df_resid"), f"{fit.df_resid:,}"),
        (say("summary.loglik"), _fixed(fit.loglik)),
        ("AIC", _fixed(fit.aic)),
        ("BIC", _fixed(fit.bic)),
        (say("summary.condition"), number(fit.condition_number)),
    ]
    return [Heading(say("summary.fit")), Pairs(pairs)]


def _fixed(value: float) -> str:
    """Likelihoods are compared by their differences, so large ones keep their decimals."""
    return f"{value:.2f}" if 100 <= abs(value) < math.inf else number(value, 5)


def residuals(fit: OlsModel) -> Document:
    tests = fit.diagnostics

    def tested(statistic: float, p: float) -> str:
        return f"{number(statistic, 3)} ({p_clause(p)})" if p == p else UNDEFINED

    pairs = [
        (say("summary.skew"), number(tests.skew, 3)),
        (say("summary.kurtosis"), number(tests.kurtosis, 4)),
        ("Durbin-Watson", number(tests.durbin_watson, 4)),
        (say("summary.loo_r2"), share(tests.loo_r2)),
        ("Omnibus", tested(tests.omnibus, tests.omnibus_p)),
        ("Jarque-Bera", tested(tests.jarque_bera, tests.jarque_bera_p)),
        ("Breusch-Pagan", tested(tests.breusch_pagan, tests.breusch_pagan_p)),
        ("RESET", tested(tests.reset, tests.reset_p)),
    ]
    return [Heading(say("summary.residuals")), Pairs(pairs)]


def notes(fit: OlsModel) -> list[str]:
    """Aliased terms, and what is undefined and why."""
    points = _alias_notes(fit)
    if fit.provenance.ones:
        points.append(say("summary.ones", name=fit.provenance.ones[0]))
    if not fit.design.intercept:
        points.append(say("summary.no_intercept"))
    if not fit.df_resid:
        points.append(say("summary.no_df", n=fit.n))
    elif not fit.solution.tss:
        points.append(say("summary.constant_response", name=fit.response))
    elif fit.solution.is_exact:
        points.append(say("summary.exact" if not fit.solution.rss else "summary.nearly_exact"))
    elif math.isnan(fit.diagnostics.durbin_watson):
        points.append(say("summary.unchecked"))
    if fit.covariance.full_leverage_rows:
        points.append(say("summary.full_leverage", rows=fit.covariance.full_leverage_rows))
    elif fit.covariance.meat is not None and (np.isnan(fit.errors) > np.isnan(fit.estimates)).any():
        points.append(say("summary.unseen_errors"))
    if fit.covariance.clipped:
        points.append(say("summary.clipped"))
    return points


def _alias_notes(fit: OlsModel) -> list[str]:
    """A note for each aliased column, or one for a term whose columns are all absorbed alike."""
    design, aliases = fit.design, fit.aliases
    owners = design.term_of[fit.solution.aliased - 1].tolist()
    absorbing = absorbing_terms(design, fit.solution)
    points: list[str] = []
    told = 0
    for owner, group in groupby(zip(owners, aliases, absorbing, strict=True), itemgetter(0)):
        _, names, causes = zip(*group, strict=True)
        is_whole = len(names) == np.count_nonzero(design.term_of == owner)
        if is_whole and causes[0] and len(set(causes)) == 1 and len(points) < MOST_NOTES:
            points.append(_absorbed(term_label(design.formula.terms[owner]), causes[0]))
            told += len(names)
            continue
        for name, cause in islice(zip(names, causes, strict=True), MOST_NOTES - len(points)):
            points.append(_absorbed(name, cause) if cause else _alias(fit, name, aliases[name]))
            told += 1
    if len(aliases) > told:
        points.append(say("summary.more_aliased", count=len(aliases) - told))
    return points


def _absorbed(name: str, terms: tuple[Term, ...]) -> str:
    key = "summary.alias_within" if len(terms) == 1 else "summary.alias_between"
    return say(key, name=name, terms=[_as_columns(term, name) for term in terms])


def _as_columns(term: Term, beside: str) -> str:
    """Without C(), unless that is all that tells it from the column `beside` it."""
    bare = term_label(tuple(f.parts[0] if calls(f, "C") else f for f in term))
    return term_label(term) if bare == beside else bare


def _alias(fit: OlsModel, name: str, relation: dict[str, float]) -> str:
    named = {term if fit.terms[term] else "": b for term, b in relation.items()}
    key = "alias_zero" if not named else "alias" if any(named) else "alias_constant"
    return say(f"summary.{key}", name=name, relation=sections.shortened(sum_text(named)))
