"""Ridge at one penalty: minimises ‖y - Zb‖² + l2 ‖b‖², for all the responses at once."""

import numpy as np
from scipy.linalg import lapack

from fitline.arrays import Floats
from fitline.solvers.lasso import Path
from fitline.solvers.samples import RowSample, Sample, SparseSample
from fitline.solvers.spectrum import spectrum

# Cholesky keeps about eps / rcond of the answer; below this the singular values take over.
_LEAST_RCOND = 1e-7
# Sparse rows are solved iteratively once both their sides are longer than this.
_LARGEST_ORDER = 1500


def ridge_slopes(sample: Sample, l2: float) -> Path:
    """One row of slopes for each response. At l2 = 0, least squares of least norm."""
    p = sample.width
    if isinstance(sample, SparseSample) and (
        min(sample.rows.shape) > _LARGEST_ORDER or np.prod(sample.rows.shape) > 2e7
    ):
        return _iterate(sample, l2)
    if isinstance(sample, RowSample) and sample.rows.shape[0] < p:
        rows, responses = sample.root()
        dual = solve_if_sound(rows @ rows.T, l2, responses)
        if dual is not None:
            return Path(dual.T @ rows)
    elif (coef := solve_if_sound(sample.gram(np.arange(p)), l2, sample.xy.T)) is not None:
        return Path(coef.T)
    axes = spectrum(sample)
    return Path(axes.loads / (axes.variances + l2) @ axes.axes)


def solve_if_sound(gram: Floats, l2: float, right: Floats) -> Floats | None:
    """(gram + l2 I)⁻¹ right, or None if that is too ill conditioned to get from cross-products."""
    if not len(gram):
        return right
    size = np.sqrt(gram.diagonal() + l2)
    size[size == 0] = 1.0
    gram /= size
    gram /= size[:, None]
    np.fill_diagonal(gram, 1.0)
    norm = float(np.abs(gram).sum(axis=0).max())
    factor, failed = lapack.dpotrf(gram.T, lower=1, clean=0, overwrite_a=1)
    if failed or lapack.dpocon(factor, norm, uplo="L")[0] < _LEAST_RCOND:
        return None
    return np.asarray(lapack.dpotrs(factor, right / size[:, None], lower=1)[0] / size[:, None])


def _iterate(sample: SparseSample, l2: float) -> Path:
    """By LSMR on the rows, stacked on the penalty's."""
    from scipy.sparse.linalg import LinearOperator, lsmr

    (m, p), across, root = sample.rows.shape, sample.rows.T, l2**0.5
    size = np.hypot(sample.spread, root)
    size[size == 0] = 1.0
    if l2 == 0 and size.max() < 1e3 * size.min():
        size[:] = 1.0  # scaling the columns would change which of many solutions has the least norm

    def apply(b: Floats) -> Floats:
        return np.concatenate([sample.centred(sample.rows @ (b / size)), root / size * b])

    def transposed(r: Floats) -> Floats:
        return np.asarray((across @ sample.centred(r[:m]) + root * r[m:]) / size)

    system = LinearOperator((m + p, p), apply, transposed, dtype=np.float64)
    answers = [
        lsmr(system, np.pad(y, (0, p)), atol=1e-13, btol=1e-13, conlim=0, maxiter=20_000)
        for y in sample.responses.T
    ]
    out_of_steps = 7
    return Path(
        np.array([a[0] for a in answers]) / size, all(a[1] != out_of_steps for a in answers)
    )
