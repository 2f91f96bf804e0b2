"""Taking the moments of a block: by the compiled kernel, by BLAS, or on the block's GPU."""

import operator
from functools import partial
from typing import Any

import numpy as np

from fitline import accurate
from fitline.arrays import Floats, Ints, beside, floats_beside, namespace, to_host
from fitline.moments.basis import Basis
from fitline.moments.block import Block
from fitline.moments.record import Moments
from fitline.moments.rows import over_tiles
from fitline.threads import in_threads, serial_blas

# Smaller blocks never wait for the compiler; wider ones are faster in BLAS.
KERNEL_CELLS = 250_000
KERNEL_WIDTH = 400
DEVICE_CELLS = 1 << 28


def block_moments(block: Block, basis: Basis, compiled: bool = True) -> Moments:
    """The moments of the block's columns in `basis`. `compiled=False` rules out the kernel."""
    is_simple = basis.scale is None and not (basis.depth and block.design.rounded)
    if compiled and is_simple and _suits_kernel(block):
        from fitline.moments.kernel import span_grams

        count = min(
            64, max(2, block.size * len(basis.shift) // 2_000_000 * 2), block.size // 1024 + 1
        )
        cuts = np.arange(count + 1) * block.size // count
        grams = span_grams(
            block.vectors(), block.weights, np.column_stack([cuts[:-1], cuts[1:]]), basis
        )
        # Along the last axis NumPy sums pairwise.
        gram = np.ascontiguousarray(grams.T).sum(axis=-1)
    elif block.on_device:
        rows = DEVICE_CELLS // (len(basis.shift) + 1) // (16 if basis.depth else 1)
        gram = sum(
            _gram(basis, block.cut(first, first + rows)) for first in range(0, block.size, rows)
        )
    else:
        gram = over_tiles(block, partial(_gram, basis), operator.iadd)
    return Moments(block.size, basis.shift, gram)


def polished_moments(block: Block, basis: Basis) -> Moments:
    """Moments whose every entry is accurate, even one that nearly cancels. For small blocks."""
    matrix, low = block.paired(basis)
    left, left_low = matrix.values, low
    if block.weights is not None:
        weights = block.weights[:, None].astype(np.float64)
        left, lost = accurate.two_product(left, weights)
        left_low = lost + low * weights
    gram, _ = accurate.product(left.T, matrix.values, left_low.T, low)
    return Moments(block.size, basis.shift, (gram + gram.T) / 2)


def group_moments(block: Block, codes: Ints, count: int, compiled: bool = True) -> Moments:
    """Moments for each of `count` groups or folds, each about a shift of its own."""
    width = block.design.width + len(block.design.formula.responses)
    # Many groups make Python's loop slow long before the block is large.
    compiled = (compiled or count > 100) and _suits_kernel(block, count)
    if compiled:
        from fitline.moments.kernel import sort_rows, span_grams

        ends, order = np.zeros(count, np.int64), np.empty(block.size, np.int64)
        sort_rows(np.ascontiguousarray(codes, np.int64), ends, order)
    else:
        ends, order = (
            np.cumsum(np.bincount(codes, minlength=count)),
            np.argsort(codes, kind="stable"),
        )
    sizes = np.diff(ends, prepend=0)
    starts = ends - sizes
    shifts = np.zeros((count, width))
    if not compiled:
        grams = np.zeros((count, width + 1, width + 1))

        def take(group: int) -> None:
            part = block.take(order[starts[group] : ends[group]])
            shifts[group] = typical(part)
            grams[group] = block_moments(part, Basis(shifts[group]), False).gram

        groups = np.flatnonzero(sizes).tolist()
        if len(groups) > 3 and block.size * width >= KERNEL_CELLS * len(groups):
            # A group to each thread: BLAS's own threads slow to a crawl on a busy machine.
            with serial_blas():
                in_threads(take, groups)
        else:
            for group in groups:
                take(group)
        return Moments(sizes, shifts, grams)
    # The middle of three rows is a shift that one outlier cannot spoil.
    picks = [order[np.minimum(starts + sizes * i // 3, block.size - 1)] for i in range(3)]
    a, b, c = (block.take(rows).array() for rows in picks)
    shifts = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    spans = np.column_stack([starts, ends])
    return Moments(
        sizes, shifts, span_grams(block.vectors(), block.weights, spans, Basis(shifts), order)
    )


def typical(block: Block) -> Floats:
    """A shift near the means: exact for a constant column, and zero for a sparse one."""
    sample = block.every(max(1, block.size // 256))
    values = np.concatenate(
        [p.reshape(sample.size, -1) for p in sample.columns.dense], 1, dtype=np.float64
    )
    weights = np.ones(sample.size) if sample.weights is None else sample.weights
    total = sample.size if sample.weights is None else weights.sum()
    means: Floats = values[0] + weights @ (values - values[0]) / total
    if sample.columns.places is None:
        return means
    shift = np.zeros(block.design.width + len(block.design.formula.responses))
    shift[sample.columns.places - 1] = means
    return shift


def magnitudes(block: Block) -> Floats:
    """The largest absolute value in each dense column, and 1 for a sparse one."""
    found: list[float] = []
    for piece in block.columns.dense:
        xp = namespace(piece)
        largest = xp.max(xp.abs(xp.astype(piece, xp.float64, copy=False)), axis=0, keepdims=True)
        found.extend(to_host(largest).ravel())
    if block.columns.places is None:
        return np.array(found)
    sizes = np.ones(block.design.width + len(block.design.formula.responses))
    sizes[block.columns.places - 1] = found
    return sizes


def _gram(basis: Basis, block: Block) -> Floats:
    with np.errstate(all="ignore"):
        first, roots = block.columns.dense[0], None
        if block.weights is not None:
            roots = namespace(block.weights).sqrt(floats_beside(block.weights, block.weights))
        is_shifted_only = not (basis.depth or (basis.hard <= block.design.width).any())
        is_wide = block.on_device or block.design.width > KERNEL_WIDTH
        if is_wide and first.ndim == 2 and is_shifted_only and basis.scale is None:
            return _wide_gram(basis, block, roots)
        matrix = block.matrix(basis)
        return matrix.gram(None if roots is None else floats_beside(roots, matrix.values))


def _wide_gram(basis: Basis, block: Block, roots: Any) -> Floats:
    """For a matrix that is wide, or on a GPU: X is copied once, and never joined to 1 and y."""
    x, *responses = block.columns.dense
    xp, last = namespace(x), block.design.width + 1
    x = floats_beside(x, x) - beside(basis.shift[: last - 1], x)
    y = xp.stack([floats_beside(one, x) for one in responses], axis=1) - beside(
        basis.shift[last - 1 :], x
    )
    if len(basis.hard):
        pilot = basis.columns(np.arange(last, len(basis.shift) + 1))[0]
        y += x @ beside(pilot[1:last], x) + beside(pilot[0], x)
    rest = xp.concat([xp.ones_like(y[:, :1]), y], axis=1)
    if roots is not None:
        x *= floats_beside(roots, x)[:, None]
        rest *= floats_beside(roots, x)[:, None]
    inner, across, outer = map(to_host, (x.T @ x, x.T @ rest, rest.T @ rest))
    gram = np.empty((len(basis.shift) + 1,) * 2)
    ends = np.append(0, np.arange(last, len(gram)))
    gram[1:last, 1:last], gram[ends[:, None], ends] = inner, outer
    gram[1:last, ends], gram[ends, 1:last] = across, across.T
    return gram


def _suits_kernel(block: Block, groups: int = 1) -> bool:
    width = block.design.width + 1
    large = block.size * width + 200 * groups >= KERNEL_CELLS
    return (
        large and width <= KERNEL_WIDTH and not block.columns.sparse_places and not block.on_device
    )
