"""The options of the fits that cross-validate."""

from numbers import Integral
from typing import Annotated, Any, Literal, TypedDict

from fitline.calls.checks import bad_option
from fitline.calls.options import ColumnsLike, FitOptions, Option
from fitline.messages import Message


def _checked_folds(name: str, folds: Any) -> int | str:
    if isinstance(folds, str) and folds.lower() == "loo":
        return "loo"
    count = int(folds) if isinstance(folds, str) and folds.isdecimal() else folds
    if not isinstance(count, Integral) or int(count) < 2:
        raise bad_option(name, count, Message("remedies.needs_folds"))
    return int(count)


class FoldOptions(TypedDict, total=False):
    folds: Annotated[int | Literal["loo"] | None, Option(_checked_folds, metavar="N")]
    groups: Annotated[ColumnsLike | None, Option(metavar="NAME", is_column=True)]
    ordered: Annotated[bool | None, Option(default=False)]


class TuningOptions(FoldOptions, FitOptions, total=False):
    rule: Literal["min", "1se"] | None


class ScalingOptions(TypedDict, total=False):
    standardize: Annotated[bool | None, Option(default=True)]
