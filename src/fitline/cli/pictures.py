"""`--plot` and `--report`, which every fitting command has."""

import re
from typing import TYPE_CHECKING, Any

from fitline.cli.app import option
from fitline.errors import FitlineError
from fitline.messages import typeset

if TYPE_CHECKING:
    from fitline.show.document import Document

LABELS = (
    option("title", str, "The title of the plot and of the report.", metavar="TEXT"),
    option("xlabel", str, "The plot's horizontal label.", metavar="TEXT"),
    option("ylabel", str, "The plot's vertical label.", metavar="TEXT"),
    option("xlim", str, "The horizontal limits; one may be left out.", metavar="LOW,HIGH"),
    option("ylim", str, "The vertical limits.", metavar="LOW,HIGH"),
)
REPORT = option("report", str, "Write a self-contained HTML report.", metavar="FILE")
PICTURES = (
    REPORT,
    option("plot", str, "Draw the fit as .png, .svg or .pdf.", metavar="FILE"),
    option(
        "kind",
        str,
        "What --plot draws: fit, data, actual, coefficients, added, diagnostics, residuals, qq, "
        "scale-location, leverage, path, cv, variance, steps, comparison or learning.",
        "--kind",
        "--plot-kind",
        metavar="KIND",
    ),
    *LABELS,
)
# A report's command has these from the fit's own record, or has no need of them.
_NOT_REPEATED = ("file", "formula", "y", "x", "no_shuffle", "scheduler", "lang", "method", "json")
_NOT_REPEATED_OUTPUTS = ("report", "plot", "kind", "save", "table")
_DEFAULTS = {"level": 0.95, "scale": "model"}


def label_options(given: dict[str, Any]) -> dict[str, Any]:
    options = {p.name: given[p.name] for p in LABELS if given.get(p.name) is not None}
    for name in {"xlim", "ylim"}.intersection(options):
        ends = re.split(r"\s*(?:[,，~～]|\.\.)\s*|\s+", options[name].strip())
        options[name] = tuple(map(_limit, ends))
    return options


def _limit(text: str) -> float | str | None:
    try:
        return float(text)
    except ValueError:
        return text or None  # a date, or a slip that the plot will name


def check_pictures(given: dict[str, Any]) -> None:
    """Before the fit, so that a slip costs no time."""
    labels = label_options(given)
    if given["kind"] is not None and not given["plot"]:
        raise FitlineError("options.needs_other", name="--kind", other="--plot")
    for name in () if given["plot"] or given["report"] else labels:
        raise FitlineError("options.needs_other", name=f"--{name}", other="--plot / --report")
    if given["plot"] is not None or given["report"] is not None:
        from fitline.show.plots.request import PlotSpec, kind_named
        from fitline.show.report.paths import checked_page

        PlotSpec.of(labels | {"path": given["plot"], "level": given["level"]})
        if given["kind"] is not None:
            kind_named(given["kind"])
        if given["report"] is not None:
            checked_page(given["report"])


def write_pictures(result: Any, given: dict[str, Any], new: Any, extras: "Document") -> None:
    """`new` is the rows of --predict, if any, and `extras` are the tables that were asked for."""
    options = label_options(given)
    if given.get("plot"):
        from fitline.show.plots.choosing import options_of

        # --predict and --level also serve what is printed, so a plot may pass them over.
        shared = {"predict": new, "level": None if given["level"] == 0.95 else given["level"]}
        usable = {name: shared[name] for name in options_of(result, given["kind"]) & set(shared)}
        result.plot(given["kind"], path=given["plot"], **options, **usable)
    if given.get("report"):
        from fitline.show.report.page import write

        skipped = (*_NOT_REPEATED, *_NOT_REPEATED_OUTPUTS)
        flags = {
            name: value
            for name, value in given.items()
            if name not in skipped and value not in (None, [], _DEFAULTS.get(name))
        }
        with typeset():
            options |= {"predict": new, "level": given["level"]}
            write(result, given["report"], options, extras, flags)
