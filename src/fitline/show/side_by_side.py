"""The table of several fits, as papers print it."""

from collections.abc import Mapping

from fitline.kinds.ols.model import OlsModel
from fitline.messages import say
from fitline.messages.numbers import number, share
from fitline.models.model import Model
from fitline.show.document import Document, Paragraph, Table


def document(named: Mapping[str, Model]) -> Document:
    fits = list(named.values())
    columns = [_cells(fit) for fit in fits]
    rows = [[say("nested.response"), *(fit.response for fit in fits)]]
    for term in dict.fromkeys(term for column in columns for term in column):
        estimates, errors = zip(*(column.get(term, ("", "")) for column in columns), strict=True)
        rows.append([say("summary.intercept") if term == "Intercept" else term, *estimates])
        rows += [["", *errors]] if any(errors) else []
    statistics = [_statistics(fit) for fit in fits]
    for label in dict.fromkeys(label for own in statistics for label in own):
        rows.append([label, *(own.get(label, "") for own in statistics)])
    notes = [say("nested.stars")]
    if len({(fit.n, fit.response, fit.design.intercept) for fit in fits}) > 1:
        notes.append(say("nested.unlike"))
    return [Table(["", *named], rows), *(Paragraph(note, "note") for note in notes)]


def _cells(fit: Model) -> dict[str, tuple[str, str]]:
    if not isinstance(fit, OlsModel):
        return {term: (number(b, 4), "") for term, b in fit.coef.items()}
    return {
        term: (
            number(b, 4) + "*" * sum(p < level for level in (0.05, 0.01, 0.001)),
            f"({number(se, 3)})",
        )
        if b == b
        else (say("summary.aliased"), "")
        for (term, b), se, p in zip(fit.coef.items(), fit.se.values(), fit.p.values(), strict=True)
    }


def _statistics(fit: Model) -> dict[str, str]:
    found = {say("summary.n"): f"{fit.n:,}"}
    if not isinstance(fit, OlsModel):
        return found | {
            say("summary.r2"): share(fit.train.r2),
            say("nested.method"): fit.provenance.call.function,
        }
    choice = fit.covariance.spec
    errors = say("summary.classical") if choice.kind == "classical" else choice.kind.upper()
    return found | {
        say("summary.r2" if fit.design.intercept else "summary.r2_uncentred"): share(fit.r2),
        say("summary.adj_r2"): share(fit.adj_r2),
        "AIC": number(fit.aic),
        "BIC": number(fit.bic),
        say("columns.se"): say("nested.clustered", names=choice.cluster)
        if choice.cluster
        else errors,
    }
