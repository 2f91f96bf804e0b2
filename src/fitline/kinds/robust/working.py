"""The working of a Huber fit: its weights, and the weighted normal equations that they give."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fitline.kinds.robust.loss import BEND, NORMAL_MEDIAN, reweighted
from fitline.kinds.robust.model import RobustModel
from fitline.messages import say
from fitline.show.document import Document, Heading, Paragraph, Table
from fitline.show.explain.textbook import Textbook
from fitline.show.explain.writing import (
    MOST_TERMS,
    beside_the_fit,
    by_route,
    figure,
    matrix,
    part,
    steps,
)
from fitline.show.mathml import Math
from fitline.show.sections import term_name


@dataclass(frozen=True)
class HuberWorking:
    fit: RobustModel
    book: Textbook  # of the rows with their final weights
    outliers: list[tuple[Any, ...]]

    @classmethod
    def of(cls, fit: RobustModel) -> "HuberWorking":
        outliers = fit.outliers().head(MOST_TERMS).rows()  # this pass checks the rows, too
        step = partial(reweighted, fit.solution, fit.scale, 0.0)
        return cls(
            fit, Textbook.of(fit, replace(fit.own_rows(), seal=None).through(step)), outliers
        )

    @property
    def routes(self) -> dict[str, dict[str, float]]:
        return by_route(self.book.names, {"normal": self.book.routes["normal"]})

    def document(self) -> Document:
        fit, book = self.fit, self.book
        names, found = [term_name(name, fit) for name in book.names], book.routes["normal"]
        residual = "e" if fit.provenance.weights is None else "sqrt(v)*e"
        rows = [[str(row), figure(e, 6), figure(w, 4)] for row, e, w in self.outliers]
        table = Table([say("columns.row"), Math("e"), Math("w")], rows)
        own = (
            []
            if fit.provenance.weights is None
            else [Paragraph(say("robust.own_weights", name=fit.provenance.weights))]
        )
        least: Document = [Paragraph(say("robust.least_weights")), table]
        return [
            Heading(say("robust.weights")),
            Paragraph(say("robust.loss", bend=BEND)),
            *own,
            steps("m", figure(NORMAL_MEDIAN * fit.scale, 7)),
            steps("s", f"m / {NORMAL_MEDIAN}", figure(fit.scale, 7)),
            Paragraph(say("robust.past_the_bend")),
            steps(
                "w",
                f"{BEND}*s / abs({residual})",
                f"{figure(BEND * fit.scale, 7)} / abs({residual})",
            ),
            *(least if rows else []),
            part("normal"),
            Paragraph(say("robust.fixed_point")),
            steps("X^T*W*X*b", "X^T*W*y"),
            matrix("X^T*W*X", book.raw[:-1, :-1], names),
            matrix("X^T*W*y", book.raw[:-1, -1], names),
            matrix("b", found, names),
            *beside_the_fit(fit, book.names, {"normal": found}, {"normal": book.digits["normal"]}),
        ]


@dataclass(frozen=True)
class ExactWorking:
    """With a scale of zero there are no weights to work out."""

    fit: RobustModel

    @property
    def routes(self) -> dict[str, dict[str, float]]:
        return {}

    def document(self) -> Document:
        return [Paragraph(say("robust.no_weights", count=len(self.fit.outliers()), n=self.fit.n))]
