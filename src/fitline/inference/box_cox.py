"""The Box-Cox power of the response that best suits a linear model with normal errors."""

import math
import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.polynomial import Chebyshev

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.formula.syntax import Node
from fitline.formula.terms import Formula
from fitline.inference.residuals import add
from fitline.messages.numbers import number
from fitline.moments.block import Block
from fitline.moments.rows import Rows
from fitline.solvers.exact.solution import Solution

REACH = 5.0
PLAIN_POWERS = (1.0, 0.0, 0.5, -1.0, 2.0, -0.5)


@dataclass(frozen=True)
class BoxCox:
    power: float  # lambda, by maximum likelihood
    low: float  # its 95% interval, from the curvature of the likelihood
    high: float
    suggested: float  # the plainest power in the interval; 0 is the logarithm
    formula: str  # the model with that power


def box_cox(solution: Solution, rows: Rows) -> BoxCox:
    """With y over its geometric mean, the likelihood is greatest where the RSS is least.

    One pass finds the neighbourhood on a grid. There the RSS is so smooth in the power that a
    second pass, at Chebyshev points, gives it to rounding.
    """
    logs = rows.scan(_log_sum, operator.add)
    n = solution.moments.n

    def rss(powers: Floats) -> Floats:
        cross, squares = rows.scan(partial(_power_sums, solution, logs / n, powers), add)
        along = solution.whiten.T @ cross
        left: Floats = squares - (along * along).sum(axis=0)
        return np.nan_to_num(left, nan=np.inf)

    grid = np.linspace(-REACH, REACH, 41)
    best = grid[np.argmin(rss(grid))]
    nodes = best + 0.3 * np.cos(np.linspace(0, np.pi, 13))
    curve = Chebyshev.fit(nodes, rss(nodes), 12)
    turns = [
        r.real
        for r in np.asarray(curve.deriv().roots(), complex)
        if abs(r.imag) < 1e-9 and abs(r.real - best) <= 0.3
    ]
    power = float(min([*turns, best], key=curve))
    bend = n / 2 * curve.deriv(2)(power) / max(curve(power), 1e-300)
    half = 1.959964 / math.sqrt(bend) if bend > 0 else math.inf
    near = [plain for plain in PLAIN_POWERS if abs(plain - power) <= max(half, 0.1)]
    suggested = near[0] if near else round(power, 1)
    return BoxCox(
        power, power - half, power + half, suggested, _with_power(rows.design.formula, suggested)
    )


def _with_power(formula: Formula, power: float) -> str:
    exponent = Node("number", f"{abs(power):g}")
    exponent = Node("negative", parts=(exponent,)) if power < 0 else exponent
    response = Node("^", parts=(*formula.responses, exponent))
    if name := {0.0: "log", 0.5: "sqrt"}.get(power):
        response = Node("call", name, formula.responses)
    return str(formula if power == 1 else replace(formula, responses=(response,)))


def _log_sum(block: Block) -> float:
    for at in np.flatnonzero(block.y <= 0)[:1]:
        name, row = block.design.response, block.chunk.row_number(at)
        raise FitlineError("inference.not_positive", name=name, row=row, value=number(block.y[at]))
    return float(np.log(block.y).sum())


def _power_sums(
    solution: Solution, mean_log: float, powers: Floats, block: Block
) -> tuple[Floats, Floats]:
    logs = (np.log(block.y) - mean_log)[:, None]
    safe = np.where(np.abs(powers) < 1e-30, 1e-30, powers)
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.expm1(logs * safe) / safe
        weighted = values if block.weights is None else values * block.weights[:, None]
        return block.matrix(solution.basis).cross(weighted), np.einsum("ij,ij->j", weighted, values)
