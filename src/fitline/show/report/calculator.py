"""The report's calculator: its fields, and as much of the model as the page has room for."""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fitline.fits.fit import Fit
from fitline.fits.least_squares import LeastSquares
from fitline.fits.record import strict
from fitline.formula.design import Design
from fitline.formula.evaluate import Evaluator
from fitline.formula.syntax import Node
from fitline.messages import say
from fitline.messages.numbers import number
from fitline.show.inputs import Input, inputs_of
from fitline.show.plots.request import percent
from fitline.show.report.model_data import model_data, number_count
from fitline.sources.chunk import Chunk, as_labels, date_text

LEVELS = (0.9, 0.95, 0.99)
_BYTES_EACH = 11  # a float64 in base64
_WORDS = (
    *("enter", "not_a_number", "undefined", "unseen_level", "inestimable", "outside"),
    *("bad_weight", "confidence", "prediction", "between", "original"),
)


class Field(NamedTuple):
    name: str
    kind: str  # "number", "date", "datetime-local" or "label"
    value: str
    hint: str = ""
    choices: tuple[str, ...] = ()
    open_ended: bool = False
    role: str = "input"  # or "weight"


class Calculator(NamedTuple):
    data: str  # JSON that is safe inside a script element
    response: str
    fields: list[Field]
    groups: list[str]
    levels: dict[str, bool]  # and whether each is the one chosen
    note: str

    @property
    def size(self) -> int:
        """About how many characters it takes on the page."""
        return len(self.data) + _size_of(self.fields)


def _size_of(fields: list[Field]) -> int:
    return sum(350 + sum(40 + 2 * len(own.encode()) for own in field.choices) for field in fields)


def calculator(
    fits: Mapping[str, Fit], design: Design, level: float, start: Chunk | None, room: int
) -> Calculator | None:
    """`fits` is one fit under "", or a fit for each group. None if even one exceeds `room`."""
    first, levels = next(iter(fits.values())), sorted({*LEVELS, level})
    fields = _fields(design, list(fits.values()), start)
    room -= _size_of(fields)
    models, notes = [], []
    for fit in fits.values():
        is_full = isinstance(fit, LeastSquares) and number_count(fit) * _BYTES_EACH < room
        model = (
            model_data(fit, levels, is_full)
            if room > 40 * np.count_nonzero(fit.line.slopes)
            else None
        )
        text = _json(model)
        if model is None or (room := room - len(text)) < 0:
            break
        models.append(text)
        if not isinstance(fit, LeastSquares):
            notes.append(say("report.no_intervals"))
        elif not is_full:
            notes.append(say("report.intervals_too_large"))
    if not models:
        return None
    if unused := len(design.predictors) - sum(field.role == "input" for field in fields):
        notes.append(say("report.unused_inputs", count=unused))
    words = _json({name: say(f"report.calculator_{name}", **_BLANKS) for name in _WORDS})
    data = f'{{"words":{words},"models":[{",".join(models)}]}}'.replace("<", "\\u003c")
    has_intervals = isinstance(first, LeastSquares) and first.df_resid > 0
    chosen = {percent(own): own == level for own in levels if has_intervals}
    groups = [name for name in list(fits)[: len(models)] if name]
    return Calculator(data, design.response, fields, groups, chosen, " ".join(dict.fromkeys(notes)))


def _json(value: Any) -> str:
    return json.dumps(strict(value), separators=(",", ":"), ensure_ascii=False, allow_nan=False)


# The page fills these in.
_BLANKS = {name: "{" + name + "}" for name in ("name", "level", "low", "high")}


def _offered(fit: Fit) -> set[str]:
    """An aliased column may be given, to be checked; one that was shrunk away is not asked for."""
    unused = () if isinstance(fit, LeastSquares) else fit.unneeded
    return set(fit.design.predictors).difference(unused)


def _fields(design: Design, fits: list[Fit], start: Chunk | None) -> list[Field]:
    fit, offered = fits[0], {name for own in fits for name in _offered(own)}
    ranges: dict[str, tuple[float, float]] = {}
    for name, (low, high) in (item for own in fits for item in own.ranges.items()):
        least, most = ranges.get(name, (low, high))
        ranges[name] = min(low, least), max(high, most)
    centres = dict(zip(fit.design.names, fit.line.centre.tolist(), strict=True))
    optional = offered.intersection(*(own.unneeded for own in fits))
    fields = [
        _field(given, ranges.get(given.name), centres.get(given.name), start, optional)
        for given in inputs_of(design)
        if given.name in offered
    ]
    if isinstance(fit, LeastSquares) and fit.account.weights is not None:
        hint = say("report.weight_hint", weight=number(fit.solution.plain.weight / fit.n, 4))
        # A column of weights that is also a predictor has its field already.
        own = Field(fit.account.weights, "number", "", hint, role="weight")
        fields += [own] * (own.name not in offered)
    return fields


def _field(
    given: Input,
    ends: tuple[float, float] | None,
    centre: float | None,
    start: Chunk | None,
    optional: set[str],
) -> Field:
    name, typed = given.name, start is not None and start.size and given.name in start
    if given.kind == "label":
        value = given.levels[0]
        if start is not None and typed and (labels := as_labels(start[name])).codes[0] >= 0:
            value = labels.levels[labels.codes[0]]
        return Field(name, "label", value, "", given.levels, given.open_ended)
    low, high = ends or (0.0, 0.0)
    at = centre if centre is not None and low < centre < high else low / 2 + high / 2
    # A round value near the middle: a whole one, if the ends are.
    places = 1 - math.floor(math.log10(high / 2 - low / 2)) if high / 2 > low / 2 else 15
    is_whole = low.is_integer() and high.is_integer()
    at = min(max(round(at, min(places, 0) if is_whole else places), low), high)
    if start is not None and typed:
        at = float(Evaluator(start, {}).numbers(Node("name", name))[0])
    show = date_text if given.kind == "date" else lambda value: f"{value + 0.0:.12g}"
    value = "" if at != at or (name in optional and not typed) else show(at)
    hint = say("report.range", low=_short(low, given), high=_short(high, given)) if ends else ""
    kind = "datetime-local" if given.kind == "date" and "T" in value + hint else given.kind
    value += "T00:00" * (kind == "datetime-local" and len(value) == 10)
    return Field(name, kind, value, say("report.optional") if name in optional else hint)


def _short(value: float, given: Input) -> str:
    if given.kind == "date":
        return date_text(value)
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else number(value, 5)
