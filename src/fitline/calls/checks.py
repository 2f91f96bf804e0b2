"""Checks of single options. Each gives the value in its plain form, or names what it needs."""

import difflib
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.messages import LANGUAGES, Message


def check_names(function: str, options: Mapping[str, Any], known: Collection[str]) -> None:
    """An option that the call does not have is refused by name, never ignored."""
    for name, value in options.items():
        if name not in known and value is not None:
            nearest = difflib.get_close_matches(name, known, 1, 0.7)
            hint = Message("options.nearest", name=nearest[0]) if nearest else ""
            raise FitlineError("options.unknown", function=function, name=name, hint=hint)


def truth(name: str, value: object) -> bool:
    if not isinstance(value, Integral | np.bool_) or value not in (True, False):
        raise bad_option(name, value, Message("options.needs_truth"))
    return bool(value)


def share_or_count(name: str, value: Any) -> float:
    if isinstance(value, Real) and 0 < float(value) < 1:
        return float(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise bad_option(name, value, Message("options.needs_test"))
    return int(value)


def bad_option(name: str, value: object, needs: Message) -> FitlineError:
    return FitlineError("options.bad_value", name=name, value=repr(value)[:60], needs=needs)


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise bad_option(name, value, Message("options.needs_count", least=least))
    return int(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise bad_option(name, value, Message("options.needs_choice", choices=list(choices)))
    return value.lower()


def checked_level(level: object) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise bad_option("level", level, Message("options.needs_level"))
    return float(level)


def checked_language(lang: object) -> str | None:
    return (
        None
        if lang is None
        else one_of("lang", str(lang).replace("_", "-").split("-")[0], LANGUAGES)
    )
