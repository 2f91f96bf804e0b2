"""Arithmetic that keeps what float64 would round away. A pair (high, low) stands for high + low.

All of it uses only operators and array-API calls, so it also runs on a GPU.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from fitline.arrays import EPS, namespace

# Three slices of some 20 bits each, and the rounded rest, reach the 106 bits that a pair holds.
MAX_DEPTH = 3
_FLOAT_BITS = 53
_SPLITTER = 2.0**27 + 1  # Veltkamp's: it cuts a float64 into two halves of 26 bits


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """a + b exactly (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """a * b exactly (Dekker)."""
    product = a * b
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def _halves(a: Any) -> tuple[Any, Any]:
    lifted = _SPLITTER * a
    high = lifted - (lifted - a)
    return high, a - high


def rounding(depth: int, terms: int) -> float:
    """The error of `product`, relative to the largest factors in a row and a column."""
    if not depth:
        return EPS
    return max(EPS * 2.0 ** (-depth * (_slice_bits(terms) - 1)), EPS**2)


def product(
    a: Any,
    b: Any,
    a_low: Any = None,
    b_low: Any = None,
    depth: int = MAX_DEPTH,
    multiply: Callable[[Any, Any], Any] = operator.matmul,
) -> tuple[Any, Any]:
    """The matrix product of two pairs, as a pair (the splitting of Ozaki, Ogita, Oishi and Rump).

    Each factor is cut into `depth` slices so short that BLAS multiplies them without rounding.
    Only the products of what is left over are rounded. The caller balances a's columns.
    """
    bits = _slice_bits(a.shape[1])
    a_slices, a_rests = _sliced(a, a_low, 1, bits, depth)
    b_slices, b_rests = _sliced(b, b_low, 0, bits, depth)
    low = multiply(a_rests[depth], b_rests[0])
    for i, piece in enumerate(a_slices):
        low += multiply(piece, b_rests[depth - i])
    high = multiply(a_slices[0], b_slices[0])
    for level in range(1, depth):
        for i in range(level + 1):
            high, lost = two_sum(high, multiply(a_slices[i], b_slices[level - i]))
            low += lost
    return two_sum(high, low)


def _slice_bits(terms: int) -> int:
    """The widest slices for which a sum of products is exact: 2 bits + log₂(terms) ≤ 53."""
    spare = 2  # the slices' grid is not aligned to a power of two
    return (_FLOAT_BITS - spare - math.ceil(math.log2(max(terms, 2)))) // 2


def _sliced(a: Any, low: Any, axis: int, bits: int, depth: int) -> tuple[list[Any], list[Any]]:
    """The slices of `a`, and what is left of the pair after none, one, ... of them."""
    xp = namespace(a)
    grid = xp.max(xp.abs(a), axis=axis, keepdims=True) * 2.0 ** (_FLOAT_BITS - bits)
    slices, rests = [], [a]
    for level in range(depth):
        piece = a + grid  # rounds away all but the leading `bits`
        piece -= grid
        a = a - piece
        slices.append(piece)
        # A left factor needs only its last rest.
        needed = low is not None and (axis == 0 or level == depth - 1)
        rests.append(a + low if needed else a)
        grid = grid * 2.0 ** (1 - bits)
    return slices, rests
