"""A model as data for the page's calculator, which walks it as a tree and never runs it.

The calculator repeats the library's own steps, in the fit's own basis, so it keeps the digits that
the library keeps. `calculator.js` is the other half.
"""

import base64
import math
from typing import Any

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.fitting.survey import LOGS
from fitline.formula.syntax import written
from fitline.inference.distributions import t_quantile
from fitline.inference.prediction import relation_tolerance
from fitline.kinds.ols.model import OlsModel
from fitline.models.model import Model
from fitline.show.plots.request import percent
from fitline.show.report.formula_data import columns_data


def basis_count(fit: OlsModel) -> int:
    """How many numbers it takes to predict in the fit's basis, and to check the aliased terms."""
    solution = fit.solution
    return (fit.design.width + 2) * (
        6 + 2 * len(solution.basis.refined) + 2 * len(solution.aliased)
    )


def covariance_count(fit: OlsModel) -> int:
    """How many more it takes to give intervals."""
    size = fit.design.width + 2
    pairs = size + int((size - _next_partners(fit)).sum())
    return pairs * (1 if fit.covariance.unidentified is None else 3)


def _runs(fit: OlsModel) -> list[tuple[int, int]]:
    """Runs of places of which a row has at most one: the levels of a large categorical."""
    design, basis = fit.design, fit.solution.basis
    runs = []
    for part in design.sparse:
        first, stop = part.first, part.first + part.width
        choices = zip(part.factors, part.choices, strict=True)
        is_single = all(factor in design.levels or len(own) == 1 for factor, own in choices)
        is_mixed = ((basis.refined >= first) & (basis.refined < stop)).any()
        if is_single and not is_mixed and not basis.shift[first - 1 : stop - 1].any():
            runs.append((first, stop))
    return runs


def _next_partners(fit: OlsModel) -> Ints:
    """For each place, the first later one that can be in the same row."""
    partners = np.arange(1, fit.design.width + 3)
    for first, stop in _runs(fit):
        partners[first:stop] = stop
    return partners


def _upper(matrix: Floats, partners: Ints) -> str:
    """The upper triangle by rows, less the pairs that never meet, which are most of a large one."""
    rows = (np.append(row[at], row[partners[at] :]) for at, row in enumerate(matrix))
    return _packed(np.concatenate(list(rows)))


def _packed(values: Floats) -> str:
    """Exact, and half the size of decimals."""
    return base64.b64encode(np.asarray(values, "<f8").tobytes()).decode()


def model_data(fit: Model, levels: list[float], in_basis: bool) -> dict[str, Any]:
    """Places run over [1 X y], as a solution's do, but for columns that a line makes no use of.

    It has intervals at `levels`, which need `in_basis`.
    """
    line, design = fit.line, fit.design
    used = np.arange(design.width) if in_basis else np.flatnonzero(line.slopes)
    model = columns_data(design, used.tolist()) | {
        "ranges": fit.ranges,
        "response": fit.response,
        "weights": fit.provenance.weights if isinstance(fit, OlsModel) else None,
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
    if in_basis and isinstance(fit, OlsModel):
        model |= _solution(fit) | _intervals(fit, levels)
    return model


def _solution(fit: OlsModel) -> dict[str, Any]:
    solution, basis = fit.solution, fit.solution.basis
    own: dict[str, Any] = {
        "shift": _packed(basis.shift),
        "scale": None if basis.scale is None else _packed(basis.scale),
        "remainder": _packed(solution.remainder),
        "unit": solution.y_unit,
        "exact": bool(basis.depth),
        "hard": [
            {"place": place, "high": _packed(high), "low": _packed(low)}
            for place, high, low in zip(
                basis.refined.tolist(),
                *(part.T for part in basis.columns(basis.refined)),
                strict=True,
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
    return own


def _intervals(fit: OlsModel, levels: list[float]) -> dict[str, Any]:
    solution, covariance = fit.solution, fit.covariance
    if not levels or math.isnan(solution.variance):
        return {}
    whiten, partners, own = solution.whiten, _next_partners(fit), {}
    spread = solution.inverse * covariance.variance
    if covariance.meat is not None:
        spread = whiten @ covariance.meat @ whiten.T
    if covariance.unidentified is not None:
        own["blind"] = _upper(whiten @ covariance.unidentified @ whiten.T, partners)
        own["inverse"] = _upper(solution.inverse, partners)
    return own | {
        "covariance": _upper(spread, partners),
        "runs": _runs(fit),
        "noise": solution.variance,
        "quantiles": {percent(level): t_quantile(level, covariance.df) for level in levels},
    }
