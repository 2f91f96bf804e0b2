"""Least squares from moments, taken again in a better basis until the answer can be trusted.

Each round factorises the cross-products of Z, estimates the digits that rounding has cost, and
either stops or orthogonalises Z further. docs/accuracy.md gives the reasoning.
"""

from collections.abc import Callable

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.moments.basis import Basis
from fitline.moments.record import Moments
from fitline.solvers.exact.bounds import condition_estimate, cross_product_error
from fitline.solvers.exact.factorisation import (
    SURPLUS_COLUMNS,
    ColumnLayout,
    Factorisation,
    aliasing_noise,
)
from fitline.solvers.exact.refinement import better_basis
from fitline.solvers.exact.solution import Solution, column_sizes
from fitline.solvers.exact.verdict import TOLERANCE, RowPreview, Verdict, judge

__all__ = ["SURPLUS_COLUMNS", "ColumnLayout", "least_squares", "trusted_groups"]

# A round gains several digits of conditioning, so data that need more than this will never pass.
_MOST_ROUNDS = 12
_SELECTIVE_ROUNDS = 2  # these refine only the worst columns
_MOST_REHEARSALS = 3


def least_squares(
    take: Callable[[Basis], Moments],
    basis: Basis,
    moments: Moments,
    plain: Moments,
    layout: ColumnLayout,
    sample: RowPreview | None = None,
) -> list[Solution]:
    """One solution for each response. `take` makes a pass; `moments` is the one made in `basis`."""
    fit = Factorisation(basis, moments, plain, layout)
    verdict = judge(fit, sample)
    for number in range(_MOST_ROUNDS):
        if verdict.trusted:
            break
        basis = better_basis(fit, verdict, thorough=number >= _SELECTIVE_ROUNDS)
        if sample is not None and number == 0 and not verdict.resolved.all():
            basis = _rehearsed(fit, basis, sample)
        fit = Factorisation(basis, take(basis), plain, layout)
        verdict = judge(fit, sample)
    return [_solution(fit, verdict, response) for response in range(len(verdict.exact))]


def _rehearsed(first: Factorisation, basis: Basis, sample: RowPreview) -> Basis:
    """Where one round cannot even see how ill conditioned X is, run the next ones on the sample."""
    plain = first.plain
    for _ in range(_MOST_REHEARSALS):
        taken = sample.moments(basis)
        if taken is None or taken.n < 2 * len(taken.gram):
            break
        moments = Moments(plain.n, basis.shift, taken.gram * (plain.weight / taken.weight))
        trial = Factorisation(basis, moments, plain, first.layout)
        verdict = judge(trial, sample)
        if verdict.trusted or trial.dropped > first.dropped:
            break
        basis = better_basis(trial, verdict, thorough=False)
    return basis


def _solution(fit: Factorisation, verdict: Verdict, response: int) -> Solution:
    at, first_response = fit.dropped + response, fit.layout.predictors + 1
    place = first_response + response
    rss = 0.0 if verdict.exact[response] else float(fit.unexplained[at] * fit.sizes[place] ** 2)
    basis, moments, plain = fit.basis, fit.moments, fit.plain
    whiten, remainder = fit.whiten, fit.remainders[:, at]
    if len(verdict.exact) > 1:
        own = np.append(np.arange(first_response), place)
        basis, moments, plain = basis.keeping(own), moments.keeping(own), plain.keeping(own)
        whiten, remainder = whiten[own], remainder[own]
    eps = fit.layout.eps[: first_response + 1]
    return Solution(
        basis, moments, plain, fit.kept, whiten, remainder, rss, eps, fit.closeness, verdict.trusted
    )


@np.errstate(all="ignore")
def trusted_groups(
    moments: Moments, layout: ColumnLayout
) -> tuple[Bools, Floats, Floats, Floats, Floats]:
    """Many one-response fits at once: which can be trusted, their closeness to being aliased, their
    coefficients, the diagonal of (XᵀWX)⁻¹ and the RSS. The others need `least_squares`."""
    first = 0 if layout.intercept else 1
    sizes = column_sizes(moments.gram)
    grams = moments.gram / sizes[:, None] / sizes[:, :, None]
    combinations, unexplained = _eliminated(grams[:, first:, first:])
    whiten, slopes = combinations[:, :-1, :-1], combinations[:, :-1, -1:]
    condition, rank = condition_estimate(whiten), whiten.shape[1]
    errors = cross_product_error(condition, slopes, unexplained[:, None], moments.n[:, None])

    # The same combinations, of the columns [1 X y] as they are stored.
    stored = np.zeros((len(sizes), rank + 1 + first, rank + 1))
    stored[:, first:] = combinations / sizes[:, first:, None]
    stored[:, 0] -= np.einsum("gi,gij->gj", moments.shift, stored[:, 1:])
    thresholds = np.einsum("gi,gij->gj", aliasing_noise(moments, layout), np.abs(stored[:, :, :-1]))
    closeness = thresholds.max(axis=1, initial=0.0)
    trusted = (errors[:, 0] <= TOLERANCE) & (closeness < 1) & (moments.n > rank)
    variances = (stored[:, :-1, :-1] ** 2).sum(axis=2)
    coef = -stored[:, :-1, -1] * sizes[:, -1:]
    return trusted, closeness, coef, variances, unexplained * sizes[:, -1] ** 2


def _eliminated(grams: Floats) -> tuple[Floats, Floats]:
    """For each group's unit-scaled [X y], the matrix [[Q, -b], [0, 1]] and 1 - R²."""
    # Groups run along the last axis, so each step of the elimination is one long vector operation.
    gram = np.ascontiguousarray(grams.T)
    diagonal = np.arange(len(gram))
    combinations = np.zeros_like(gram)
    combinations[diagonal, diagonal] = 1.0
    for j in range(len(gram) - 1):
        pivot = np.sqrt(gram[j, j])
        combinations[:, j] /= pivot
        effects = gram[j, j + 1 :] / pivot
        combinations[: j + 1, j + 1 :] -= combinations[: j + 1, j, None] * effects
        gram[j + 1 :, j + 1 :] -= effects[:, None] * effects
    return combinations.transpose(2, 0, 1), gram[-1, -1]
