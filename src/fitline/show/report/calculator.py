"""A model as data for the page's calculator, which walks it as a tree and never runs it.

The calculator repeats the library's own steps, in the fit's own basis, so it keeps the digits that
the library keeps. `calculator.js` is the other half.
"""

import base64
import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.fits.fit import Fit
from fitline.fits.least_squares import LeastSquares
from fitline.fits.record import strict
from fitline.fits.survey import LOGS
from fitline.formula.design import Design
from fitline.formula.evaluate import Evaluator
from fitline.formula.functions import calls, is_raw_poly
from fitline.formula.syntax import Node, written
from fitline.inference.distributions import t_quantile
from fitline.inference.prediction import relation_tolerance
from fitline.messages import say
from fitline.messages.numbers import number
from fitline.show.inputs import Input, bare, inputs_of
from fitline.show.plots.request import percent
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


def calculator(
    fits: Mapping[str, Fit], design: Design, level: float, start: Chunk | None, room: int
) -> Calculator | None:
    """`fits` is one fit under "", or a fit for each group. None if even one exceeds `room`."""
    first, levels = next(iter(fits.values())), sorted({*LEVELS, level})
    fields = _fields(design, first, {n for f in fits.values() for n in _offered(f)}, start)
    room -= sum(350 + sum(40 + 2 * len(c.encode()) for c in field.choices) for field in fields)
    models, notes = [], []
    for fit in fits.values():
        is_full = isinstance(fit, LeastSquares) and _count(fit) * _BYTES_EACH < room
        model = (
            _model(fit, levels, is_full) if room > 40 * np.count_nonzero(fit.line.slopes) else None
        )
        text = json.dumps(strict(model), separators=(",", ":"), allow_nan=False)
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
    words = json.dumps({name: say(f"report.calculator_{name}", **_BLANKS) for name in _WORDS})
    data = f'{{"words":{words},"models":[{",".join(models)}]}}'.replace("<", "\\u003c")
    has_intervals = isinstance(first, LeastSquares) and first.df_resid > 0
    chosen = {percent(own): own == level for own in levels if has_intervals}
    groups = [name for name in list(fits)[: len(models)] if name]
    return Calculator(data, design.response, fields, groups, chosen, " ".join(dict.fromkeys(notes)))


# The page fills these in.
_BLANKS = {name: "{" + name + "}" for name in ("name", "level", "low", "high")}


def _offered(fit: Fit) -> set[str]:
    """An aliased column may be given, to be checked; one that was shrunk away is not asked for."""
    unused = () if isinstance(fit, LeastSquares) else fit.unneeded
    return set(fit.design.predictors).difference(unused)


