"""`explain`: a result's worked solutions, as text that a notebook can also typeset."""

import re
from typing import Any

from fitline.messages import say, typeset
from fitline.show import html, sections, text
from fitline.show.document import Document, Element, Paragraph, Table
from fitline.show.explain.writing import document_of, words
from fitline.show.mathml import Math
from fitline.show.printing import Printed, printable
from fitline.show.views.view import View


class Working(Printed):
    """A worked solution: text, which a notebook typesets.

    `routes` has the coefficients that each route arrives at; for several fits, by name.
    """

    routes: dict[str, Any]
    html: str

    @classmethod
    def of(cls, view: View[Any]) -> "Working":
        worked, left_out = view.worked()
        fits = {name: fit for name, (fit, _) in worked.items()}
        solved = {name: own for name, (_, own) in worked.items()}

        def document() -> Document:
            blocks: Document = []
            for name, fit in fits.items():
                title = say("explain.title_of", name=name) if name else say("explain.title")
                blocks += [*sections.opening(fit, title), *document_of(solved[name])]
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
