"""Forward, backward and stepwise search over whole terms.

By a criterion, they minimise n log(RSS / n) + price * (number of coefficients), as R's `step` does.
By size, they give the best model found of each size, for cross-validation to choose among.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.solvers.samples import Sample
from fitline.solvers.search.submodel import Submodel, Subset, Terms


@dataclass(frozen=True)
class Moves:
    add: bool
    drop: bool
    from_full: bool


def criterion(sample: Sample, rss: Any, size: Any, price: float) -> Any:
    n = sample.n
    return n * np.log(rss * (sample.weight / n)) + price * (size + sample.intercept)


def descend(sample: Sample, terms: Terms, moves: Moves, price: float) -> Iterator[Submodel]:
    """The model at the start and after each move, for as long as one lowers the criterion."""
    model = _start(sample, terms, moves)
    while True:
        yield model
        k = len(model.columns)
        best, change = criterion(sample, model.rss, k, price) - 1e-9, None
        if moves.drop and model.inside.any():
            rss, size = model.removals()
            values = criterion(sample, rss, size, price)
            # A term that adds nothing leaves the criterion as it is, and goes first.
            values[(size == k) & np.isfinite(rss)] = -np.inf
            term = _last_least(values)
            if values[term] < best:
                best, change = values[term], (model.drop, term)
        if moves.add and not model.inside.all():
            rss, size = model.additions()
            values = np.where(size < sample.freedom, criterion(sample, rss, size, price), np.inf)
            term = _first_least(values)
            if values[term] < best:
                change = (model.add, term)
        if change is None:
            return
        change[0](change[1])


def by_size(sample: Sample, terms: Terms, moves: Moves, most: int) -> Iterator[Submodel]:
    """Each model that is the best so far of its size, up to `most` slopes.

    The search runs from one end to the other. With both moves, it turns back whenever that finds
    a better model of a size it has already passed (the floating search of Pudil and others).
    """
    model = _start(sample, terms, moves)
    best: dict[int, float] = {}
    grow = not moves.from_full
    while True:
        k = len(model.columns)
        if model.rss < best.get(k, np.inf):
            best[k] = model.rss
            if k <= most:
                yield model
        if moves.add and moves.drop:
            term, rss, size = _best_move(model, not grow, most)
            if rss < best.get(size, 0.0) * (1 - 1e-10):
                (model.drop if grow else model.add)(term)
                if model.rss < best.get(len(model.columns), 0.0):
                    continue
                return
        term, rss, _ = _best_move(model, grow, most)
        if rss == np.inf or (grow and model.rss <= model.floor):
            return
        (model.add if grow else model.drop)(term)


def rough_subsets(sample: Sample, terms: Terms, most: int) -> list[Subset]:
    """Good models of each size, for an exact search to beat."""
    ends = (False, True) if sample.width < sample.freedom else (False,)
    searches = (by_size(sample, terms, Moves(True, True, full), most) for full in ends)
    return [model.subset for search in searches for model in search]


def _start(sample: Sample, terms: Terms, moves: Moves) -> Submodel:
    return Submodel(sample, terms, np.full(len(terms), moves.from_full))


def _best_move(model: Submodel, grow: bool, most: int) -> tuple[int, float, int]:
    """The term that changes log RSS most favourably for each slope it moves, its RSS and size."""
    if model.inside.all() if grow else not model.inside.any():
        return 0, np.inf, 0
    rss, size = model.additions() if grow else model.removals()
    if grow:
        rss[size > most] = np.inf
    values = np.log(rss / model.rss) / np.maximum(np.abs(size - len(model.columns)), 1)
    term = _first_least(values) if grow else _last_least(values)
    return term, float(rss[term]), int(size[term])


# Ties, as between duplicates, favour the earlier term, whichever way rounding would send them.
def _first_least(values: Any) -> int:
    least = values.min()
    return int(np.argmax(values <= least + (1e-11 * abs(least) if np.isfinite(least) else 0.0)))


def _last_least(values: Any) -> int:
    return len(values) - 1 - _first_least(values[::-1])
