"""A Cholesky factor L that grows and shrinks, packed by rows so that a new row is an append.

Each operation has two forms: a LAPACK call, for code that Python runs, and loops, which take its
place when that code is compiled. `LOOPS` pairs them.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack, qr_delete

from fitline.arrays import Floats, Ints

# Below these orders the checks of `qr_delete` take longer than factorising afresh, and copying
# rows of G takes less time than a product with all of it.
_UPDATED_ORDER, _FULL_PRODUCT_ORDER = 32, 64

# BLAS and LAPACK get their flags by position here, which is quicker than by keyword.


def forward(factor: Floats, right: Floats) -> Floats:
    """L⁻¹ right."""
    return blas.dtpsv(len(right), factor, right, 1, 0, 0, 1) if len(right) else right


def solve(factor: Floats, right: Floats) -> Floats:
    """(L Lᵀ)⁻¹ right."""
    k = len(right)
    return blas.dtpsv(k, factor, forward(factor, right)) if k else right


def factorise(factor: Floats, gram: Floats, columns: Ints, l2: float) -> None:
    """Make L the factor of gram + l2 I among `columns`."""
    k = len(columns)
    block = gram.take(columns, 0).take(columns, 1)
    block.reshape(-1)[:: k + 1] += l2
    upper, failed = lapack.dpotrf(block.T, 0, 0, 1)
    if failed:
        raise np.linalg.LinAlgError
    factor[: k * (k + 1) // 2] = lapack.dtrttp(upper)[0]


def remove(factor: Floats, k: int, place: int) -> None:
    """Take one of the k variables out of the factor."""
    if place < k - 1:
        upper = lapack.dtpttr(k, factor[: k * (k + 1) // 2])[0]
        if k < _UPDATED_ORDER:
            upper[:, place:-1] = upper[:, place + 1 :]
            upper = lapack.dgeqrf(upper[:, :-1])[0]
        else:
            upper = qr_delete(np.eye(k), upper, place, 1, "col", True, False)[1]
        factor[: k * (k - 1) // 2] = lapack.dtrttp(upper[:-1])[0]


def combine(gram: Floats, columns: Ints, coef: Floats) -> Floats:
    """coef @ gram[columns]."""
    if len(gram) < _FULL_PRODUCT_ORDER:
        return coef.dot(gram.take(columns, 0))  # type: ignore[no-any-return]
    full_coef = np.zeros(len(gram))
    full_coef[columns] = coef
    return full_coef @ gram


def _forward_loops(factor: Floats, right: Floats) -> Floats:
    x = right.copy()
    for i in range(len(x)):
        row = factor[i * (i + 1) // 2 :]
        total = 0.0
        for j in range(i):
            total += row[j] * x[j]
        x[i] = (x[i] - total) / row[i]
    return x


def _solve_loops(factor: Floats, right: Floats) -> Floats:
    x = forward(factor, right)
    for i in range(len(x) - 1, -1, -1):
        row = factor[i * (i + 1) // 2 :]
        value = x[i] / row[i]
        x[i] = value
        for j in range(i):
            x[j] -= value * row[j]
    return x


def _factorise_loops(factor: Floats, gram: Floats, columns: Ints, l2: float) -> None:
    k = len(columns)
    block = np.empty((k, k))
    for i in range(k):
        for j in range(k):
            block[i, j] = gram[columns[i], columns[j]]
        block[i, i] += l2
    lower = np.linalg.cholesky(block)
    for j in range(k):
        for i in range(j, k):
            factor[i * (i + 1) // 2 + j] = lower[i, j]


def _remove_loops(factor: Floats, k: int, place: int) -> None:
    cosine, sine = np.empty(k), np.empty(k)
    for i in range(place, k - 1):
        # Row i + 1 moves up, through the rotations so far; one more removes its last entry.
        old, new = factor[(i + 1) * (i + 2) // 2 :], factor[i * (i + 1) // 2 :]
        for j in range(place):
            new[j] = old[j]
        carried = old[place]
        for j in range(place, i):
            new[j] = cosine[j] * carried + sine[j] * old[j + 1]
            carried = cosine[j] * old[j + 1] - sine[j] * carried
        length = math.hypot(carried, old[i + 1])
        cosine[i], sine[i] = carried / length, old[i + 1] / length
        new[i] = length


def _combine_loops(gram: Floats, columns: Ints, coef: Floats) -> Floats:
    total = np.zeros(gram.shape[1])
    whole = len(columns) // 4 * 4
    for i in range(0, whole, 4):
        a, b = gram[columns[i]], gram[columns[i + 1]]
        c, d = gram[columns[i + 2]], gram[columns[i + 3]]
        wa, wb, wc, wd = coef[i], coef[i + 1], coef[i + 2], coef[i + 3]
        for j in range(len(total)):
            total[j] += wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
    for i in range(whole, len(columns)):
        a, wa = gram[columns[i]], coef[i]
        for j in range(len(total)):
            total[j] += wa * a[j]
    return total


LOOPS: dict[Callable[..., Any], Callable[..., Any]] = {
    forward: _forward_loops,
    solve: _solve_loops,
    factorise: _factorise_loops,
    remove: _remove_loops,
    combine: _combine_loops,
}
