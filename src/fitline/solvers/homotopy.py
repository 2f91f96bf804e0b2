"""The exact path of the lasso and the elastic net, followed from one change of support to the next.

Minimises ½ bᵀGb - xyᵀb + l1 ‖b‖₁ + ½ l2 ‖b‖². While the support and its signs hold, the solution
is linear in l1. So each step solves afresh for where the current support would end up, and walks
towards that until a slope reaches zero or another variable's gradient reaches the penalty. Rounding
errors cannot pile up, as they do when a path is extended step by step.

The function is plain NumPy, which Python runs for small problems and Numba compiles for large ones.
"""

import math
from collections.abc import Callable
from functools import cache
from threading import Lock

import numpy as np

from fitline.arrays import Floats
from fitline.compiled import jit
from fitline.solvers.packed import LOOPS, backward, combine, factorise, forward, remove

# A column that the support explains exactly enters with this share of its square as its pivot. The
# next step then runs along the dependence until another column leaves: an exchange.
_LEAST_PIVOT = 2e-15
_FAST = {"reassoc", "contract", "nsz"}
_compiling = Lock()


def follow(
    gram: Floats,
    xy: Floats,
    slack: Floats,
    l1: Floats,
    l2: Floats,
    positive: bool,
    level: float,
    start: Floats,
    path: Floats,
) -> int:
    """Fill a row of `path` for each (l1, l2), and return how many rows were reached.

    `start` is the solution where l1 is `level`, and l1 falls from there. A gradient may pass the
    penalty by `slack`, which keeps rounding from letting a duplicate column in.
    """
    p, count = len(xy), len(l1)
    active, signs, coef = np.empty(p, np.int64), np.empty(p), np.empty(p)
    k = 0
    for at in np.nonzero(start)[0]:
        active[k], signs[k], coef[k] = at, math.copysign(1.0, start[at]), start[at]
        k += 1
    factor = np.empty(p * (p + 1) // 2)
    gradient = xy - combine(gram, active[:k], coef[:k])
    done, ridge = 0, -1.0
    for _ in range(20 * p + 2 * count + 100):
        if l2[done] != ridge:
            ridge = l2[done]
            if k:
                factorise(factor, gram, active[:k], ridge)
        # With l2 fixed, one straight line passes through all the remaining penalties.
        last = count - 1 if l2[-1] == ridge and done > 0 else done
        goal, support, sign, now = l1[last], active[:k], signs[:k], coef[:k]
        aim = backward(factor, forward(factor, xy[support] - goal * sign))
        pull = xy - combine(gram, support, aim)

        # How far each condition would be broken at the goal, and how much room it has now.
        side = np.ones(p) if positive else np.sign(pull)
        over = side * pull - slack - goal
        room = level - side * gradient
        over[support] = -sign * aim
        room[support] = sign * now
        broken = np.nonzero(over > 0.0)[0]
        share, j = 1.0, -1
        if len(broken):
            near = np.maximum(room[broken], 0.0)
            shares = near / (near + over[broken])
            first = shares.argmin()
            share, j = shares[first], broken[first]

        reached = goal if j < 0 else level + share * (goal - level)
        move = aim - now
        if j < 0 and done == last:
            path[done][support] = aim
            done += 1
        elif done < last:
            stop = done
            while stop <= last and (j < 0 or l1[stop] > reached):
                stop += 1
            if stop > done:
                along = (level - l1[done:stop]) / max(level - goal, 1e-300)
                path[done:stop, support] = now + along.reshape(-1, 1) * move
                done = stop
        if done == count:
            break
        now += share * move
        gradient += share * (pull - gradient)
        level = reached
        if j < 0:
            continue

        found = np.nonzero(support == j)[0]
        if len(found):
            place = found[0]
            gradient[j] = level * signs[place]
            remove(factor, k, place)
            k -= 1
            for i in range(place, k):
                active[i], signs[i], coef[i] = active[i + 1], signs[i + 1], coef[i + 1]
        else:
            row = forward(factor, gram[j][support])
            square, end = gram[j, j] + ridge, k * (k + 3) // 2
            factor[end - k : end] = row
            factor[end] = math.sqrt(max(square - np.dot(row, row), _LEAST_PIVOT * square))
            active[k], signs[k], coef[k] = j, side[j], 0.0
            k += 1
    return done


def compiled_follow() -> Callable[..., int]:
    with _compiling:
        return _compile()


@cache
def _compile() -> Callable[..., int]:
    from numba.extending import overload

    for plain, loops in LOOPS.items():
        options = {"fastmath": _FAST, "error_model": "numpy"}
        overload(plain, jit_options=options, strict=False)(_always(loops))
    return jit(follow)


def _always(loops: Callable[..., object]) -> Callable[..., object]:
    return lambda *types: loops
