"""Several fits as one result: one for each response."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.fitting.problem import Problem
from fitline.frozen import FrozenDict
from fitline.inference.finding import Finding
from fitline.models.model import Model
from fitline.results.result import Result
from fitline.sources.data import Frame, in_memory, is_table, numbered
from fitline.tables.names import find_name
from fitline.tables.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from fitline.show.document import Document

# Responses that share a pass have their cross-products taken too, which grow with their square.
RESPONSES_AT_ONCE = 128


def fit_each(
    problem: Problem, fit_all: Callable[[Problem], Sequence[Model]], plain: bool = False
) -> Any:
    """One fit, or the mapping for several responses or for `by`.

    `fit_all` gives one fit for each response. `plain` says that it is least squares with classical
    errors, which groups can take straight from their moments.
    """
    responses = problem.formula.responses
    fits: list[Any]
    if "by" in problem.labels:
        from fitline.models.groups import fit_groups

        apart = [problem.of_responses((one,)) for one in responses] if responses[1:] else [problem]
        fits = [fit_groups(part, fit_all, plain) for part in apart]
    else:
        step = max(RESPONSES_AT_ONCE, len(problem.formula.terms))
        batches = (
            problem.of_responses(responses[at : at + step]) for at in range(0, len(responses), step)
        )
        parts = batches if len(responses) > step else [problem]
        fits = [fit for part in parts for fit in _together_or_apart(part, fit_all)]
    if problem.source.data.once:
        for fit in fits:
            fit.materialize()
    return fits[0] if len(fits) == 1 else ResponseSet({fit.response: fit for fit in fits})


def _together_or_apart(
    problem: Problem, fit_all: Callable[[Problem], Sequence[Model]]
) -> list[Model]:
    """Responses share their passes, unless a gap in one would cost the others a row."""
    responses = problem.formula.responses
    if len(responses) == 1:
        return list(fit_all(problem))
    # The rows that all of them have may be too few. Any other fault comes up again below.
    with suppress(FitlineError):
        fits = list(fit_all(problem))
        if not any(
            fit.provenance.tally.missing[name] for fit in fits for name in fit.design.outcomes
        ):
            return fits
    return [fit for one in responses for fit in fit_all(problem.of_responses((one,)))]


@dataclass(frozen=True, eq=False, repr=False)
class ResponseSet(Result, Mapping[str, Any]):
    """Each response's own fit, by name."""

    fits: Mapping[str, Model]

    def __post_init__(self) -> None:
        object.__setattr__(self, "fits", FrozenDict(self.fits))

    def __getitem__(self, response: str) -> Any:
        return self.fits[response]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    @property
    def first(self) -> Model:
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

    def update(self, new: Any, y: Any = None, **options: Any) -> "ResponseSet":
        """Each response's fit on its rows and the new ones."""
        new = _repeatable(new)
        columns = [None] * len(self) if y is None else self._columns_of(y)
        pairs = zip(self.fits.items(), columns, strict=True)
        return ResponseSet({name: fit.update(new, own, **options) for (name, fit), own in pairs})

    def _columns_of(self, y: Any) -> list[Any]:
        """Each response's new values: by name, unless y or the responses have no names."""
        table = in_memory(y, ReadOptions(), "y")
        names = [find_name(name, table.names) for name in self]
        is_unnamed = tuple(self) == numbered("y", len(self))[0] or not is_table(y)
        if is_unnamed and not any(names) and len(table.names) == len(self):
            names = list(table.names)
        if None in names:
            raise FitlineError("update.responses", names=list(self))
        if isinstance(table, Frame):
            source = y if isinstance(y, Mapping) else table.table
            return [source[table.keys[str(name)]] for name in names]
        return [table.matrix[:, place] for place in range(len(self))]

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.first.paths

    def document(self) -> "Document":
        return [block for fit in self.fits.values() for block in fit.document()]

    def outline(self) -> "Document":
        return [block for fit in self.fits.values() for block in fit.outline()]

    def to_dict(self) -> dict[str, Any]:
        return {name: fit.to_dict() for name, fit in self.fits.items()}

    def _stacked(self, table: Callable[[Model], "pl.DataFrame"]) -> "pl.DataFrame":
        import polars as pl

        tables = []
        for name, fit in self.fits.items():
            own = table(fit)
            # A `by` column may have that name too.
            own = own.rename({"response": "response_"}, strict=False)
            tables.append(own.select(pl.lit(name).alias("response"), pl.all()))
        return pl.concat(tables, how="diagonal")


def _repeatable(new: Any) -> Any:
    """Each response reads the new rows for itself."""
    return list(new) if isinstance(new, Iterator) else new
