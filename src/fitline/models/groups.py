"""`by=`: one model for each group."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.fitting.frames import frame
from fitline.fitting.group_moments import QuickFits, survey_groups
from fitline.fitting.new_rows import new_chunks, open_new, with_weights
from fitline.fitting.options import READING, Reading, check_options, checked_level, read_options
from fitline.fitting.problem import Problem
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.formula.learn import known_kinds
from fitline.inference.distributions import t_p, t_quantile
from fitline.inference.finding import Finding
from fitline.lazy import cached_property
from fitline.messages import Message
from fitline.models.analysis import Analysis
from fitline.models.model import Model
from fitline.moments.block import Block
from fitline.moments.rows import Rows
from fitline.sources.chunk import Chunk, Labels, as_labels
from fitline.sources.columns import to_column
from fitline.sources.data import Data
from fitline.sources.keyed import Key, group_codes
from fitline.sources.levels import as_known
from fitline.sources.partition import Partition, split_by
from fitline.sources.selection import find_gaps
from fitline.storage.record import strict_members

if TYPE_CHECKING:
    import polars as pl

    from fitline.show.document import Document

Outcome = Model | Message  # a group's fit, or why it has none


def fit_groups(
    problem: Problem, fit_all: Callable[[Problem], Sequence[Model]], plain: bool
) -> "GroupSet":
    by, held_out = problem.labels["by"], problem.options.get("test") is not None
    # Each group holds out its own share.
    rows = (replace(problem, options={}) if held_out else problem).rows
    # Centres and polynomial bases belong to each group, so the groups cannot share those columns.
    keys, sizes, quick = survey_groups(rows, by, plain and not held_out and not rows.design.bases)
    partition = Partition(rows.source, by, keys, sizes)

    def fit_one(group: int, upcoming: Sequence[int]) -> Outcome:
        source, formula = partition.own_source(group, upcoming), rows.design.formula
        labels = tuple(zip(by, keys[group], strict=True))
        own = problem.learned(formula, source, group=() if source else labels)
        key = keys[group] if len(by) > 1 else keys[group][0]
        # These groups are fitted only when they are asked for, which may be after a change.
        is_late = quick is not None and quick.trusted[group]
        try:
            [fit] = fit_all(replace(own, call=own.call.member(key)))
        except FitlineError as error:
            if is_late:
                raise FitlineError("data.changed") from error
            return error.message
        if quick is not None and is_late:
            fit.seal.check(sizes[group], quick.sigma[group] ** 2 * quick.df_resid[group])
        if source is None or rows.source.is_at_hand or held_out or rows.source.data.once:
            return fit
        # Let go of the gathered rows; the source can give them again.
        return replace(fit, rows=Rows(rows.selected.choosing(group=labels), fit.design))

    kinds = known_kinds(rows.source)
    as_text = tuple(kinds.get(name) is Labels and not rows.source.data.paths for name in by)
    groups = GroupSet(
        rows.design, problem.provenance(rows), by, as_text, keys, sizes, {}, quick, fit_one
    )
    groups.outcomes(np.flatnonzero(~groups.is_quick).tolist())
    return groups


@dataclass(frozen=True, eq=False, repr=False)
class GroupSet(Analysis, Mapping[Any, Any]):
    """Each group's own fit, by its label or, for several `by` columns, its tuple of labels."""

    design: Design  # with the levels of all groups
    provenance: Provenance
    by: tuple[str, ...]
    as_text: tuple[bool, ...]  # whether each column stays text even if it looks like numbers
    labels: list[Key]
    sizes: Ints
    _outcomes: dict[int, Outcome]
    quick: QuickFits | None = None
    _fit_one: Callable[[int, Sequence[int]], Outcome] | None = None

    @property
    def is_quick(self) -> Any:
        return np.zeros(len(self), bool) if self.quick is None else self.quick.trusted

    def outcomes(self, groups: Sequence[int]) -> list[Outcome]:
        for group in groups:
            if group not in self._outcomes and self._fit_one is not None:
                self._outcomes[group] = self._fit_one(
                    group, groups if len(groups) > 1 else range(len(self))
                )
        return [self._outcomes[group] for group in groups]

    def materialize(self) -> None:
        for outcome in self.outcomes(range(len(self))):
            if isinstance(outcome, Model):
                outcome.materialize()

    # The mapping

    @cached_property
    def values_of(self) -> list[list[Any]]:
        """Each `by` column's labels, as numbers where they are."""
        return [
            list(labels) if text else _typed(labels)
            for labels, text in zip(zip(*self.labels, strict=True), self.as_text, strict=True)
        ]

    @cached_property
    def _places(self) -> dict[Key, int]:
        return {key: group for group, key in enumerate(self.labels)}

    @cached_property
    def _levels(self) -> list[dict[str, None]]:
        """Each `by` column's labels."""
        return [dict.fromkeys(labels) for labels in zip(*self.labels, strict=True)]

    def _places_of(self, keys: Sequence[Key]) -> list[int]:
        """Each key's group, or -1."""
        columns = map(as_known, zip(*keys, strict=True), self._levels)
        return [self._places.get(key, -1) for key in zip(*columns, strict=True)]

    def _place(self, group: object) -> int:
        parts = group if isinstance(group, tuple) else (group,)
        return self._places_of([tuple(map(_label, parts))])[0] if len(parts) == len(self.by) else -1

    def __getitem__(self, group: Any) -> Any:
        if (place := self._place(group)) < 0:
            raise KeyError(group)
        [outcome] = self.outcomes([place])
        if isinstance(outcome, Message):
            raise FitlineError("groups.failed", group=self.labels[place], why=outcome)
        return outcome

    def __contains__(self, group: object) -> bool:
        return self._place(group) >= 0

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values_of[0]) if len(self.by) == 1 else zip(*self.values_of, strict=True)

    def __len__(self) -> int:
        return len(self.labels)

    # Tables

    def _own(self) -> list[tuple[int, Outcome]]:
        """The groups that were fitted one by one."""
        groups = np.flatnonzero(~self.is_quick).tolist()
        return list(zip(groups, self.outcomes(groups), strict=True))

    def _labelled(self, parts: list["pl.DataFrame"]) -> "pl.DataFrame":
        """Frames that have a column of group numbers, as one frame with the labels first."""
        import polars as pl

        from fitline.tables.copied import distinct

        table = pl.concat(parts, how="diagonal_relaxed")
        table = table.sort("#", maintain_order=True) if len(parts) > 1 else table
        names = distinct([*table.columns, *self.by])[table.width :]
        labels = pl.DataFrame(dict(zip(names, self.values_of, strict=True)))[table["#"]]
        return labels.hstack(table.drop("#"))

    def table(self, level: float = 0.95) -> "pl.DataFrame":
        """Every group's coefficients, with the group's labels first and its `status` last."""
        import polars as pl

        parts, level = [], checked_level(level)
        if self.quick is not None:
            groups, first = np.flatnonzero(self.quick.trusted), int(not self.design.intercept)
            terms = [*[(self.provenance.ones or ["Intercept"])[0]][first:], *self.design.names]
            estimate, se = (
                a[groups, first:].ravel() for a in (self.quick.estimates, self.quick.errors)
            )
            distinct, which = np.unique(self.quick.df_resid[groups], return_inverse=True)
            half = np.repeat(t_quantile(level, distinct)[which], len(terms)) * se
            t, df = estimate / se, np.repeat(self.quick.df_resid[groups], len(terms))
            term = pl.Series(terms).gather(np.tile(np.arange(len(terms)), len(groups)))
            columns = {
                "#": np.repeat(groups, len(terms)),
                "term": term,
                "estimate": estimate,
                "se": se,
                "t": t,
            }
            columns |= {"p": t_p(t, df), "low": estimate - half, "high": estimate + half}
            parts.append(frame(columns).with_columns(status=pl.lit("ok")))
        for group, outcome in self._own():
            own = (
                outcome.table(level)
                if isinstance(outcome, Model)
                else frame({"term": [None], **dict.fromkeys(_NUMBERS, (math.nan,))})
            )
            parts.append(own.with_columns(pl.lit(group).alias("#"), status=pl.lit(status(outcome))))
        return self._labelled(parts)

    def statistics(self) -> "pl.DataFrame":
        """For each group: `n`, `df_resid`, `r2`, `sigma`, any `test_rmse`, and `status`."""
        import polars as pl

        names, parts = ("df_resid", "r2", "sigma"), []
        if self.quick is not None:
            groups = np.flatnonzero(self.quick.trusted)
            columns = {"#": groups, "n": self.sizes[groups]} | {
                name: getattr(self.quick, name)[groups] for name in names
            }
            parts.append(frame(columns).with_columns(status=pl.lit("ok")))
        own = [
            {"#": group, "n": getattr(outcome, "n", int(self.sizes[group]))}
            | {name: getattr(outcome, name, None) for name in names}
            | (
                {"test_rmse": outcome.test.rmse}
                if isinstance(outcome, Model) and outcome.test
                else {}
            )
            | {"status": status(outcome)}
            for group, outcome in self._own()
        ]
        return self._labelled(parts + ([frame(own)] if own else []))

    def findings(self, lang: str | None = None) -> dict[Any, list[Finding]]:
        outcomes = zip(self, self.outcomes(range(len(self))), strict=True)
        return {
            group: outcome.findings(lang)
            for group, outcome in outcomes
            if isinstance(outcome, Model)
        }

    # New rows

    def open_new(self, new: Any, reading: Reading) -> Data:
        check_options("predict", reading, READING)
        return open_new(
            new,
            (*(self.provenance.inputs or self.design.predictors), *self.by),
            read_options(reading),
        )

    def new_chunks(
        self, data: Data, also: Sequence[str] = (), optional: Sequence[str] = ()
    ) -> Iterator[Chunk]:
        design, known = self.design, zip(self.by, self._levels, strict=True)
        labels = {name: list(levels) for name, levels in known if name not in design.predictors}
        names = (*design.predictors, *self.by, *also)
        return new_chunks(data, design, self.provenance, names, optional, labels)

    def groups_of(self, chunk: Chunk) -> Ints:
        """Each new row's group, or -1 if its label is missing."""
        codes, keys = group_codes(chunk, self.by)
        groups = np.array([*self._places_of(keys), -1])[codes]
        for at in np.flatnonzero((groups < 0) & (codes >= 0))[:1]:
            raise FitlineError(
                "groups.unseen", names=self.by, group=keys[codes[at]], row=chunk.row_number(at)
            )
        return groups

    def _fitted_parts(self, chunk: Chunk, groups: Ints) -> Iterator[tuple[Model, Ints]]:
        present, codes = np.unique(groups, return_inverse=True)
        parts = dict(zip(present.tolist(), split_by(codes, len(present)), strict=True))
        parts.pop(-1, None)
        for outcome, rows in zip(self.outcomes(list(parts)), parts.values(), strict=True):
            if isinstance(outcome, Model):
                yield outcome, rows

    def predict(self, new: Any, *, scale: str = "model", **reading: Unpack[Reading]) -> Floats:
        """Each row's value from its own group's fit; NaN if that group has none."""
        found = [np.zeros(0)]
        for chunk in self.new_chunks(self.open_new(new, reading)):
            groups, values = self.groups_of(chunk), np.full(chunk.size, np.nan)
            if self.quick is not None and scale == "model":
                rows = np.flatnonzero((groups >= 0) & self.quick.trusted[groups])
                part, own = chunk.take(rows), groups[rows]
                find_gaps(part, self.design.predictors)
                x = Block(self.design, part, self.design.columns(part, responses=False)).array()[
                    :, :-1
                ]
                means = self.quick.means[own]
                values[rows] = means[:, -1] + np.einsum(
                    "ij,ij->i", x - means[:, :-1], self.quick.estimates[own, 1:]
                )
                groups[rows] = -1
            for fit, places in self._fitted_parts(chunk, groups):
                values[places] = fit.predict_chunk(chunk.take(places), scale)
            found.append(values)
        return np.concatenate(found)

    def predictions(self, chunk: Chunk, level: float, scale: str) -> dict[str, Any]:
        outcomes = (outcome for group in range(len(self)) for outcome in self.outcomes([group]))
        model = next((outcome for outcome in outcomes if isinstance(outcome, Model)), None)
        if model is None:
            raise FitlineError("groups.none_fitted", why=self.outcomes([0])[0])
        columns = {
            name: model.scale_column(chunk, scale)[name]
            if name == "scale"
            else np.full(chunk.size, False if empty.dtype == bool else np.nan)
            for name, empty in model.predictions(chunk.cut(0, 0), level, scale).items()
        }
        for fit, rows in self._fitted_parts(chunk, self.groups_of(chunk)):
            for name, values in fit.predictions(chunk.take(rows), level, scale).items():
                if name != "scale":
                    columns[name][rows] = values
        return columns

    def intervals(
        self,
        new: Any,
        level: float = 0.95,
        *,
        scale: str = "model",
        weights: Any = None,
        **reading: Unpack[Reading],
    ) -> "pl.DataFrame":
        import polars as pl

        chunks = with_weights(
            self.new_chunks, self.open_new(new, reading), self.provenance.weights, weights
        )
        return pl.concat([frame(self.predictions(chunk, level, scale)) for chunk in chunks])

    def update(self, *data: Any, **options: Any) -> "GroupSet":
        raise FitlineError("update.groups")

    # Ways out

    def document(self) -> "Document":
        from fitline.show.views.groups import summary

        return summary(self)

    def to_dict(self) -> dict[str, Any]:
        tables = {"statistics": self.statistics().to_dicts(), "table": self.table().to_dicts()}
        members = {"by": self.by, "options": self.provenance.call.options, **tables}
        return strict_members(self.described() | members)

    def __getstate__(self) -> dict[str, Any]:
        self.materialize()
        return self.__dict__ | {"_fit_one": None}


_NUMBERS = ("estimate", "se", "t", "p", "low", "high")


def status(outcome: Outcome) -> str:
    if not isinstance(outcome, Model):
        return "failed"
    if getattr(outcome, "df_resid", 1) <= 0:
        return "too_small"
    return "singular" if np.isnan(outcome.estimates[1:]).any() else "ok"


def _label(value: object) -> str:
    """The label that a value has in a column: text as it is, a number or a date by its value."""
    if isinstance(value, str):
        return value
    try:
        codes, levels, _ = as_labels(
            to_column(value if isinstance(value, np.generic) else [value], "by")
        )
    except FitlineError:
        return str(value)
    return levels[codes[0]] if len(codes) == 1 and codes[0] >= 0 else str(value)


def _typed(labels: Sequence[str]) -> list[Any]:
    if set(labels) <= {"True", "False"}:
        return [label == "True" for label in labels]
    for kind in (int, float):
        try:
            values = list(map(kind, labels))
        except ValueError:
            continue
        # Codes such as 007 stay as they were written.
        same = all(
            str(v).removesuffix(".0") == label for v, label in zip(values, labels, strict=True)
        )
        return values if same and max(map(abs, values)) < 2**63 else list(labels)
    return list(labels)
