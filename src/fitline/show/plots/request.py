"""The options of a plot, checked once. Nothing here loads Matplotlib."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, TypedDict

import numpy as np

from fitline.calls.checks import bad_option, check_names, checked_level
from fitline.calls.options import Option
from fitline.errors import FitlineError
from fitline.messages import Message

FORMATS = ("png", "svg", "pdf")
_SPELLINGS = {
    "line": "fit",
    "scatter": "data",
    "predicted": "actual",
    "coef": "coefficients",
    "added_variable": "added",
    "residual": "residuals",
    "q_q": "qq",
    "influence": "leverage",
    "cross_validation": "cv",
    "explained_variance": "variance",
    "compare": "comparison",
    "learning_curve": "learning",
}
Limits = tuple[float | None, float | None]


class LabelOptions(TypedDict, total=False):
    title: Annotated[str | None, Option(metavar="TEXT")]
    xlabel: Annotated[str | None, Option(metavar="TEXT")]
    ylabel: Annotated[str | None, Option(metavar="TEXT")]
    xlim: Annotated[Sequence[Any] | None, Option(metavar="LOW,HIGH")]
    ylim: Annotated[Sequence[Any] | None, Option(metavar="LOW,HIGH")]


class FigureOptions(LabelOptions, total=False):
    """These apply to every kind of plot."""

    ax: Any
    path: str | os.PathLike[str] | None
    size: tuple[float, float] | None


class ReportOptions(LabelOptions, total=False):
    predict: Any
    weights: Any
    level: Annotated[float | None, Option(default=0.95)]


class PlotOptions(FigureOptions, ReportOptions, total=False):
    bands: Annotated[bool | None, Option(default=True)]
    terms: str | Sequence[str] | None
    standardized: Annotated[bool | None, Option(default=False)]


GENERAL = tuple(FigureOptions.__annotations__)
# These are refused by the kinds of plot that cannot use them.
SPECIAL = tuple(name for name in PlotOptions.__annotations__ if name not in GENERAL)


@dataclass(frozen=True)
class PlotSpec:
    ax: Any = None
    path: str | os.PathLike[str] | None = None
    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    xlim: Limits = (None, None)
    ylim: Limits = (None, None)
    size: tuple[float, float] | None = None
    predict: Any = None
    weights: Any = None  # of the rows in `predict`
    level: float = 0.95
    bands: bool = True
    terms: Sequence[str] = ()
    standardized: bool = False
    given: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "PlotSpec":
        check_names("plot", options, (*GENERAL, *SPECIAL))
        given = {name: value for name, value in options.items() if value is not None}
        for name, value in given.items():
            if name in ("xlim", "ylim"):
                given[name] = _limits(name, value)
            elif name in ("title", "xlabel", "ylabel"):
                given[name] = str(value)
            elif name in ("bands", "standardized") and not isinstance(value, bool | np.bool_):
                raise bad_option(name, value, Message("options.needs_truth"))
            elif name == "terms":
                given[name] = tuple(map(str, value if np.ndim(value) else [value]))
            elif name == "level":
                given[name] = checked_level(value)
            elif name == "size":
                given[name] = _size(value)
            elif name == "path":
                picture_format(value)
        if "ax" in given and "size" in given:
            raise FitlineError("options.conflict", first="size=", second="ax=")
        if "weights" in given and "predict" not in given:
            raise FitlineError("options.needs_other", name="weights=", other="predict=")
        return cls(**given, given=tuple(given))


def plot_named(kind: object) -> str:
    if not isinstance(kind, str):
        raise bad_option("kind", kind, Message("plots.needs_kind"))
    name = kind.lower().replace("-", "_")
    return _SPELLINGS.get(name, name)


def refuse_unused(kind: str, request: PlotSpec, takes: Collection[str]) -> None:
    for name in request.given:
        if name in SPECIAL and name not in takes:
            raise FitlineError("plots.option_unused", name=name, kind=kind)


def picture_format(path: object) -> str:
    kind = Path(path).suffix[1:].lower() if isinstance(path, str | os.PathLike) else ""
    if kind not in FORMATS:
        raise FitlineError("plots.bad_format", path=str(path))
    return kind


def percent(level: float) -> str:
    return f"{100 * level:.12g}%"


def _limits(name: str, value: Any) -> Limits:
    try:
        low, high = map(_limit, [] if isinstance(value, str) else value)
        if low != high or low is None:
            return low, high
    except (TypeError, ValueError):
        pass
    raise bad_option(name, value, Message("plots.needs_limits"))


def _limit(value: Any) -> float | None:
    if value is None:
        return None
    is_date = isinstance(value, date | np.datetime64)
    if is_date or (isinstance(value, str) and value[1:].count("-") == 2):
        value = np.datetime64(value, "ms").astype(np.int64) / 86_400_000
    if not math.isfinite(float(value)):
        raise ValueError(value)
    return float(value)


def _size(value: Any) -> tuple[float, float]:
    try:
        across, up = map(float, value)
        if min(across, up) >= 2 and across + up <= 100:
            return across, up
    except (TypeError, ValueError):
        pass
    raise bad_option("size", value, Message("plots.needs_size"))
