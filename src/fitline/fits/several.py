"""Several fits as one result: one for each response."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.fits.fit import Fit
from fitline.fits.problem import Problem
from fitline.fits.ways_out import Result
from fitline.inference.finding import Finding
from fitline.sources.data import is_table

if TYPE_CHECKING:
    import polars as pl

    from fitline.show.document import Document


def fit_each(
    problem: Problem, fit_all: Callable[[Problem], Sequence[Fit]], plain: bool = False
) -> Any:
    """One fit, or the mapping for several responses or for `by`.

    `fit_all` gives one fit for each response. `plain` says that it is least squares with classical
    errors, which groups can take straight from their moments.
    """
    formula, source = problem.rows.design.formula, problem.rows.source
    apart = (problem.learned(replace(formula, responses=(one,))) for one in formula.responses)
    fits: list[Any]
    if "by" in problem.labels:
        from fitline.fits.groups import fit_groups

        fits = [
            fit_groups(part, fit_all, plain)
            for part in (apart if len(formula.responses) > 1 else [problem])
        ]
    else:
        fits = list(fit_all(problem))
        if len(fits) > 1 and any(
            fit.account.tally.missing[name] for fit in fits for name in fit.design.outcomes
        ):
            # A gap in one response must not cost the others a row.
            fits = [fit for part in apart for fit in fit_all(part)]
    if source.data.once:
        for fit in fits:
            fit.settle()
    return fits[0] if len(fits) == 1 else Responses({fit.response: fit for fit in fits})


@dataclass(frozen=True, eq=False, repr=False)
class Responses(Result, Mapping[str, Any]):
    """Each response's own fit, by name."""

    fits: Mapping[str, Fit]

    def __getitem__(self, response: str) -> Any:
        return self.fits[response]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    @property
    def first(self) -> Fit:
        return next(iter(self.fits.values()))

    @property
    def lang(self) -> str | None:
        return self.first.lang

    def table(self, level: float = 0.95) -> "pl.DataFrame":
        """The coefficient tables, one under another, with `response` first."""
        return self._stacked(lambda fit: fit.table(level))

    def predict(self, new: Any, **options: Any) -> Floats:
        """A row for each row of `new`, and a column for each response."""
        new = _repeatable(new)
        return np.column_stack([fit.predict(new, **options) for fit in self.fits.values()])

    def intervals(self, new: Any, level: float = 0.95, **options: Any) -> "pl.DataFrame":
        new = _repeatable(new)
        return self._stacked(lambda fit: fit.intervals(new, level, **options))

    def findings(self, lang: str | None = None) -> dict[str, list[Finding]]:
        return {name: fit.findings(lang) for name, fit in self.fits.items()}

    def update(self, new: Any, y: Any = None, **options: Any) -> "Responses":
        """Each response's fit on its rows and the new ones."""
        new = _repeatable(new)
        columns: list[Any] = [None] * len(self)
        if y is not None:
            is_named = is_table(y) and all(name in y for name in self)
            columns = [y[name] for name in self] if is_named else list(np.asarray(y).T)
            if len(columns) != len(self) or np.ndim(columns[0]) != 1:
                raise FitlineError("update.responses", names=list(self))
        pairs = zip(self.fits.items(), columns, strict=True)
        return Responses({name: fit.update(new, own, **options) for (name, fit), own in pairs})

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.first.paths

    def document(self) -> "Document":
        return [block for fit in self.fits.values() for block in fit.document()]

    def to_dict(self) -> dict[str, Any]:
        return {name: fit.to_dict() for name, fit in self.fits.items()}

    def _stacked(self, table: Callable[[Fit], "pl.DataFrame"]) -> "pl.DataFrame":
        import polars as pl

        tables = [
            table(fit).select(pl.lit(name).alias("response"), pl.all())
            for name, fit in self.fits.items()
        ]
        return pl.concat(tables, how="diagonal")


def _repeatable(new: Any) -> Any:
    """Each response reads the new rows for itself."""
    return list(new) if isinstance(new, Iterator) else new
