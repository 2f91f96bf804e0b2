"""The summaries of fits that shrink or select."""

from collections.abc import Iterable

import numpy as np

from fitline.kinds.pcr.model import PcrModel
from fitline.kinds.penalized.model import PenalizedModel
from fitline.kinds.select.model import SelectedModel
from fitline.messages import Message, say
from fitline.messages.numbers import number, share
from fitline.models.regularized import RegularizedModel
from fitline.show import sections
from fitline.show.document import Document, Heading, Pairs, Paragraph
from fitline.show.sections import MOST_ROWS

MOST_NAMES = 20


def penalized(fit: PenalizedModel) -> Document:
    pairs = [(say("remedies.alpha"), number(fit.alpha))]
    if fit.penalty == "elastic_net":
        pairs.append((say("remedies.l1_ratio"), number(fit.l1_ratio)))
    if fit.l1_ratio:
        pairs.append((say("remedies.not_zero"), f"{fit.used:,} / {fit.design.width:,}"))
    notes = [say("remedies.standardized" if fit.standardize else "remedies.not_standardized")]
    if fit.l1_ratio * fit.alpha:
        notes.append(say("remedies.optimality", miss=number(fit.optimality, 1)))
    return _summary(fit, say(f"remedies.model_{fit.penalty}"), pairs, notes, [])


def components(fit: PcrModel) -> Document:
    kept, count = fit.components, len(fit.explained)
    pairs = [
        (say("remedies.components"), f"{kept:,} / {count:,}"),
        (say("remedies.variance_kept"), f"{fit.explained[:kept].sum():.1%}"),
    ]
    shown = min(count, kept + 3)
    columns = zip(fit.explained, np.cumsum(fit.explained), np.cumsum(fit.explained_y), strict=True)
    rows = [
        [f"{at}{' *' * (at == kept)}", f"{own:.2%}", f"{total:.2%}", share(r2)]
        for at, (own, total, r2) in zip(range(1, shown + 1), columns, strict=False)
    ]
    headers = [say(f"remedies.{name}") for name in ("component", "explained", "cumulative")]
    table = sections.abridged([*headers, say("columns.r2")], rows)
    notes = [say("remedies.of_correlations" if fit.standardize else "remedies.of_covariances")]
    detail: Document = [Heading(say("remedies.components")), *table] if rows else []
    return _summary(fit, say("remedies.model_pcr"), pairs, notes, detail)


def selected(fit: SelectedModel) -> Document:
    pairs = [
        (say("remedies.terms_kept"), f"{len(fit.selected):,} / {fit.offered:,}"),
        (say("summary.sigma"), number(fit.sigma)),
    ]
    by_steps = fit.method != "best" and fit.criterion in ("aic", "bic")
    measures = [fit.criterion] if fit.criterion in ("aic", "bic") else []
    rows = []
    for place, model in enumerate(fit.visited()):
        change = model["step"] or _start(model["terms"], fit.offered)
        cells = [share(model["r2"]), *(f"{model[name]:.2f}" for name in measures)]
        mark = "* " if model["chosen"] else "  "
        rows.append([mark + sections.shortened(change, 46), str(model["size"]), *cells])
        if not by_steps and place >= max(fit.chosen + 5, 15):
            break
    headers = [
        say("remedies.change"),
        say("remedies.size"),
        say("columns.r2"),
        *map(str.upper, measures),
    ]
    detail: Document = [
        Heading(say("remedies.steps" if by_steps else "remedies.each_size")),
        *sections.abridged(headers, rows),
        *([] if fit.complete else [Paragraph(say("remedies.incomplete"), "note")]),
    ]
    how = Message(f"remedies.method_{fit.method}"), Message(f"remedies.by_{fit.criterion}")
    return _summary(fit, say("remedies.selection", method=how[0], by=how[1]), pairs, [], detail)


def note_of(sentences: Iterable[str]) -> Paragraph:
    return Paragraph(" ".join(sentences).replace("。 ", "。"), "note")


def _start(terms: list[str], offered: int) -> str:
    if not terms or len(terms) == offered:
        return say("remedies.all_terms" if terms else "remedies.no_terms")
    return " + ".join(terms)


def _summary(
    fit: RegularizedModel,
    title: str,
    pairs: list[tuple[str, str]],
    notes: list[str],
    detail: Document,
) -> Document:
    centring = "" if fit.design.intercept else "_uncentred"
    pairs = [*pairs, (say(f"remedies.train_r2{centring}"), share(fit.r2))]
    pairs += [(say("summary.rss"), number(fit.rss)), (say("summary.n"), f"{fit.n:,}")]
    return [
        *sections.opening(fit, title),
        *_coefficients(fit),
        Heading(say("summary.fit")),
        Pairs(pairs),
        *([note_of(notes)] if notes else []),
        *detail,
        *_validation(fit),
        *sections.hold_out(fit),
        *sections.data_account(fit),
        *sections.findings(fit),
    ]


def _coefficients(fit: RegularizedModel) -> Document:
    coef = fit.coef
    zero = [name for name, b in coef.items() if b == 0 and fit.terms[name]]
    shown = [(name, b) for name, b in coef.items() if b != 0 or not fit.terms[name]]
    rows = [
        [sections.term_name(name, fit), number(b) if b == b else say("summary.aliased")]
        for name, b in shown[:MOST_ROWS]
    ]
    headers = [say("columns.term"), say("columns.estimate")]
    document: Document = [Heading(say("summary.coefficients"))]
    document += sections.abridged(headers, rows, len(shown))
    if zero:
        names = [*zero[:MOST_NAMES], *["..."] * (len(zero) > MOST_NAMES)]
        document.append(Paragraph(say("remedies.zero", count=len(zero), names=names), "note"))
    why = "selection" if isinstance(fit, SelectedModel) else "shrinkage"
    return [*document, Paragraph(say(f"remedies.no_p_after_{why}"), "note")]


def _validation(fit: RegularizedModel) -> Document:
    tuning = fit.tuning
    if tuning is None:
        return []
    se = float(tuning.se[tuning.chosen]) / (2 * tuning.rmse) if tuning.rmse else 0.0
    pairs = [
        ("RMSE", f"{number(tuning.rmse)} +/- {number(se, 2)}"),
        (say("columns.r2"), share(tuning.r2)),
    ]
    words = [say(f"remedies.folds_{tuning.kind}", count=tuning.folds)]
    if len(tuning.candidates) > 1:
        rule = "steadied" if tuning.steadied else tuning.rule
        words.append(say(f"remedies.rule_{rule}", count=len(tuning.candidates)))
        words.append(say("remedies.optimistic"))
    return [Heading(say("remedies.validation")), Pairs(pairs), note_of(words)]
