"""Plots of choosing a model: paths, cross-validation, components, comparisons and learning."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from fitline.arrays import Floats
from fitline.kinds.compare.model import Ranking
from fitline.kinds.compare.view import model_title, short_title
from fitline.kinds.learning.model import LearningErrors
from fitline.kinds.pcr.model import PcrModel
from fitline.kinds.penalized.model import PenalizedModel
from fitline.kinds.select.model import SelectedModel
from fitline.messages import say
from fitline.messages.numbers import number
from fitline.models.regularized import RegularizedModel
from fitline.show.plots import canvas, ticks
from fitline.show.plots.canvas import BLUE, COLOURS, DASHES, GREY, RED
from fitline.show.plots.coefficients import height_for
from fitline.show.plots.line import Entries
from fitline.show.plots.panel import Panel, Scene
from fitline.show.plots.request import PlotSpec, percent

NAMED_PATHS = 7
MOST_PATHS = 150
MOST_COMPONENTS = 40


def _upright(ax: Axes, at: float, colour: str = canvas.SOFT, dashes: Any = (0, (4, 3))) -> Any:
    return ax.axvline(at, color=colour, linewidth=1.1, linestyle=dashes)


def _on_log_axis(ax: Axes, alphas: Floats) -> None:
    """A penalty of zero has no logarithm, so then the axis stays plain."""
    if alphas.min() > 0:
        ticks.logarithmic(ax)


def path_panels(scene: Scene) -> list[Panel]:
    fit = scene.fit
    assert isinstance(fit, PenalizedModel)
    path = fit.path
    slopes = path.slopes * path.scales
    # Those that matter in the chosen fit come first, and then those that enter earliest.
    order = np.lexsort((-np.abs(slopes).sum(axis=0), -np.abs(fit.line.slopes * path.scales)))

    def draw(ax: Axes) -> Entries:
        entries: Entries = []
        if len(rest := order[NAMED_PATHS:MOST_PATHS]):
            many = len(rest) > 30
            lines = ax.plot(path.alphas, slopes[:, rest], color=GREY, lw=0.7, rasterized=many)
            entries.append((lines[0], say("plots.other_terms", count=len(order) - NAMED_PATHS)))
        for at, column in enumerate(order[:NAMED_PATHS]):
            [line] = ax.plot(path.alphas, slopes[:, column], color=COLOURS[at], lw=1.8)
            line.set_linestyle(DASHES[at])
            entries.insert(at, (line, path.names[column]))
        _upright(ax, fit.alpha)
        _on_log_axis(ax, path.alphas)
        return entries

    up = say("plots.scaled_slope" if fit.standardize else "columns.estimate")
    lines = [say("plots.chosen_alpha", alpha=number(fit.alpha, 4))]
    return [Panel(say("remedies.path"), say("remedies.alpha"), up, draw, (), lines)]


def cv_panels(scene: Scene) -> list[Panel]:
    fit = scene.fit
    assert isinstance(fit, RegularizedModel)
    assert fit.tuning is not None
    tuning = fit.tuning
    at, mse = tuning.candidates, tuning.mse

    def draw(ax: Axes) -> Entries:
        low, high = np.sqrt(np.maximum(mse - tuning.se, 0)), np.sqrt(mse + tuning.se)
        [line] = ax.plot(at, np.sqrt(mse), "o-" if len(at) <= 40 else "-", color=BLUE, ms=4.5)
        band = ax.fill_between(at, low, high, color=BLUE, alpha=0.16, linewidth=0)
        [chosen] = ax.plot(at[tuning.chosen], tuning.rmse, "D", color=RED, mec="white", ms=9)
        _upright(ax, at[tuning.chosen], RED)
        entries: Entries = [(line, "RMSE"), (band, say("plots.one_se"))]
        entries.append((chosen, say("plots.chosen", value=number(at[tuning.chosen], 4))))
        if tuning.best != tuning.chosen:
            entries.append((_upright(ax, at[tuning.best], dashes=":"), say("plots.least")))
        if tuning.setting == "alpha":
            _on_log_axis(ax, at)
        else:
            ticks.whole(ax.xaxis)
        # One wild candidate must not flatten the part of the curve where the choice is made.
        if ax.get_ylim()[1] > (top := 2 * max(tuning.variance**0.5, tuning.rmse)) > 0:
            ax.set_ylim(0, top)
        return entries

    across = say(f"plots.setting_{tuning.setting}")
    lines = [say(f"remedies.folds_{tuning.kind}", count=tuning.folds)]
    return [Panel(say("remedies.validation"), across, say("plots.cv_rmse"), draw, (), lines)]


def variance_panels(scene: Scene) -> list[Panel]:
    fit = scene.fit
    assert isinstance(fit, PcrModel)
    count = min(len(fit.explained), max(MOST_COMPONENTS, fit.components + 5))
    at, own = np.arange(1, count + 1), fit.explained[:count]

    def draw(ax: Axes) -> Entries:
        shades = [BLUE if place <= fit.components else "#c5ccd6" for place in at]
        bars = ax.bar(at, own, 0.7, color=shades, rasterized=count > 100)
        [total] = ax.plot(at, np.cumsum(own), "o-", color=canvas.GREEN, ms=4, lw=1.5)
        [of_y] = ax.plot(at, np.cumsum(fit.explained_y[:count]), "s--", color=RED, ms=4, lw=1.5)
        ax.set_ylim(0, 1.04)
        ax.yaxis.set_major_formatter(ticker.PercentFormatter(1, 0))
        ax.xaxis.grid(False)
        ticks.whole(ax.xaxis)
        words = (say(f"plots.{name}") for name in ("each_component", "of_x", "of_y"))
        return list(zip((bars, total, of_y), words, strict=True))

    lines = [say("plots.kept", count=fit.components, total=len(fit.explained))]
    across, up = say("remedies.component"), say("plots.variance_share")
    return [Panel(say("plots.variance"), across, up, draw, (), lines)]


def step_panels(scene: Scene) -> list[Panel]:
    fit = scene.fit
    assert isinstance(fit, SelectedModel)
    models = list(fit.visited())
    measure = fit.criterion if fit.criterion in ("aic", "bic") else "adj_r2"
    values = np.array([model[measure] for model in models])
    by_size = fit.method == "best"
    at = np.array([model["size"] for model in models]) if by_size else np.arange(len(models))

    def draw(ax: Axes) -> Entries:
        ax.plot(at, values, "o-", color=BLUE, ms=4.5)
        [chosen] = ax.plot(at[fit.chosen], values[fit.chosen], "D", color=RED, mec="white", ms=9)
        ticks.whole(ax.xaxis)
        return [(chosen, say("plots.chosen_terms", count=len(fit.selected), total=fit.offered))]

    up = say("summary.adj_r2") if measure == "adj_r2" else measure.upper()
    title = say("remedies.each_size" if by_size else "remedies.steps")
    return [Panel(title, say("plots.setting_size" if by_size else "plots.step"), up, draw)]


def comparison_panels(result: Ranking, request: PlotSpec) -> list[Panel]:
    rows, best = result.rows(request.level), result.entries[0]

    def draw(ax: Axes) -> Entries:
        reach = best.rmse + np.nan_to_num(best.se)
        band = ax.axvspan(best.rmse, reach, color=canvas.GREEN, alpha=0.14, linewidth=0)
        signs = {}
        for place, row in enumerate(rows):
            colour, marker = (RED, "D") if row["recommended"] else (BLUE, "o")
            bar = ax.hlines(place, row["low"], row["high"], colour, linewidth=2, alpha=0.55)
            [dot] = ax.plot(row["rmse"], place, marker, color=colour, mec="white", ms=8)
            signs[row["recommended"]] = dot, bar
            canvas.margin_note(ax, number(row["rmse"], 4), place)
        ticks.named(ax.yaxis, [short_title(row["model"]) for row in rows], 24)
        ax.set_ylim(len(rows) - 0.4, -0.6)
        ax.use_sticky_edges = False
        interval = say("plots.confidence_interval", level=percent(request.level))
        return [
            (signs[True][0], say("plots.recommended")),
            (signs.get(False, signs[True])[1], interval),
            (band, say("plots.within_one_se")),
        ]

    lines = [say(f"remedies.folds_{result.fold_kind}", count=result.folds)]
    height = height_for(len(rows)) + 0.7
    return [Panel(say("remedies.comparison"), say("plots.cv_rmse"), "", draw, (), lines, height)]


def learning_panels(curve: LearningErrors, request: PlotSpec) -> list[Panel]:
    def draw(ax: Axes) -> Entries:
        sizes, errors = curve.sizes, curve.test_rmse
        [test] = ax.plot(sizes, errors, "o-", color=RED, ms=5)
        low = np.maximum(errors - curve.se, 0)
        band = ax.fill_between(sizes, low, errors + curve.se, color=RED, alpha=0.14, linewidth=0)
        [train] = ax.plot(sizes, curve.train_rmse, "s--", color=BLUE, ms=4.5)
        ticks.whole(ax.xaxis)
        if ax.get_ylim()[1] > (top := 4 * max(curve.spread, errors[-1])) > 0:
            ax.set_ylim(-0.02 * top, top)
        words = ("remedies.test_rmse", "plots.one_se", "remedies.train_rmse")
        return list(zip((test, band, train), map(say, words), strict=True))

    title, lines = say("remedies.learning_curve"), [model_title(curve.model).text()]
    return [Panel(title, say("remedies.training_rows"), "RMSE", draw, (), lines)]
