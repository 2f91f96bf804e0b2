"""Taking the moments of a block: by the compiled kernel, by BLAS, or on the block's GPU."""

import operator
from functools import partial
from typing import Any

import numpy as np

from fitline import accurate
from fitline.arrays import Floats, Ints, beside, floats_beside, namespace, to_host
from fitline.compiled import can_compile
from fitline.moments.basis import Basis
from fitline.moments.block import Block
from fitline.moments.record import Moments
from fitline.moments.rows import over_tiles
from fitline.threads import in_threads, serial_blas

# Smaller blocks never wait for the compiler; wider ones are faster in BLAS.
KERNEL_CELLS = 250_000
KERNEL_WIDTH = 400
DEVICE_CELLS = 1 << 29  # bounds the copy on a GPU


def block_moments(block: Block, basis: Basis, compiled: bool = True) -> Moments:
    """The moments of the block's columns in `basis`. `compiled=False` rules out the kernel."""
    is_simple = basis.scale is None and not (basis.depth and block.design.rounded)
    if compiled and is_simple and _suits_kernel(block):
        from fitline.moments.kernel import span_grams

        # Enough spans to keep many threads busy, but each long enough to be worth its square.
        width = len(basis.shift)
        count = max(2, min(64, block.size * width // 2_000_000 * 2, block.size // (20 * width) * 2))
        cuts = np.arange(count + 1) * block.size // count
        grams = span_grams(
            block.vectors(), block.weights, np.column_stack([cuts[:-1], cuts[1:]]), basis
        )
        gram = grams.sum(axis=0)
    elif block.on_device:
        rows = DEVICE_CELLS // (len(basis.shift) + 1) // (32 if basis.depth else 1)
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
    width = block.design.full_width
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
    first, weights = values[0], sample.weights
    shares = np.full(sample.size, 1 / sample.size) if weights is None else weights / weights.sum()
    means: Floats = first + shares @ (values - first)
    if sample.columns.places is None:
        return means
    shift = np.zeros(block.design.full_width)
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
    sizes = np.ones(block.design.full_width)
    sizes[block.columns.places - 1] = found
    return sizes


@np.errstate(all="ignore")
def _gram(basis: Basis, block: Block) -> Floats:
    roots = block.weights
    if roots is not None:
        roots = namespace(roots).sqrt(floats_beside(roots, roots))
    is_wide = block.design.width > KERNEL_WIDTH or block.on_device
    if is_wide and block.columns.dense[0].ndim == 2 and _shifts_only(basis, block):
        return _wide_gram(basis, block, roots)
    matrix = block.matrix(basis)
    return matrix.gram(None if roots is None else floats_beside(roots, matrix.values))


def _shifts_only(basis: Basis, block: Block) -> bool:
    """Whether the basis does no more to X than shift it."""
    return (
        not basis.depth and basis.scale is None and bool((basis.refined > block.design.width).all())
    )


def _wide_gram(basis: Basis, block: Block, roots: Any) -> Floats:
    """For a matrix that is wide, or on a GPU: X is copied once, and never joined to 1 and y."""
    x, *responses = block.columns.dense
    xp, last = namespace(x), block.design.width + 1
    shift = beside(basis.shift, x)
    pilot = beside(basis.u_high, x)
    x = floats_beside(x, x) - shift[: last - 1]
    # The constant and the responses are vectors: narrow matrix products are slow on a GPU.
    rest = [xp.ones_like(x[:, 0])]
    for place, y in enumerate(responses, last):
        rest.append(floats_beside(y, x) - shift[place - 1])
        for number in np.flatnonzero(basis.refined == place).tolist():
            rest[-1] += x @ pilot[1:last, number] + pilot[0, number]
    if roots is not None:
        roots = floats_beside(roots, x)
        x *= roots[:, None]
        rest = [vector * roots for vector in rest]
    inner, across = x.T @ x, xp.stack(rest) @ x
    outer = xp.stack([xp.sum(a * b) for a in rest for b in rest])
    gram = np.empty((len(basis.shift) + 1,) * 2)
    ends = np.append(0, np.arange(last, len(gram)))
    gram[1:last, 1:last], gram[ends, 1:last] = to_host(inner), to_host(across)
    gram[ends[:, None], ends] = to_host(outer).reshape(len(ends), -1)
    gram[1:last, ends] = gram[ends, 1:last].T
    return gram


def _suits_kernel(block: Block, groups: int = 1) -> bool:
    width = block.design.width + 1
    large = block.size * width + 200 * groups >= KERNEL_CELLS
    is_dense = not block.columns.sparse_places and not block.on_device
    return large and width <= KERNEL_WIDTH and is_dense and can_compile()
