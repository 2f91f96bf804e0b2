"""Ridge at one penalty: minimises ‖y - Zb‖² + l2 ‖b‖², for all the responses at once."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from fitline.arrays import Floats
from fitline.solvers.penalized.lasso import Path
from fitline.solvers.penalized.spectrum import spectrum
from fitline.solvers.samples import GramSample, RowSample, Sample, SparseSample

# Cholesky keeps about eps / rcond of the answer; below this the singular values take over.
_LEAST_RCOND = 1e-7
# Sparse rows are solved iteratively once both their sides are longer than this.
_LARGEST_ORDER = 1500
_MOST_DENSE_CELLS = 20_000_000
# Cross-products give the RSS to eps times the total, so below this share it has under 8 digits.
_LEAST_UNEXPLAINED = 1e-8
# A share of each column's square, far above rounding, that lets dependent columns be factorised.
_JITTER = 1e-11
# LSMR stops a few hundred roundings short of exact, which it can still reach.
_LSMR_TOLERANCE, _LSMR_STEPS = 1e-13, 20_000
_OUT_OF_STEPS = 7  # its code for that reason to stop
# Columns within this factor of each other in size converge well enough without scaling.
_LIKE_SIZES = 1e3


def ridge_slopes(sample: Sample, l2: float) -> Path:
    """One row of slopes for each response. At l2 = 0, least squares of least norm."""
    p = sample.width
    m = sample.rows.shape[0] if isinstance(sample, RowSample) else p
    sparse = isinstance(sample, SparseSample)
    keep_sparse = sparse and (min(m, p) > _LARGEST_ORDER or m * p > _MOST_DENSE_CELLS)
    if m < p and not keep_sparse:
        rows, responses = sample.root()
        if (dual := solve_if_sound(rows @ rows.T, l2, responses)) is not None:
            return Path(dual.T @ rows)
    elif not sparse or p <= _LARGEST_ORDER:
        coef = solve_if_sound(sample.gram(np.arange(p)), l2, sample.xy.T)
        if coef is not None:
            return Path(coef.T)
    if keep_sparse and isinstance(sample, SparseSample):
        return _iterate(sample, l2)
    axes = spectrum(sample)
    return Path(axes.loads / (axes.variances + l2) @ axes.axes)


def solve_if_sound(gram: Floats, l2: float, right: Floats) -> Floats | None:
    """(gram + l2 I)⁻¹ right, or None if that is too ill conditioned to get from cross-products."""
    if not len(gram):
        return right
    factor, size = _sound_factor(gram, l2, _LEAST_RCOND)
    if factor is None:
        return None
    return np.asarray(lapack.dpotrs(factor, right / size[:, None], lower=1)[0] / size[:, None])


def is_sound(sample: GramSample, l2: float | None) -> bool:
    """Whether cross-products keep the digits of the slopes at this penalty, and of the RSS.

    None asks only about the RSS, for a solver whose answers are checked by their gradients.
    """
    if l2 is None:
        factor, size = _sound_factor(sample.matrix.copy(), _JITTER * sample.spread**2, 0.0)
    else:
        factor, size = _sound_factor(sample.matrix.copy(), l2, _LEAST_RCOND)
    if factor is None:
        return False
    effects = lapack.dtrtrs(factor, (sample.xy / size).T, lower=1)[0]
    return bool((sample.yy - (effects**2).sum(axis=0) >= _LEAST_UNEXPLAINED * sample.yy).all())


def _sound_factor(
    gram: Floats, l2: Floats | float, least_rcond: float
) -> tuple[Floats | None, Floats]:
    """The Cholesky factor of gram + l2 I scaled to a unit diagonal, and that scale."""
    size = np.sqrt(gram.diagonal() + l2)
    size[size == 0] = 1.0
    gram /= size
    gram /= size[:, None]
    np.fill_diagonal(gram, 1.0)
    norm = float(np.abs(gram).sum(axis=0).max())
    factor, failed = lapack.dpotrf(gram.T, lower=1, clean=0, overwrite_a=1)
    sound = not failed and lapack.dpocon(factor, norm, uplo="L")[0] >= least_rcond
    return (factor if sound else None), size


def _iterate(sample: SparseSample, l2: float) -> Path:
    """By LSMR on [Z; √l2 I] b = [y; 0], with its columns scaled to unit length."""
    from scipy.sparse.linalg import LinearOperator, lsmr

    (m, p), across, root = sample.rows.shape, sample.rows.T, l2**0.5
    size = np.hypot(sample.spread, root)
    size[size == 0] = 1.0
    if l2 == 0 and size.max() < _LIKE_SIZES * size.min():
        size[:] = 1.0  # scaling the columns would change which of many solutions has the least norm

    def apply(b: Floats) -> Floats:
        return np.concatenate([sample.centred(sample.rows @ (b / size)), root / size * b])

    def transposed(r: Floats) -> Floats:
        return np.asarray((across @ sample.centred(r[:m]) + root * r[m:]) / size)

    system = LinearOperator((m + p, p), apply, transposed, dtype=np.float64)
    stopping: dict[str, Any] = {
        "atol": _LSMR_TOLERANCE,
        "btol": _LSMR_TOLERANCE,
        "maxiter": _LSMR_STEPS,
    }
    answers = [lsmr(system, np.pad(y, (0, p)), conlim=0, **stopping) for y in sample.responses.T]
    slopes, reasons, *_ = zip(*answers, strict=True)
    return Path(np.array(slopes) / size, _OUT_OF_STEPS not in reasons)
