"""Whether a factorisation is accurate enough, and if it is not, what the next pass must mend."""

from typing import NamedTuple, Protocol

import numpy as np

from fitline import accurate
from fitline.arrays import Bools, Floats
from fitline.moments.basis import Basis
from fitline.moments.record import Moments
from fitline.solvers.exact import bounds
from fitline.solvers.exact.factorisation import Factorisation
from fitline.solvers.exact.rank import ALIASING_MARGIN
from fitline.solvers.exact.solution import EXACT

# A fifth of the promised 1e-10, since the errors are estimated and not bounded.
TOLERANCE = 2e-11
# Small problems can afford nearly all the digits that their data hold.
_SMALL_TOLERANCE = 5e-13
_TINY_CELLS, _TINY_TOLERANCE = 200, 2e-14
# An RSS under this many times its own error may be anything down to zero. Its cancellation is then
# at least that of residuals which are the rounding of y: about 1 / eps.
_VISIBLE_RSS = 100
_UNSEEN_CANCELLATION = 1e16
# ‖b‖² / ρ of a last correction whose own rounding, 1e-8 eps of the residual, reaches no digit.
_LAST_CORRECTION = 1e-16
# An aliased column of Z within this factor of the rank threshold has a remainder that is known to
# 11 digits of that threshold.
_REDUCED = 100

_NO_COLUMNS = np.zeros(0, bool)


class RowPreview(Protocol):
    """Cheap looks at some of the rows of a long input, which can save whole passes."""

    def moments(self, basis: Basis) -> Moments | None: ...

    def repeats(self) -> Floats:
        """For each column, the share of rows that have its commonest value."""


class Verdict(NamedTuple):
    trusted: bool
    tolerance: float
    exact: Bools  # for each response, whether its residuals are zero
    resolved: Bools  # for each dropped column, whether it is proved to be aliased
    cancellation: float  # the relative error in the answers for each unit of that in forming Z
    predictor_error: float  # the error that would be left if only y's column were made again


def judge(fit: Factorisation, sample: RowPreview | None) -> Verdict:
    """Quick, pessimistic estimates first. Closer ones follow only where they may save a pass."""
    n, dropped, tolerance = fit.moments.n, fit.dropped, _tolerance(fit)
    slopes, unexplained = fit.slopes[:, dropped:], fit.unexplained[dropped:]
    condition = bounds.condition_estimate(fit.unit_whiten)
    errors = bounds.cross_product_error(condition, slopes, unexplained, n)

    # Forming a column of Z errs by `rounding` times its terms, Σⱼ |uⱼ| ‖xⱼ‖.
    norms = _rounded_norms(fit)
    rounding = accurate.rounding(fit.basis.depth, len(norms))
    remainders = fit.basis.mix(fit.remainders)
    terms = norms @ np.abs(remainders)
    residual_norms = np.sqrt(fit.unexplained) * fit.sizes[fit.others]
    in_x = bounds.predictor_cancellation(norms, fit.root)
    in_y = bounds.residual_error_gain(n) * (terms / residual_norms)[dropped:]
    cancellation, error = max(in_x, in_y.max()), errors.max()
    if max(error, rounding * cancellation) <= tolerance and not dropped and not fit.basis.depth:
        exact = np.zeros(len(errors), bool)
        return Verdict(True, tolerance, exact, _NO_COLUMNS, cancellation, error)

    equation_squares = (fit.gram * fit.gram @ slopes**2).max(axis=0)
    errors = bounds.cross_product_error(condition, slopes, unexplained, n, equation_squares)
    if sample is not None and rounding * in_y.max() > tolerance:
        # Only equal values round alike, and the errors of different columns add in squares.
        gains = norms * bounds.residual_error_gain(n * sample.repeats())
        in_y = (np.linalg.norm(gains[:, None] * remainders, axis=0) / residual_norms)[dropped:]

    # A residual is zero only if the largest that it could be, despite rounding, counts as zero.
    unexplained_error = bounds.unexplained_error(fit.squares, fit.slopes, len(norms))
    most_unexplained = np.where(fit.squares > 0, fit.unexplained, 0.0) + unexplained_error
    ceilings = np.sqrt(most_unexplained) * fit.sizes[fit.others] + rounding * terms
    thresholds = fit.thresholds(remainders)
    resolved = ((ceilings <= thresholds) | fit.surplus)[:dropped]
    exact = (ceilings <= EXACT * terms)[dropped:]

    cancellation = max(in_x, in_y[~exact].max(initial=0.0))
    no_slopes = np.zeros((len(slopes), 1))
    predictor_error = float(bounds.cross_product_error(condition, no_slopes, np.ones(1), n)[0])
    error = max(predictor_error, errors[~exact].max(initial=0.0), rounding * cancellation)
    if (unexplained < _VISIBLE_RSS * unexplained_error[dropped:])[~exact].any():
        cancellation = max(cancellation, _UNSEEN_CANCELLATION)
    trusted = (
        error <= tolerance
        and resolved.all()
        and _is_polished(fit, exact)
        and _holds_relations(fit, thresholds[:dropped])
    )
    return Verdict(bool(trusted), tolerance, exact, resolved, cancellation, predictor_error)


def _tolerance(fit: Factorisation) -> float:
    if not fit.layout.small or fit.layout.carried:
        return TOLERANCE
    return _TINY_TOLERANCE if fit.moments.n * len(fit.sizes) <= _TINY_CELLS else _SMALL_TOLERANCE


def _rounded_norms(fit: Factorisation) -> Floats:
    """The norms that rounding scales with. A product is rounded before its shift comes off."""
    products = fit.layout.rounded
    if fit.basis.depth or not len(products):
        return fit.norms
    uncentred = fit.noise / (ALIASING_MARGIN * fit.layout.eps)
    norms: Floats = fit.norms.copy()
    norms[products] += uncentred[products]
    return norms


def _is_polished(fit: Factorisation, exact: Bools) -> bool:
    """Small problems go on until the last correction is too small for its rounding to matter."""
    if not fit.layout.small or fit.layout.carried or not fit.basis.depth:
        return True
    correction = (fit.slopes[:, fit.dropped :] ** 2).sum(0)
    return bool((correction <= _LAST_CORRECTION * fit.unexplained[fit.dropped :])[~exact].all())


def _holds_relations(fit: Factorisation, thresholds: Floats) -> bool:
    """Whether the basis treats the aliased columns as predictions and updates need it to."""
    if not fit.dropped:
        return True
    basis, aliased = fit.basis, fit.others[: fit.dropped]
    varying = fit.varying[: fit.dropped]
    # Only the basis records that a relation reaches to later columns.
    if fit.layout.aliased and not np.isin(aliased[varying], basis.refined).all():
        return False
    # An update may bring an aliased column back, and need the digits of what is left of it.
    if fit.layout.small and not (fit.sizes[aliased] <= _REDUCED * thresholds)[varying].all():
        return False
    if not len(basis.refined):
        return True
    # No other column of Z may be made from an aliased one.
    return not basis.u_high[aliased][aliased[:, None] != basis.refined].any()
