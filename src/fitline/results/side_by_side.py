"""Several fits in one table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fitline.atomic import atomic_path
from fitline.errors import FitlineError
from fitline.fitting.options import checked_language
from fitline.messages import speaking
from fitline.models.model import Model
from fitline.results.result import Printed, Shown

if TYPE_CHECKING:
    import polars as pl

    from fitline.show.document import Document


def side_by_side(
    *fits: Model | Sequence[Model] | Mapping[str, Model], names: Sequence[str] | None = None
) -> "SideBySide":
    """A column for each fit. Pass the fits, a list of them, or a mapping from names to fits."""
    given = fits[0] if len(fits) == 1 and not isinstance(fits[0], Model) else fits
    if isinstance(given, Mapping):
        names, given = names or list(map(str, given)), list(given.values())
    listed = [fit for fit in given if isinstance(fit, Model)] if isinstance(given, Sequence) else []
    names = names or [f"({place + 1})" for place in range(len(listed))]
    if not listed or not len(listed) == len(given) == len(set(names)):
        raise FitlineError("nested.needs_fits")
    return SideBySide(dict(zip(names, listed, strict=True)))


@dataclass(frozen=True, repr=False)
class SideBySide(Shown):
    fits: Mapping[str, Model]

    @property
    def lang(self) -> str | None:
        return next(iter(self.fits.values())).lang

    def table(self, level: float = 0.95) -> "pl.DataFrame":
        """The numbers: each fit's coefficient table, with `model` first."""
        import polars as pl

        return pl.concat(
            [
                fit.table(level).select(pl.lit(name).alias("model"), pl.all())
                for name, fit in self.fits.items()
            ]
        )

    def document(self) -> "Document":
        from fitline.show.side_by_side import document

        return document(self.fits)

    def to_markdown(self, lang: str | None = None) -> str:
        from fitline.show.markup import markdown

        with speaking(checked_language(lang) or self.lang):
            return Printed(markdown(self.document()))

    def to_latex(self, lang: str | None = None) -> str:
        """A `tabular` that needs no package."""
        from fitline.show.markup import latex

        with speaking(checked_language(lang) or self.lang):
            return Printed(latex(self.document()))

    def save(self, path: str | os.PathLike[str], lang: str | None = None) -> None:
        """As Markdown (.md) or LaTeX (.tex)."""
        writer = {".md": self.to_markdown, ".tex": self.to_latex}.get(Path(path).suffix.lower())
        if writer is None:
            raise FitlineError("nested.table_format", path=str(path))
        with atomic_path(path, [p for fit in self.fits.values() for p in fit.paths]) as scratch:
            scratch.write_text(writer(lang) + "\n", "utf-8")
