"""Which plots a report shows, and each as SVG that can stand in the page."""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from typing import Any, NamedTuple

import matplotlib

from fitline.kinds.compare.model import Ranking
from fitline.kinds.ols.model import OlsModel
from fitline.messages import say
from fitline.models.groups import GroupSet
from fitline.models.model import Model
from fitline.show.members import fitted_groups
from fitline.show.plots import choosing as kinds
from fitline.show.plots import coefficients, groups, residuals
from fitline.show.plots.panel import SMALL, Panel, Scene, figure_of, fill
from fitline.show.plots.request import PlotSpec

WIDE, NARROW, MEDIUM = (6.2, 4.4), (4.1, 4.4), (4.3, 3.9)  # inches
MOST_ADDED = 6
MOST_GROUP_PANELS = 6


class Planned(NamedTuple):
    section: str  # "main", "more", "added" or "checks"
    kind: str
    panel: Panel
    request: PlotSpec


class Picture(NamedTuple):
    section: str
    svg: str
    narrow: str  # the same again for a phone, if it is a wide one
    caption: str


def planned(result: Any, request: PlotSpec, brief: bool) -> list[Planned]:
    """The main plot takes the user's labels and limits. A `brief` report has only that one."""
    others = PlotSpec(level=request.level)
    if isinstance(result, Model):
        found = list(_of_fit(result, request, others))
    elif isinstance(result, GroupSet):
        found = list(_of_groups(result, request, others))
    else:
        kind = "comparison" if isinstance(result, Ranking) else "learning"
        found = [Planned("main", kind, kinds.panels_of(result, None, others)[0][0], request)]
        if isinstance(result, Ranking) and result.recommended != "mean":
            best = _of_fit(result.best, others, others)
            found += [own._replace(section=own.section.replace("main", "more")) for own in best]
    return found[:1] if brief else found


def _of_fit(fit: Model, request: PlotSpec, others: PlotSpec) -> Iterator[Planned]:
    possible, natural, scene = kinds.kinds_of(fit), kinds.natural(fit), Scene(fit, others)
    if natural not in possible:
        return
    if natural != "fit":
        request = replace(request, predict=None, weights=None)

    def plan(section: str, kind: str, asked: PlotSpec = others) -> Planned:
        return Planned(section, kind, kinds.OF_FITS[kind].panels(scene.asking(asked))[0], asked)

    main = plan("main", natural, request)
    has_bands = isinstance(fit, OlsModel) and fit.df_resid and not fit.design.levels
    # A prediction band needs each new row's weight, which it has only if that is the predictor.
    bands = "bands" if fit.provenance.weights in (None, *fit.design.predictors) else "mean_band"
    yield main._replace(kind=bands) if natural == "fit" and has_bands else main
    slopes = len(coefficients.chosen_terms(fit, (), MOST_ADDED)[0])
    if natural == "fit" and fit.has_rows and fit.test is not None:
        yield plan("more", "actual")
    if natural != "coefficients" and slopes > 1:
        standard = isinstance(fit, OlsModel) and fit.design.intercept and fit.r2 > 0
        yield plan("more", "coefficients", replace(others, standardized=bool(standard)))
    for kind in ("cv", "path", "variance", "steps"):
        # The path of a given penalty would be a further fit, and perhaps a long one.
        if kind in possible and (kind != "path" or "cv" in possible):
            yield plan("more", kind)
    if fit.has_rows and residuals.has_spread(scene):
        if "added" in possible and natural != "fit" and slopes > 1:
            for panel in coefficients.added_panels(scene, MOST_ADDED):
                yield Planned("added", "added", panel, others)
        for kind in ("residuals", "qq", "scale_location", "leverage"):
            if kind in possible and (kind == "qq" or fit.line.slopes.any()):
                yield plan("checks", kind)


def _of_groups(result: GroupSet, request: PlotSpec, others: PlotSpec) -> Iterator[Planned]:
    if not fitted_groups(result, 1):
        return
    if groups.share_axes(result):
        yield Planned("main", "groups", groups.line_panels(result, request)[0], request)
    for panel in groups.coefficient_panels(result, others)[:MOST_GROUP_PANELS]:
        yield Planned("more", "by_group", panel, others)
    if not groups.share_axes(result) and len(result) <= MOST_GROUP_PANELS:
        for name, fit in fitted_groups(result, MOST_GROUP_PANELS).items():
            if (kind := kinds.natural(fit)) != "coefficients":
                [panel] = kinds.OF_FITS[kind].panels(Scene(fit, others))
                yield Planned("more", "", replace(panel, title=name), others)


def drawn(plans: list[Planned], prefix: str, room: int) -> list[Picture]:
    """As many as fit in `room` characters. The added-variable plots are the first to go."""
    fill([plan.panel for plan in plans])
    made: dict[int, Picture] = {}
    for at in sorted(range(len(plans)), key=lambda at: plans[at].section == "added"):
        plan = plans[at]
        sizes = {"main": [WIDE, NARROW], "more": [MEDIUM]}.get(plan.section, [SMALL])
        own = [_svg(plan, size, f"{prefix}p{at}s{i}") for i, size in enumerate(sizes) if room > 0]
        if own and len(own[0]) < room:
            narrow = "".join(own[1:]) if sum(map(len, own)) < room else ""
            made[at] = Picture(plan.section, own[0], narrow, _caption(plan))
        room -= sum(map(len, own))
    return [made[at] for at in sorted(made)]


def _caption(plan: Planned) -> str:
    kind = "standardized" if plan.request.standardized else plan.kind
    words = [say(f"report.caption_{kind}")] if kind and kind != "added" else []
    if plan.section == "main" and any(layer.cloud.density for layer in plan.panel.layers):
        words.append(say("report.caption_density"))
    return " ".join(words)


def _svg(plan: Planned, size: tuple[float, float], prefix: str) -> str:
    panel, size = plan.panel, (size[0], plan.panel.height or size[1])
    figure = figure_of([panel], request=replace(plan.request, size=size, title=None))
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": prefix, "svg.image_inline": True}
    buffer, nothing = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with matplotlib.rc_context(settings | {"savefig.bbox": None}), warnings.catch_warnings():
        # The text stays text, and the reader's browser finds the font for it.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(buffer, format="svg", dpi=130, transparent=True, metadata=nothing)
    return _for_page(buffer.getvalue(), prefix, panel.title)


def _for_page(svg: str, prefix: str, title: str) -> str:
    """Without its prologue and fonts, and with ids that no other picture on the page has."""

    def tidy(tag: re.Match[str]) -> str:
        text = re.sub(r'^<g id="[^"]*"', "<g", tag[0])
        text = re.sub(r'( id="|href="#|url\(#)', rf"\1{prefix}", text)
        text = re.sub(r"font: ([\d.]+px) [^;\"]*", r"font-size: \1", text)
        text = re.sub(r"font-family: [^;\"]*;? ?", "", text)
        return text if "base64" in text else re.sub(r"(\.\d\d)\d+\b(?!e)", r"\1", text)

    box = re.search(r'viewBox="[^"]*"', svg)
    assert box is not None
    body = re.sub(r"<style.*?</style>", "", svg[svg.index(">", box.end()) + 1 :], flags=re.DOTALL)
    body = re.sub(r"<[^>]*>", tidy, re.sub(r">\s*\n\s*<", "><", body))
    return f'<svg {box[0]} role="img" aria-label="{escape(title)}">{body}'
