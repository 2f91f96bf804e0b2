"""The columns of a design that has gained levels, in terms of its columns before."""

import itertools
from collections import Counter

import numpy as np

from fitline.arrays import Floats
from fitline.formula.design import Design, Key


def recoding(old: Design, new: Design) -> Floats:
    """On the old rows, each column of the new [1 X y] as a combination of the old columns."""
    if new.levels == old.levels:
        return np.eye(old.width + 2)
    places = {frozenset(key): place for place, key in enumerate([(), *old.keys])}
    if not old.intercept:
        del places[frozenset()]
    known = {factor: set(levels) for factor, levels in old.levels.items()}

    def express(key: Key) -> Counter[int]:
        if frozenset(key) in places:
            return Counter([places[frozenset(key)]])
        if any(level not in known[factor] for factor, level in key if factor in known):
            return Counter()
        for at, (factor, level) in enumerate(key):
            if factor in known and level == old.levels[factor][0]:
                # The old reference level is whatever none of the other levels is.
                rest = key[:at] + key[at + 1 :]
                column = express(rest)
                for other in old.levels[factor][1:]:
                    column.subtract(express((*rest, (factor, other))))
                return column
        return Counter(places[frozenset(cell)] for cell in _cells_of(old, key))

    mapping = np.zeros((old.width + 2, new.width + 2))
    mapping[0, 0] = mapping[-1, -1] = 1.0
    for place, key in enumerate(new.keys, 1):
        column = express(key)
        mapping[list(column), place] = list(column.values())
    return mapping


def _cells_of(design: Design, key: Key) -> list[Key]:
    """The columns that sum to a margin which has none of its own, as those of `0 + g` sum to 1."""
    own = {factor for factor, _ in key}
    for part in design.parts:
        others = {f: c for f, c in zip(part.factors, part.choices, strict=True) if f not in own}
        if own <= set(part.factors) and all(c == design.levels.get(f) for f, c in others.items()):
            cells = itertools.product(*others.values())
            return [(*key, *zip(others, cell, strict=True)) for cell in cells]
    raise AssertionError("Each term spans all its margins.")
