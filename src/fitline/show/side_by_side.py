"""The table of several fits, as papers print it."""

import math
from collections.abc import Mapping
from typing import Any

from fitline.messages import say
from fitline.messages.numbers import number
from fitline.models.model import Model
from fitline.show.document import Document, Paragraph, Table
from fitline.show.views.fit import FitView


def document(named: Mapping[str, FitView[Any]]) -> Document:
    fits = [view.analysis for view in named.values()]
    columns = [_cells(fit) for fit in fits]
    rows = [[say("nested.response"), *(fit.response for fit in fits)]]
    for term in dict.fromkeys(term for column in columns for term in column):
        estimates, errors = zip(*(column.get(term, ("", "")) for column in columns), strict=True)
        rows.append([say("summary.intercept") if term == "Intercept" else term, *estimates])
        rows += [["", *errors]] if any(errors) else []
    statistics = [
        {say("summary.n"): f"{view.analysis.n:,}"} | view.statistics() for view in named.values()
    ]
    for label in dict.fromkeys(label for own in statistics for label in own):
        rows.append([label, *(own.get(label, "") for own in statistics)])
    notes = [say("nested.stars")]
    if len({(fit.n, fit.response, fit.design.intercept) for fit in fits}) > 1:
        notes.append(say("nested.unlike"))
    return [Table(["", *named], rows), *(Paragraph(note, "note") for note in notes)]


def _cells(fit: Model) -> dict[str, tuple[str, str]]:
    """Each coefficient with its stars, and its standard error."""
    if fit.estimate is None:
        return {term: (number(b, 4), "") for term, b in fit.coef.items()}
    cells, errors, p = {}, fit.se, fit.p
    for term, b in fit.coef.items():
        stars = "*" * sum(p[term] < level for level in (0.05, 0.01, 0.001))
        shown = number(b, 4) + stars, f"({number(errors[term], 3)})"
        cells[term] = (say("summary.aliased"), "") if math.isnan(b) else shown
    return cells
