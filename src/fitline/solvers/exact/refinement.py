"""The next basis: each ill-conditioned column of Z, less what the earlier ones explain."""

import math
from dataclasses import replace

import numpy as np

from fitline import accurate
from fitline.arrays import Floats, Ints
from fitline.moments.basis import Basis
from fitline.solvers.exact.factorisation import Factorisation
from fitline.solvers.exact.verdict import Verdict

# The constants here change only how many passes are made, and how dear: each is judged anew.
# More cancellation than this is as a rule an exact fit, which need not pay for a deeper product.
_MOST_CANCELLATION = 1e18
# The predictors are left alone while they use no more than this share of the tolerance.
_PREDICTOR_SHARE = 0.25
# A predictor is refined if its 1 / (1 - R²) on the earlier ones is above this: at first only the
# collinear ones, which keeps the pass cheap, and in a thorough round nearly all.
_INFLATION, _THOROUGH_INFLATION = 30, 1.5


def better_basis(fit: Factorisation, verdict: Verdict, thorough: bool) -> Basis:
    basis, depth = fit.basis, _depth(fit, verdict)
    # An update may bring an aliased column back, and will then need what little is left of it.
    if fit.layout.small and (depth or fit.dropped):
        depth, thorough = accurate.MAX_DEPTH, True
    if thorough:
        most_inflation = _THOROUGH_INFLATION
    elif verdict.predictor_error > _PREDICTOR_SHARE * verdict.tolerance:
        most_inflation = _INFLATION
    else:
        most_inflation = math.inf

    refined, steps = _steps(fit, most_inflation)
    balance = np.ldexp(1.0, -np.frexp(fit.norms)[1])
    high, low = _composed(basis, steps, balance) if depth else (basis.mix(steps), 0 * steps)
    diagonal = refined, np.arange(len(refined))
    high[diagonal], low[diagonal] = 1.0, 0.0

    # No column may be made from an aliased one: put that one's relation in its place.
    for place in fit.others[: fit.dropped][verdict.resolved][::-1]:
        later = np.flatnonzero((refined > place) & (high[place] != 0))
        if place in refined:
            relation = high[:, np.searchsorted(refined, place)]
            high[:, later] -= np.outer(relation, high[place, later])
        high[place, later] = low[place, later] = 0.0
    return replace(basis, refined=refined, u_high=high, u_low=low, depth=depth, balance=balance)


def _depth(fit: Factorisation, verdict: Verdict) -> int:
    """The least depth of product whose error, times the cancellation, is within the tolerance."""
    cancellation = min(verdict.cancellation, _MOST_CANCELLATION)
    for depth in range(fit.basis.depth, accurate.MAX_DEPTH):
        if not accurate.rounding(depth, len(fit.sizes)) * cancellation > verdict.tolerance:
            return depth
    return accurate.MAX_DEPTH


def _steps(fit: Factorisation, most_inflation: float) -> tuple[Ints, Floats]:
    """The places to refine, in order, and each one's new column as a combination of Z."""
    inflation = np.einsum("ij,ij->j", fit.unit_whiten, fit.unit_whiten)
    of_kept = (inflation > most_inflation) | np.isin(fit.kept, fit.basis.refined)
    of_others = fit.varying | np.isin(fit.others, fit.basis.refined)
    of_others[fit.dropped :] = True  # every response
    diagonal = fit.whiten[fit.kept, np.arange(len(fit.kept))]
    steps = np.hstack([fit.whiten[:, of_kept] / diagonal[of_kept], fit.remainders[:, of_others]])
    refined = np.concatenate([fit.kept[of_kept], fit.others[of_others]])
    return np.sort(refined), steps[:, np.argsort(refined)]


def _composed(basis: Basis, steps: Floats, balance: Floats) -> tuple[Floats, Floats]:
    """U times `steps`, as a pair."""
    if not len(basis.refined):
        return steps, 0 * steps
    unrefined = steps.copy()
    unrefined[basis.refined] = 0.0
    # The accurate product needs columns of like size, and powers of two even them exactly.
    largest = np.abs(basis.u_high / balance[:, None]).max(axis=0)
    even = np.ldexp(1.0, np.frexp(largest)[1])
    u_low = basis.u_low / even if basis.depth else None
    high, low = accurate.product(basis.u_high / even, steps[basis.refined] * even[:, None], u_low)
    high, lost = accurate.two_sum(high, unrefined)
    return accurate.two_sum(high, low + lost)
