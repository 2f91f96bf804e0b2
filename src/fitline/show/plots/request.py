"""The options of a plot, checked once. Nothing here loads Matplotlib."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.fitting.options import bad_option, check_options, checked_level, one_of
from fitline.messages import Message

FORMATS = ("png", "svg", "pdf")
KINDS = (
    *("fit", "data", "actual", "coefficients", "added"),
    *("diagnostics", "residuals", "qq", "scale_location", "leverage"),
    *("path", "cv", "variance", "steps", "comparison", "learning"),
)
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
# These apply to every kind of plot. The others are refused by the kinds that cannot use them.
GENERAL = ("ax", "path", "title", "xlabel", "ylabel", "xlim", "ylim", "size")
SPECIAL = ("predict", "weights", "level", "bands", "terms", "standardized")

Limits = tuple[float | None, float | None]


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
        check_options("plot", options, (*GENERAL, *SPECIAL))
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


def kind_named(kind: object) -> str:
    name = kind.lower().replace("-", "_") if isinstance(kind, str) else kind
    return _SPELLINGS.get(str(name)) or one_of("kind", name, KINDS)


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
