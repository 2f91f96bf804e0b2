"""The first pass over a fit's rows: choosing a shift, and noticing what the data need."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from fitline.arrays import Bools, Floats
from fitline.errors import FitlineError
from fitline.moments.basis import Basis
from fitline.moments.block import Block
from fitline.moments.passes import (
    block_moments,
    magnitudes,
    polished_moments,
    typical,
)
from fitline.moments.record import Moments
from fitline.moments.rows import Rows

PILOT_CELLS = 200_000
PILOT_WIDTH = 200
# A shift is too far from a mean if it accounts for this share of the sum of squares.
_FAR = 0.999
# Sums of squares outside this range leave no room for their own products.
_SMALLEST, _LARGEST = 1e-140, 1e140


@dataclass(frozen=True)
class FirstPass:
    rows: Rows  # screened, if the pass met a missing value
    basis: Basis
    moments: Moments  # in the basis
    plain: Moments  # of the shifted columns


def take_moments(rows: Rows, basis: Basis, polish: bool = False) -> Moments:
    # The kernel applies only a triangular basis.
    compiled = rows.compiled and not (len(basis.refined) and len(basis.deferred))
    plain = partial(block_moments, basis=basis, compiled=compiled)
    return rows.reduce(partial(polished_moments, basis=basis) if polish else plain, Moments.merge)


@np.errstate(all="ignore")
def first_pass(rows: Rows) -> FirstPass:
    size = rows.source.size
    if size is not None and size * rows.width < PILOT_CELLS and size <= rows.selected.chunk_rows:
        # So few rows are one block, and a second pass would cost less than a pilot does.
        moments = rows.reduce(_about_typical, Moments.merge)
        basis = Basis(moments.shift)
    else:
        basis = rows.peek(_pilot) or Basis(np.zeros(rows.width))
        if not rows.selected.selection.screened and not np.isfinite(basis.shift).all():
            return first_pass(rows.screened())
        moments = take_moments(rows, basis)
    plain = _without_pilot(moments, basis)
    squares, sums = plain.gram.diagonal().tolist(), plain.gram[0].tolist()
    if all(_SMALLEST < square < _LARGEST for square in squares):
        pairs = zip(sums[1:], squares[1:], strict=True)
        if not rows.design.intercept or all(a * a < _FAR * sums[0] * b for a, b in pairs):
            return FirstPass(rows, basis, moments, plain)
    elif not rows.selected.selection.screened and not np.isfinite(squares).all():
        return first_pass(rows.screened())
    return _settle(rows, basis, moments)


def _about_typical(block: Block) -> Moments:
    width = block.design.full_width
    return block_moments(
        block, Basis(typical(block) if block.design.intercept else np.zeros(width))
    )


def _settle(rows: Rows, basis: Basis, moments: Moments) -> FirstPass:
    """Take the moments again if the units are extreme or the shift was far from the means."""
    if _out_of_range(rows, _without_pilot(moments, basis)):
        largest: Floats = rows.reduce(magnitudes, lambda a, b: np.maximum(a, b))
        exponents = np.frexp(largest)[1]
        if np.abs(exponents).max() > 150:
            scale = np.ldexp(1.0, np.clip(-exponents, -1000, 1000))
            basis = Basis(np.nan_to_num(basis.shift * scale, posinf=0.0, neginf=0.0), scale=scale)
            moments = take_moments(rows, basis)
    if not np.isfinite(moments.gram).all() or not moments.weight > 1e-250:
        raise FitlineError("data.out_of_range")
    plain = _without_pilot(moments, basis)
    for _ in range(4 if rows.design.intercept else 0):
        far = (
            plain.gram[0, 1:] ** 2 > _FAR * plain.weight * plain.gram.diagonal()[1:]
        ) & dense_columns(rows)
        shift = np.where(far, plain.mean, basis.shift)
        if np.array_equal(shift, basis.shift):
            break
        basis = Basis(shift, scale=basis.scale)
        moments = plain = take_moments(rows, basis)
    return FirstPass(rows, basis, moments, plain)


def _out_of_range(rows: Rows, plain: Moments) -> bool:
    squares = plain.gram.diagonal()[1:]
    # Beside an ordinary shift, a zero sum means a constant column and not an underflow.
    tiny = (squares < _SMALLEST) & (np.abs(plain.shift) < 1e-50) & dense_columns(rows)
    return bool(tiny.any() or not squares.max() < _LARGEST)


def dense_columns(rows: Rows) -> Bools:
    dense = np.ones(rows.width, bool)
    for part in rows.design.sparse:
        dense[part.first - 1 : part.first - 1 + part.width] = False
    return dense


def _pilot(block: Block) -> Basis:
    """A shift, and a rough fit to take from each response, both from a sample of the rows.

    Taking out the rough fit keeps the RSS of a close fit from cancelling, at almost no cost.
    """
    design = block.design
    last, size = design.width + 1, design.full_width
    sample = block.every(max(1, block.size // (512 + 8 * min(last, PILOT_WIDTH))))
    with np.errstate(all="ignore"):
        basis = Basis(typical(sample) if design.intercept else np.zeros(size))
        # On a GPU, taking out the rough fit would be one more trip through X.
        is_costly = last > PILOT_WIDTH or design.sparse or block.on_device
        if is_costly or sample.size < 2 * last or not design.width:
            return basis
        gram = block_moments(sample, basis, compiled=False).gram
        # A little ridge keeps the rough fit modest where the sample is collinear.
        normal = gram[1:last, 1:last] + np.diag(1e-8 * gram.diagonal()[1:last] + 1e-300)
        _, slopes, failed = lapack.dposv(normal, gram[1:last, last:])
    high: Floats = np.eye(size + 1, size + 1 - last, -last)
    high[1:last] = -slopes
    # Slopes that cancel one another would cost the total sum of squares its digits.
    squares = gram.diagonal()
    usable = not failed and (squares[1:last] @ slopes**2 <= 100 * squares[last:]).all()
    return replace(basis, refined=np.arange(last, size + 1), u_high=high) if usable else basis


def _without_pilot(moments: Moments, basis: Basis) -> Moments:
    if not len(basis.refined):
        return moments
    last = basis.refined[0]
    gram, slopes = moments.gram.copy(), basis.u_high[:last]
    gram[:, last:] -= gram[:, :last] @ slopes
    gram[last:] -= slopes.T @ gram[:last]
    return Moments(moments.n, moments.shift, gram)