def _fields(design: Design, fit: Fit, offered: set[str], start: Chunk | None) -> list[Field]:
    centres = dict(zip(fit.design.names, fit.line.centre.tolist(), strict=True))
    optional = set(fit.unneeded) if isinstance(fit, LeastSquares) else set()
    fields = [
        _field(given, fit.ranges.get(given.name), centres.get(given.name), start, optional)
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


def _count(fit: LeastSquares) -> int:
    """How many numbers it takes to give intervals too."""
    solution, size = fit.solution, fit.design.width + 2
    squares = size * (size + 1) // 2 * (1 if fit.covariance.blind is None else 3)
    return squares + size * (6 + 2 * len(solution.basis.hard) + 2 * len(solution.aliased))


def _packed(values: Floats) -> str:
    """Exact, and half the size of decimals."""
    return base64.b64encode(np.asarray(values, "<f8").tobytes()).decode()


def _model(fit: Fit, levels: list[float], is_full: bool) -> dict[str, Any]:
    """Places run over [1 X y], as a solution's do, but for columns that a line makes no use of."""
    line, design = fit.line, fit.design
    used = np.arange(design.width) if is_full else np.flatnonzero(line.slopes)
    model = _columns(design, used.tolist()) | {
        "ranges": fit.ranges,
        "optional": list(fit.unneeded) if is_full else [],
        "shift": _packed(np.append(line.centre[used], 0.0)),
        "remainder": _packed(-np.concatenate([[line.level], line.slopes[used], [0.0]])),
        "unit": 1.0,
    }
    response = design.formula.responses[0]
    if response.kind == "call" and response.value in LOGS and math.isfinite(fit.smearing):
        model["original"] = {
            "name": written(response.parts[0], quote=False),
            "base": LOGS[response.value],
            "less": float(response.value == "log1p"),
            "smearing": fit.smearing,
        }
    return model | _solution(fit, levels) if is_full and isinstance(fit, LeastSquares) else model


def _solution(fit: LeastSquares, levels: list[float]) -> dict[str, Any]:
    solution, covariance, basis = fit.solution, fit.covariance, fit.solution.basis
    whiten, upper = solution.whiten, np.triu_indices(len(solution.remainder))
    own: dict[str, Any] = {
        "shift": _packed(basis.shift),
        "scale": None if basis.scale is None else _packed(basis.scale),
        "remainder": _packed(solution.remainder),
        "unit": solution.y_unit,
        "exact": bool(basis.depth),
        "hard": [
            {"place": place, "high": _packed(high), "low": _packed(low)}
            for place, high, low in zip(
                basis.hard.tolist(), *(part.T for part in basis.columns(basis.hard)), strict=True
            )
        ],
    }
    terms, owners = fit.design.formula.terms, fit.design.term_of[solution.aliased - 1]
    slack, shares = relation_tolerance(solution)
    own["relations"] = [
        {
            "names": [name for factor in terms[owner] for name in factor.names()],
            "leftover": _packed(solution.leftovers[:, at]),
            "shares": _packed(shares[:, at]),
            "slack": slack[at],
        }
        for at, owner in enumerate(owners)
    ]
    if math.isnan(solution.variance):
        return own
    spread = solution.inverse * covariance.variance
    if covariance.middle is not None:
        spread = whiten @ covariance.middle @ whiten.T
    if covariance.blind is not None:
        own["blind"] = _packed((whiten @ covariance.blind @ whiten.T)[upper])
        own["inverse"] = _packed(solution.inverse[upper])
    return own | {
        "covariance": _packed(spread[upper]),
        "noise": solution.variance,
        "weights": fit.account.weights,
        "weight": solution.plain.weight / fit.n if fit.account.weights else 1.0,
        "quantiles": {percent(level): t_quantile(level, covariance.df) for level in levels},
    }


def _columns(design: Design, used: list[int]) -> dict[str, Any]:
    """Each column as a product of factors: pairs of a factor's place and its level or degree."""
    places: dict[Node, int] = {}
    levels = {f: {level: at for at, level in enumerate(own)} for f, own in design.levels.items()}
    columns = []
    for at in used:
        exact = design.rounded.get(at + 1)
        key = design.keys[at] if exact is None else [(factor, 0) for factor in exact]
        columns.append(
            [
                [places.setdefault(f, len(places)), levels[f][c] if isinstance(c, str) else c]
                for f, c in key
            ]
        )
    return {"columns": columns, "factors": [_factor(design, factor) for factor in places]}


def _factor(design: Design, factor: Node) -> dict[str, Any]:
    own: dict[str, Any] = {"name": written(factor, quote=False)}
    if factor in design.levels:
        return own | {"of": _tree(design, bare(factor)), "levels": design.levels[factor]}
    if not calls(factor, "poly"):
        return own | {"of": _tree(design, factor)}
    basis = None if is_raw_poly(factor) else vars(design.bases[factor])
    return own | {"of": _tree(design, factor.parts[0]), "powers": True, "basis": basis}


def _tree(design: Design, node: Node) -> dict[str, Any]:
    tree: dict[str, Any] = {"kind": node.kind, "value": node.value}
    if node.parts:
        tree["parts"] = [_tree(design, part) for part in node.parts]
    return tree | ({"basis": vars(design.bases[node])} if node in design.bases else {})
