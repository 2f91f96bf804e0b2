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
from fitline.solvers.penalized.packed import LOOPS, combine, factorise, forward, remove, solve

# A column that the support explains exactly enters with this share of its square as its pivot. The
# next step then runs along the dependence until another column leaves: an exchange.
_LEAST_PIVOT = 2e-15
_TINY = 1e-200  # keeps a division by zero finite
# A path takes about one step for each column. Far more than that means that it is cycling.
_STEPS_PER_COLUMN, _SPARE_STEPS = 20, 100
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
    # `inactive` is 1 or 0 for each column, so that a product selects without a branch.
    active, signs, inactive = np.empty(p, np.int64), np.empty(p), np.ones(p)
    k = 0
    for at in start.nonzero()[0]:
        active[k], signs[k], inactive[at] = at, math.copysign(1.0, start[at]), 0.0
        k += 1
    factor, ones = np.empty(p * (p + 1) // 2), np.ones(p)
    # For each column, the number that may cross a bound: its slope or, if inactive, its gradient.
    state = start + inactive * (xy - combine(gram, active[:k], start[active[:k]]))
    done, ridge = 0, -1.0
    for _ in range(_STEPS_PER_COLUMN * p + 2 * count + _SPARE_STEPS):
        support, sign = active[:k], signs[:k]
        if l2[done] != ridge:
            ridge = l2[done]
            if k:
                factorise(factor, gram, support, ridge)
        # With l2 fixed, one straight line passes through all the remaining penalties. The start
        # may have had another l2, and be off that line.
        is_on_line = l2[-1] == ridge and (done > 0 or ridge == 0)
        last = count - 1 if is_on_line else done
        goal = float(l1[last])
        coef = solve(factor, xy[support] - goal * sign)
        target = xy - combine(gram, support, coef)
        side = ones.copy() if positive else np.sign(target)
        target[support], side[support] = coef, -sign

        # The bounds are side × gradient ≤ l1 and side × slope ≤ 0. Each is met at the share
        # distance / (distance + overshoot) of the way, so the greatest ratio crosses first.
        overshoot = side * target - inactive * (slack + goal)
        distance = np.maximum(inactive * level - side * state, 0.0)
        crossing_rate = overshoot / (distance + _TINY)
        j = crossing_rate.argmax()
        arrived = not overshoot[j] > 0.0
        share, reached = 1.0, goal
        if not arrived:
            share = float(distance[j] / (distance[j] + overshoot[j]))
            reached = level + share * (goal - level)

        # Write the rows of the penalties that this step passes.
        move = target - state
        stop = last + 1 if arrived else done
        while stop < last and l1[stop] > reached:
            stop += 1
        if stop > done:
            if stop == done + 1 and arrived:
                path[done] = target - target * inactive
            else:
                along = (level - l1[done:stop]) / max(level - goal, _TINY)
                path[done:stop] = (state + along.reshape(-1, 1) * move) * (1.0 - inactive)
            done = stop
            if done == count:
                break
        state += share * move
        level = reached
        if arrived:
            continue

        if inactive[j]:  # column j enters, and the packed factor gains a row
            row = forward(factor, gram[j][support])
            square, end = gram[j, j] + ridge, k * (k + 3) // 2
            factor[end - k : end] = row
            factor[end] = math.sqrt(max(square - row.dot(row), _LEAST_PIVOT * square))
            active[k], signs[k], inactive[j], state[j] = j, side[j], 0.0, 0.0
            k += 1
        else:  # it leaves
            place = (support == j).argmax()
            inactive[j], state[j] = 1.0, level * signs[place]
            remove(factor, k, place)
            k -= 1
            for i in range(place, k):
                active[i], signs[i] = active[i + 1], signs[i + 1]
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
