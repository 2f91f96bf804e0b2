"""What every result can be turned into. `show` is imported late, so fitting never loads it."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError
from fitline.fitting.options import checked_language
from fitline.messages import say, speaking, typeset

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fitline.show.document import Document
    from fitline.show.working import Working


class Printed(str):
    """A string that a prompt or a notebook shows as it is, without quotes and escapes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def printable(text: str) -> str:
    """A console in GBK or cp1252 cannot print every column name; spell out what it lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


class Shown:
    """A result that lays itself out as a document, which text and HTML then render alike."""

    @property
    def lang(self) -> str | None:
        """The language that the result was asked for in."""
        return None

    def document(self) -> "Document":
        """The summary's content, in the language being spoken."""
        raise NotImplementedError

    def summary(self, lang: str | None = None) -> str:
        """The summary as text, 80 columns wide."""
        from fitline.show.text import render

        with speaking(checked_language(lang) or self.lang):
            return Printed(render(self.document()))

    def __str__(self) -> str:
        from fitline.show.text import render

        with speaking(self.lang):
            return printable(render(self._displayed()))

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from fitline.show.html import for_notebook

        with speaking(self.lang), typeset():
            return for_notebook(self._displayed())

    def outline(self) -> "Document":
        """What can be said without the rows."""
        return self.document()

    def _displayed(self) -> "Document":
        """Merely showing a result must not fail because its data have changed since."""
        from fitline.show.document import Paragraph

        try:
            return self.document()
        except FitlineError as error:
            if error.message.key != "data.changed":
                raise
            return [*self.outline(), Paragraph(say("reading.not_checked"), "note")]


class Result(Shown):
    """A fit, or several."""

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that were read, which must not be written over."""
        return ()

    def to_dict(self) -> dict[str, Any]:
        """The members as strict JSON values, with None for what is undefined."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `fitline.load` opens. It holds no rows."""
        from fitline.storage.model_file import save

        save(self, path)

    def plot(self, kind: str | None = None, *, lang: str | None = None, **options: Any) -> "Figure":
        """The natural picture of this result, or one of a named kind, as a Matplotlib figure.

        kind: "fit", "data", "actual", "coefficients", "added", "diagnostics", "residuals", "qq",
            "scale_location", "leverage", "path", "cv", "variance", "steps", "comparison" or
            "learning".
        path: also write it as .png, .svg or .pdf. `plot("out.png")` is short for this.
        ax: draw on these axes, one for each panel, instead of on a new figure.
        title, xlabel, ylabel, xlim, ylim, size: words, limits, and the figure's size in inches.
        predict: for "fit", new rows to mark, in any form that `predict` takes.
        level, bands: the level of the bands and intervals; `bands=False` leaves them out.
        terms, standardized: for "coefficients" and "added".
        """
        from fitline.show.plots.choosing import plot

        with speaking(checked_language(lang) or self.lang), typeset():
            return plot(self, kind, options)

    def report(
        self, path: str | os.PathLike[str], *, lang: str | None = None, **options: Any
    ) -> Path:
        """Write one self-contained HTML page, and return its path.

        title: the page's heading.
        predict: new rows to mark on the plot. The calculator starts at the first.
        level: of the bands and of the calculator's intervals.
        xlabel, ylabel, xlim, ylim: for the main plot.
        """
        from fitline.show.report.page import write

        with speaking(checked_language(lang) or self.lang), typeset():
            return write(self, path, options)

    def explain(self, lang: str | None = None) -> "Working":
        """The worked solution in the data's own numbers: text, which a notebook typesets."""
        from fitline.show.working import Working

        with speaking(checked_language(lang) or self.lang):
            return Working.of(self)
