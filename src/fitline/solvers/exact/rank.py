"""Orthogonalising columns from their cross-products, in order, passing over dependent ones."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from fitline.arrays import Bools, Floats, Ints

# A column is aliased if what is left of it is within this many times the rounding of its terms. A
# stored value errs by eps / 2, so this allows for the few operations that may have made it.
ALIASING_MARGIN = 4
# Cross-products give a pivot to about eps ‖q‖², where q is its column of Q. Past this ‖q‖², fewer
# than four digits are left, and the column waits for a better basis.
_WEAK_PIVOT = 1e12
# After a dependent column others often follow, so the sweep goes on in panels this narrow.
_NARROW_PANEL = 8


def inverse_root(gram: Floats) -> Floats:
    """R⁻¹ for the largest leading part of `gram` that has a Cholesky factor RᵀR."""
    factor, failed = lapack.dpotrf(gram.T, lower=0, clean=1)
    size = failed - 1 if failed else len(gram)
    if not size:
        return np.zeros((0, 0))
    inverse: Floats = lapack.dtrtri(factor[:size, :size], overwrite_c=1)[0]
    return inverse


def sweep(
    gram: Floats,
    places: Ints,
    rejects: Callable[[Floats], Bools] | None = None,
    rows: int = 1 << 60,
) -> tuple[Ints, Floats]:
    """The columns among `places` that earlier ones do not explain, and Q with QᵀGQ = I.

    `gram` has a unit diagonal. Q has a row for each of its columns and is triangular on the kept
    ones. `rejects` may turn down further columns, given their columns of Q. No more
    columns are kept than there are `rows`.
    """
    whiten = np.zeros((len(gram), min(len(places), rows)), order="F")
    kept: list[int] = []
    width = len(places)
    while len(places) and len(kept) < rows:
        panel, rank = places[: min(width, rows - len(kept))], len(kept)
        first, last = int(panel[0]), int(panel[-1])
        is_contiguous = last - first == len(panel) - 1
        which = slice(first, last + 1) if is_contiguous else panel
        schur_complement = gram[which][:, which]
        if rank:
            effects = whiten[:, :rank].T @ gram[:, which]
            schur_complement = schur_complement - effects.T @ effects
        inverse = inverse_root(schur_complement)
        good = len(inverse)
        added = whiten[:, rank : rank + good]
        if rank:
            added[:] = -whiten[:, :rank] @ (effects[:, :good] @ inverse)
        added[slice(first, first + good) if is_contiguous else panel[:good]] = inverse
        sound = np.vecdot(added.T, added.T) < _WEAK_PIVOT
        if rejects is not None:
            sound &= ~rejects(added)
        if np.count_nonzero(sound) < good:
            good = int(np.argmin(sound))
            added[:, good:] = 0.0
        kept += panel[:good].tolist()
        if good == len(panel):
            places, width = places[good:], 2 * width
        else:
            places, width = places[good + 1 :], _NARROW_PANEL
    return np.array(kept, int), whiten[:, : len(kept)]
