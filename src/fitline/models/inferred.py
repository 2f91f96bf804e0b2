"""Least squares predictions for new rows, with their intervals and flags."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.fitting.new_rows import weights_of
from fitline.fitting.options import checked_level
from fitline.formula.design import Design
from fitline.inference.distributions import t_quantile
from fitline.inference.prediction import estimable, mean_variances
from fitline.moments.block import Block
from fitline.solvers.exact.solution import Solution
from fitline.sources.chunk import Chunk
from fitline.sources.selection import find_gaps

if TYPE_CHECKING:
    from fitline.kinds.ols.model import OlsModel


def bounded_predictions(fit: "OlsModel", chunk: Chunk, level: float, scale: str) -> dict[str, Any]:
    solution, name = fit.solution, fit.provenance.weights
    block, values = fit.new_block(chunk), fit.predict_chunk(chunk, "model")
    variance = mean_variances(solution, fit.covariance, block)
    weights = np.ones(chunk.size) if name is None else _new_weights(chunk, name)
    with np.errstate(over="ignore"):
        spreads = {"confidence": variance, "prediction": variance + solution.variance / weights}
    reach = t_quantile(checked_level(level), fit.covariance.df) * solution.y_unit

    columns: dict[str, Any] = {"prediction": fit.rescaled(values, scale, mean=True)}
    for kind, spread in spreads.items():
        half = reach * np.sqrt(spread)
        columns[f"{kind}_low"] = fit.rescaled(values - half, scale, kind == "confidence")
        columns[f"{kind}_high"] = fit.rescaled(values + half, scale, kind == "confidence")
    columns["se"] = np.where(np.isnan(values), np.nan, np.sqrt(variance) * solution.y_unit)
    columns |= {"outside": fit.outside(chunk), "estimable": estimable_rows(solution, block, chunk)}
    return columns | ({} if name is None else {"weight": weights}) | fit.scale_column(chunk, scale)


def _new_weights(chunk: Chunk, name: str) -> Floats:
    """NaN where a row has none, or zero. Its variance is sigma² / weight, so none is assumed."""
    if name not in chunk:
        return np.full(chunk.size, np.nan)
    weights = weights_of(chunk, name)
    find_gaps(chunk, (name,))
    return np.where(weights > 0, weights, np.nan)


def estimable_rows(solution: Solution, block: Block, given: Chunk) -> Bools:
    """Only the relations of aliased columns that the user gave values for can be broken."""
    design = block.design
    terms = (design.formula.terms[owner] for owner in design.term_of[solution.aliased - 1])
    stated = [all(name in given for factor in term for name in factor.names()) for term in terms]
    return estimable(solution, block, np.array(stated, bool))


def unneeded_columns(design: Design, solution: Solution) -> list[str]:
    """Numeric predictors that stand only in aliased terms."""
    if not len(solution.aliased):
        return []
    kept = {int(design.term_of[at - 1]) for at in solution.kept if at}
    needed = {
        name
        for number, term in enumerate(design.formula.terms)
        for factor in term
        for name in factor.names()
        if number in kept or factor.kind != "name" or factor in design.levels
    }
    return [name for name in design.predictors if name not in needed]
