"""The view of one model for each group."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError
from fitline.inference.covariance import CLASSICAL
from fitline.messages import Message, say
from fitline.messages.numbers import number
from fitline.models.groups import GroupSet
from fitline.models.model import Model
from fitline.show import sections
from fitline.show.comparable import incomparable_terms
from fitline.show.document import Document, Heading, Points
from fitline.show.inference import short_convention
from fitline.show.plots.request import PlotSpec
from fitline.show.views.fit import FitView, fit_view
from fitline.show.views.view import ChapterView, Worked

if TYPE_CHECKING:
    import polars as pl

    from fitline.show.plots.gallery import Gallery, Panels
    from fitline.show.report.calculator import Offer
    from fitline.show.report.pictures import Planned

MOST_GROUP_TERMS = 3
MOST_CHECKED = 12
MOST_WORKED = 6


class GroupsView(ChapterView[GroupSet]):
    def _first(self) -> FitView[Any] | None:
        return next(map(fit_view, self.analysis.members(1).values()), None)

    def method(self) -> str:
        first = self._first()
        return self.analysis.provenance.call.function if first is None else first.method()

    def document(self) -> Document:
        return _summary(self.analysis, self.method())

    def answer(self, level: float) -> list[str]:
        return list(_sentences(self.analysis))

    def key_figures(self) -> dict[str, str]:
        count, rows = len(self.analysis), _fitted(self.analysis)["n"].sum()
        return {say("report.groups"): f"{count:,}", say("summary.n"): f"{rows:,}"}

    def findings(self) -> tuple[list[str], str]:
        fits, total, first = self.analysis.named(MOST_CHECKED), len(self.analysis), self._first()
        found = [
            say("summary.title", title=name, formula=finding.message)
            for name, fit in fits.items()
            for finding in fit.findings()
        ]
        if first is None or len(fits) < total:
            return found, say("report.groups_checked", count=len(fits), total=total)
        return found, "" if found else first.all_clear()

    def panels(self, name: str | None, request: PlotSpec) -> "Panels":
        from fitline.show.plots.groups import group_panels

        return group_panels(self.analysis, _gallery_of, name, request)

    def plot_options(self, name: str | None) -> set[str]:
        first = self._first()
        return set() if first is None else first.plot_options(name) - {"predict"}

    def pictures(self, request: PlotSpec) -> "list[Planned]":
        from fitline.show.report.pictures import of_groups

        return list(of_groups(self.analysis, _gallery_of, replace(request, predict=None)))

    def calculator(self, request: PlotSpec, room: int) -> "Offer":
        from fitline.show.report.calculator import of_groups

        return of_groups(self.analysis, request, room)

    def worked(self) -> Worked:
        if not (fits := self.analysis.named(MOST_WORKED)):
            raise FitlineError("explain.no_coefficients")
        worked = {name: fit_view(fit).worked()[0][""] for name, fit in fits.items()}
        return worked, len(self.analysis) - len(fits)


def _gallery_of(fit: Model) -> "Gallery":
    return fit_view(fit).gallery()


def _summary(groups: GroupSet, method: str) -> Document:
    import polars as pl

    count, statistics = len(groups.by), groups.statistics()
    title = say("groups.title", kind=method, count=len(groups), by=groups.by)
    marks = {mark: say(f"groups.{mark}_mark") for mark in statistics["status"].unique()}
    points = sections.row_account(groups.provenance, int(groups.sizes.sum()))
    options = groups.provenance.call.options
    if "test" in options:
        points.append(say("groups.held_out", size=options["test"]))
    estimates = (fit.estimate for _, fit in groups.fitted_alone() if isinstance(fit, Model))
    spec = next((estimate.covariance.spec for estimate in estimates if estimate), CLASSICAL)
    if spec.kind != "classical":
        points.append(say("groups.errors", kind=short_convention(spec)))
    for mark in sorted(set(marks) - {"ok"}):
        places = (statistics["status"] == mark).arg_true()
        names = ["/".join(groups.keys[place]) for place in places[:5]] + ["..."] * (len(places) > 5)
        [first] = groups.outcomes([places[0]])
        points.append(
            say(
                f"groups.{mark}_note",
                count=len(places),
                names=names,
                why=first if isinstance(first, Message) else "",
            )
        )
    points.append(say("groups.own_fit", example=repr(next(iter(groups)))))
    coefficients = groups.table().drop("t", "low", "high", "status")
    return [
        *sections.titled(title, str(groups.design.formula)),
        Heading(say("summary.fit")),
        *sections.frame_table(statistics.with_columns(pl.col("status").replace(marks)), count),
        Heading(say("summary.coefficients")),
        *sections.frame_table(coefficients, count + 1),
        Heading(say("summary.data"), id="data"),
        Points(points),
    ]


def _fitted(groups: GroupSet) -> "pl.DataFrame":
    statistics = groups.statistics()
    return statistics.filter(statistics["status"] != "failed")


def _sentences(groups: GroupSet) -> Iterator[str]:
    import polars as pl

    count = len(_fitted(groups))
    key = "report.in_groups" if count == len(groups) else "report.in_some_groups"
    yield say(key, count=count, total=len(groups), by=groups.by)
    table = groups.table().filter(pl.col("estimate").is_not_nan())
    # A range needs two groups, in which the coefficient means the same.
    table = table.filter(pl.len().over("term") > 1)
    skipped = {"Intercept", *incomparable_terms(groups)}
    terms = [term for term in table["term"].unique(maintain_order=True) if term not in skipped]
    for term in terms[:MOST_GROUP_TERMS]:
        own = table.filter(pl.col("term") == term).sort("estimate")
        ends: dict[str, object] = {}
        for side, at in (("low", 0), ("high", -1)):
            ends[side] = number(own["estimate"][at], 4)
            ends[f"{side}_group"] = list(map(str, own.row(at)[: len(groups.by)]))
        yield say("report.group_range", term=term, **ends)
