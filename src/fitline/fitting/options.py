"""The options that every fitting call shares, and checking them once, on entry."""

import difflib
import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, ParamSpec, TypedDict, TypeVar

from fitline.errors import FitlineError
from fitline.messages import LANGUAGES, Message, speaking
from fitline.tables.options import ReadOptions

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Reading(TypedDict, total=False):
    """How to read a file. See docs/input-files.md."""

    sheet: str | int | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    dates: str | None
    missing: Collection[str] | None
    header: int | None
    keep_totals: bool


class Options(Reading, total=False):
    weights: Any  # a column name or an array
    head: int | None  # use only the first rows
    test: float | int | None  # hold out this share or count of the rows
    shuffle: bool  # False holds out the last rows
    seed: int
    intercept: bool  # for (X, y); a formula says so itself
    lang: str | None


READING = tuple(field.name for field in fields(ReadOptions))
_KNOWN = (*READING, "weights", "head", "test", "shuffle", "seed", "intercept", "lang")
_NO_READING = ReadOptions()


def check_options(
    function: str, options: Mapping[str, Any], known: Collection[str] = _KNOWN
) -> None:
    """An option that the call does not have is refused by name, never ignored."""
    for name, value in options.items():
        if name not in known and value is not None:
            nearest = difflib.get_close_matches(name, known, 1, 0.7)
            hint = Message("options.nearest", name=nearest[0]) if nearest else ""
            raise FitlineError("options.unknown", function=function, name=name, hint=hint)
    for name, least in (("head", 1), ("seed", 0)):
        if options.get(name) is not None:
            whole_number(name, options[name], least)
    for name in ("shuffle", "intercept"):
        if options.get(name) is not None and options[name] not in (True, False):
            raise bad_option(name, options[name], Message("options.needs_truth"))


def read_options(options: Mapping[str, Any]) -> ReadOptions:
    given = {name: options[name] for name in READING if options.get(name) is not None}
    return ReadOptions(**given) if given else _NO_READING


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


def in_its_language(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a public call in the language of its `lang` keyword, errors included."""

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if kwargs.get("lang") is None:
            return function(*args, **kwargs)
        with speaking(checked_language(kwargs["lang"])):
            return function(*args, **kwargs)

    return call
