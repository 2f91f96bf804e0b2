"""Several fits in one table."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fitline.atomic import atomic_path
from fitline.calls.checks import checked_language
from fitline.errors import FitlineError
from fitline.messages import speaking
from fitline.models.model import Model
from fitline.results.fit import Fit
from fitline.results.result import Shown, analysis_of
from fitline.show.document import Document
from fitline.show.markup import latex, markdown
from fitline.show.printing import Printed
from fitline.show.side_by_side import document
from fitline.show.views.fit import fit_view

if TYPE_CHECKING:
    import polars as pl


def side_by_side(
    *fits: Fit | Sequence[Fit] | Mapping[str, Fit], names: Sequence[str] | None = None
) -> "SideBySide":
    """A column for each fit. Pass the fits, a list of them, or a mapping from names to fits.

    print(fitline.side_by_side({"area only": small, "full": large}))
    """
    given = fits[0] if len(fits) == 1 and not isinstance(fits[0], Fit) else fits
    if isinstance(given, Mapping):
        names, given = names or list(map(str, given)), list(given.values())
    listed = [fit for fit in given if isinstance(fit, Fit)] if isinstance(given, Sequence) else []
    names = names or [f"({place + 1})" for place in range(len(listed))]
    if not listed or not len(listed) == len(given) == len(set(names)):
        raise FitlineError("nested.needs_fits")
    return SideBySide(dict(zip(names, listed, strict=True)))


class SideBySide(Shown):
    """Fits in the columns of one table, as papers print them."""

    _fits: dict[str, Model]

    def __init__(self, _fits: Mapping[str, Fit]) -> None:
        """It comes from `fitline.side_by_side`."""
        models = {name: analysis_of(fit) for name, fit in _fits.items()}
        vars(self).update(_fits=models, _lang=next(iter(models.values())).lang)

    def table(self, level: float = 0.95) -> "pl.DataFrame":
        """The numbers: each fit's coefficient table, with `model` first."""
        import polars as pl

        return pl.concat(
            [
                fit.table(level).select(pl.lit(name).alias("model"), pl.all())
                for name, fit in self._fits.items()
            ]
        )

    def _document(self) -> Document:
        return document({name: fit_view(fit) for name, fit in self._fits.items()})

    def to_markdown(self, lang: str | None = None) -> str:
        """A pipe table, with its notes."""
        with speaking(checked_language(lang) or self._lang):
            return Printed(markdown(self._document()))

    def to_latex(self, lang: str | None = None) -> str:
        """A `tabular` that needs no package."""
        with speaking(checked_language(lang) or self._lang):
            return Printed(latex(self._document()))

    def save(self, path: str | os.PathLike[str], lang: str | None = None) -> None:
        """As Markdown (.md) or LaTeX (.tex)."""
        writer = {".md": self.to_markdown, ".tex": self.to_latex}.get(Path(path).suffix.lower())
        if writer is None:
            raise FitlineError("nested.table_format", path=str(path))
        with atomic_path(path, [p for fit in self._fits.values() for p in fit.paths]) as scratch:
            scratch.write_text(writer(lang) + "\n", "utf-8")
