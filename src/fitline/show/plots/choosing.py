"""The kinds of plot, which results have them, and the natural one of each."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from fitline.errors import FitlineError
from fitline.kinds.compare.model import Ranking
from fitline.kinds.learning.model import LearningErrors
from fitline.kinds.ols.model import OlsModel
from fitline.kinds.pcr.model import PcrModel
from fitline.kinds.penalized.model import PenalizedModel
from fitline.kinds.select.model import SelectedModel
from fitline.models.groups import GroupSet
from fitline.models.model import Model
from fitline.models.responses import ResponseSet
from fitline.results.result import Result
from fitline.show.members import fitted_groups
from fitline.show.plots import canvas, coefficients, data, groups, line, residuals, tuning
from fitline.show.plots.panel import MOST_PANELS, Panel, Scene, figure_of, first_panels
from fitline.show.plots.request import SPECIAL, PlotSpec, kind_named


class Plot(NamedTuple):
    panels: Callable[[Scene], list[Panel]]
    applies: Callable[[Model], bool] = lambda fit: True
    needs_rows: bool = True
    options: tuple[str, ...] = ()


def _is(kind: type) -> Callable[[Model], bool]:
    return lambda fit: isinstance(fit, kind)


def _was_tuned(fit: Model) -> bool:
    tuned = getattr(fit, "tuning", None)
    return tuned is not None and len(tuned.candidates) > 1


OF_FITS = {
    "fit": Plot(
        line.fit_panels,
        lambda fit: line.has_line(fit.design),
        False,
        ("predict", "weights", "level", "bands"),
    ),
    "data": Plot(data.data_panels, lambda fit: bool(fit.design.predictors)),
    "actual": Plot(residuals.actual_panels),
    "coefficients": Plot(
        coefficients.coefficient_panels,
        lambda fit: bool(fit.terms),
        False,
        ("level", "terms", "standardized"),
    ),
    "added": Plot(coefficients.added_panels, _is(OlsModel), True, ("terms",)),
    "diagnostics": Plot(residuals.diagnostic_panels),
    "residuals": Plot(residuals.residual_panels),
    "qq": Plot(residuals.qq_panels),
    "scale_location": Plot(residuals.scale_panels),
    "leverage": Plot(residuals.leverage_panels, _is(OlsModel)),
    "path": Plot(tuning.path_panels, _is(PenalizedModel)),
    "cv": Plot(tuning.cv_panels, _was_tuned, False),
    "variance": Plot(tuning.variance_panels, _is(PcrModel), False),
    "steps": Plot(tuning.step_panels, _is(SelectedModel), False),
}


def plot(result: Result, kind: Any, options: Mapping[str, Any]) -> Figure:
    if kind is not None and "." in str(kind) and options.get("path") is None:
        kind, options = None, {**options, "path": kind}
    request = PlotSpec.of(options)
    panels, total = panels_of(result, None if kind is None else kind_named(kind), request)
    figure = figure_of(*first_panels(panels, total), request=request)
    if request.path is not None:
        canvas.save(figure, request.path, result.paths)
    return figure


def kinds_of(fit: Model) -> list[str]:
    """Those that can be drawn from what this fit still has."""
    return [
        name
        for name, kind in OF_FITS.items()
        if kind.applies(fit) and (_has_rows_for(fit, name) or not kind.needs_rows)
    ]


def _has_rows_for(fit: Model, kind: str) -> bool:
    # The path of a cross-validated fit was worked out while its rows were there.
    return fit.has_rows or (kind == "path" and "path" in vars(fit))


def natural(fit: Model) -> str:
    possible = kinds_of(fit)
    if "fit" in possible:
        return "fit"
    return "actual" if "actual" in possible and fit.line.slopes.any() else "coefficients"


def options_of(result: Any, kind: str | None) -> set[str]:
    """Of the special options, those that this plot can use."""
    if isinstance(result, ResponseSet):
        return set.intersection(*(options_of(own, kind) for own in result.values()))
    if isinstance(result, GroupSet):
        fits = fitted_groups(result, 1).values()
        return {name for fit in fits for name in options_of(fit, kind)} - {"predict"}
    name = None if kind is None else kind_named(kind)
    if isinstance(result, Ranking):
        return {"level"} if name in (None, "comparison") else options_of(result.best, kind)
    if not isinstance(result, Model) or (own := OF_FITS.get(name or natural(result))) is None:
        return set()
    return set(own.options) - (set() if isinstance(result, OlsModel) else {"level"})


def panels_of(result: Any, kind: str | None, request: PlotSpec) -> tuple[list[Panel], int]:
    """The first panels of a plot, and how many it has in all."""
    if isinstance(result, ResponseSet):
        return _of_members(dict(list(result.items())[:MOST_PANELS]), len(result), kind, request)
    if isinstance(result, GroupSet):
        return _of_groups(result, kind, request)
    if isinstance(result, LearningErrors):
        if kind not in (None, "learning"):
            raise FitlineError("plots.no_such_kind", kind=kind, kinds=["learning"])
        _refuse_unused("learning", request, ())
        panels = tuning.learning_panels(result, request)
    elif isinstance(result, Ranking) and kind in (None, "comparison"):
        _refuse_unused("comparison", request, ("level",))
        panels = tuning.comparison_panels(result, request)
    else:
        fit = result.best if isinstance(result, Ranking) else result
        panels = scene_panels(Scene(fit, request), kind or natural(fit))
    return panels, len(panels)


def scene_panels(scene: Scene, name: str) -> list[Panel]:
    fit, kind = scene.fit, OF_FITS.get(name)
    if kind is None or not kind.applies(fit):
        key = "plots.not_one_predictor" if name == "fit" else "plots.no_such_kind"
        raise FitlineError(key, kind=name, kinds=kinds_of(fit))
    if kind.needs_rows and not _has_rows_for(fit, name):
        raise FitlineError("plots.needs_rows", kind=name, kinds=kinds_of(fit))
    _refuse_unused(name, scene.request, kind.options)
    return kind.panels(scene)


def _refuse_unused(kind: str, request: PlotSpec, takes: Collection[str]) -> None:
    for name in request.given:
        if name in SPECIAL and name not in takes:
            raise FitlineError("plots.option_unused", name=name, kind=kind)


def _of_groups(result: GroupSet, kind: str | None, request: PlotSpec) -> tuple[list[Panel], int]:
    fits = fitted_groups(result, MOST_PANELS)
    if not fits:
        raise FitlineError("plots.no_groups")
    if kind is None:
        kind = natural(next(iter(fits.values())))
        kind = "coefficients" if len(result) > MOST_PANELS else kind
    if kind == "coefficients":
        _refuse_unused(kind, request, OF_FITS[kind].options)
        panels = groups.coefficient_panels(result, request)
    elif kind == "fit" and groups.share_axes(result):
        _refuse_unused("fit (by=)", request, ("level", "bands"))
        panels = groups.line_panels(result, request)
    else:
        _refuse_unused(f"{kind} (by=)", request, set(SPECIAL) - {"predict", "weights"})
        return _of_members(fits, len(result) if len(fits) == MOST_PANELS else 0, kind, request)
    return panels, len(panels)


def _of_members(
    members: Mapping[str, Any], count: int, kind: str | None, request: PlotSpec
) -> tuple[list[Panel], int]:
    """Each member's own panels under its name. One that cannot be drawn does not stop the rest."""
    panels, total, errors = [], 0, []
    for name, member in members.items():
        try:
            own, size = panels_of(member, kind, request)
        except FitlineError as error:
            errors.append(error)
            continue
        total += size
        for panel in own:
            is_named = panel.title == line.against(name, panel.xlabel, PlotSpec())
            lines = panel.lines if len(own) == 1 else [panel.title, *panel.lines]
            panels.append(panel if is_named else replace(panel, title=name, lines=lines))
    if not panels:
        raise errors[0]
    return panels, total * max(count, len(members)) // (len(members) - len(errors))
