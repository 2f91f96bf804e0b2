"""`explain`: a result's worked solutions, as text that a notebook can also typeset."""

import re
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.kinds.compare.model import Ranking
from fitline.kinds.pcr.model import PcrModel
from fitline.kinds.penalized.model import PenalizedModel
from fitline.messages import say, typeset
from fitline.models.groups import GroupSet
from fitline.models.model import Model
from fitline.models.responses import ResponseSet
from fitline.results.result import Printed, printable
from fitline.show import html, sections, text
from fitline.show.document import Document, Element, Paragraph, Table
from fitline.show.explain.least_squares import LeastSquaresWorking
from fitline.show.explain.standardized import StandardizedWorking, columns_used
from fitline.show.explain.textbook import Textbook
from fitline.show.explain.writing import Solved, words
from fitline.show.mathml import Math
from fitline.show.members import fitted_groups

MOST_COLUMNS = 2_500
MOST_GROUPS = 6


class Working(Printed):
    """`routes` has the coefficients that each route arrives at; for several fits, by name."""

    routes: dict[str, Any]
    html: str

    @classmethod
    def of(cls, result: Any) -> "Working":
        fits, left_out = _fits(result)
        solved = {name: solution(fit) for name, fit in fits.items()}

        def document() -> Document:
            blocks: Document = []
            for name, fit in fits.items():
                title = say("explain.title_of", name=name) if name else say("explain.title")
                blocks += [*sections.opening(fit, title), *written(solved[name])]
            return blocks + [words("more_groups", count=left_out)] * (left_out > 0)

        blocks = document()
        parts = map(_as_text, blocks, [None, *blocks])
        working = cls(text.render([block for own in parts for block in own]))
        routes = {name: own.routes for name, own in solved.items()}
        working.routes = dict(routes.get("", routes))
        with typeset():
            working.html = html.for_notebook(document())
        return working

    def __str__(self) -> str:
        return printable(self[:])

    def _repr_html_(self) -> str:
        return self.html


def width_of(fit: Model) -> int:
    """The order of the system that the working solves."""
    if isinstance(fit, PenalizedModel | PcrModel) and not fit.design.sparse:
        return len(columns_used(fit))
    return fit.design.width


def solution(fit: Model) -> Solved:
    if not fit.has_rows:
        raise FitlineError("explain.needs_rows")
    if width_of(fit) > MOST_COLUMNS:
        raise FitlineError("explain.too_wide", count=width_of(fit), limit=MOST_COLUMNS)
    if np.isnan(list(fit.coef.values())).all():
        raise FitlineError("explain.no_coefficients")
    if isinstance(fit, PenalizedModel | PcrModel):
        return StandardizedWorking.of(fit)
    return LeastSquaresWorking(Textbook.of(fit))


def written(solved: Solved) -> Document:
    # A textbook formula may overflow or divide by zero, and the working then shows that it did.
    with np.errstate(all="ignore"):
        return solved.document()


def _fits(result: Any) -> tuple[dict[str, Model], int]:
    """The fits to be worked, by name, and how many groups are left out."""
    if isinstance(result, ResponseSet):
        found = {response: _fits(own) for response, own in result.items()}
        return {
            ", ".join(filter(None, (response, name))): fit
            for response, (fits, _) in found.items()
            for name, fit in fits.items()
        }, sum(count for _, count in found.values())
    if isinstance(result, GroupSet):
        if not (fits := fitted_groups(result, MOST_GROUPS)):
            raise FitlineError("explain.no_coefficients")
        return fits, len(result) - len(fits)
    if not isinstance(result, Model | Ranking):
        raise FitlineError("explain.not_a_model")
    return {"": result.best if isinstance(result, Ranking) else result}, 0


def _as_text(block: Element, before: Element | None) -> Document:
    """A chain of equalities that is too long for a line gets a line for each side."""
    if not (isinstance(block, Paragraph) and isinstance(block.text, Math)):
        return [block]
    after_words = not isinstance(before, Table)
    (_, first), *rest = block.text.sides
    if len(block.text) + 2 <= text.WIDTH or not rest:
        return [Paragraph(f"  {block.text}", "note" if after_words else "plain")]
    lines = []
    for margin, (sign, side) in zip([first, *[" " * len(first)] * len(rest)], rest, strict=False):
        pieces = re.split(r"(?= / \(| [-+] (?![^(]*\)))", side)
        lines += text.wrap(side, f"  {margin} {sign} ", " " * (len(first) + 7), pieces)
    styles = ["note" if after_words else "plain", *["note"] * len(lines)]
    return list(map(Paragraph, lines, styles))
