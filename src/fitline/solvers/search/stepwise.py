"""Forward, backward and stepwise search over whole terms.

By a criterion, they minimise n log(RSS / n) + penalty_per_parameter × parameters, as R's `step`.
By size, they give the best model found of each size, for cross-validation to choose among.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fitline.solvers.samples import Sample
from fitline.solvers.search.submodel import Submodel, Subset, Terms

# Each is far above rounding and far below any gain that matters, so that a search cannot cycle.
_LEAST_CRITERION_GAIN = 1e-9
_LEAST_RSS_GAIN = 1e-10  # as a share
# Values within this share are tied, as those of duplicate columns are, and the earlier term stays.
_TIE = 1e-11


@dataclass(frozen=True)
class Moves:
    add: bool
    drop: bool
    from_full: bool


def criterion(sample: Sample, rss: Any, size: Any, penalty_per_parameter: float) -> Any:
    n = sample.n
    parameters = size + int(sample.intercept)
    return n * np.log(rss * (sample.weight / n)) + penalty_per_parameter * parameters


def descend(
    sample: Sample, terms: Terms, moves: Moves, penalty_per_parameter: float
) -> Iterator[Submodel]:
    """The model at the start and after each move, for as long as one lowers the criterion."""
    model = _start(sample, terms, moves)
    while True:
        yield model
        k = len(model.columns)
        best = criterion(sample, model.rss, k, penalty_per_parameter) - _LEAST_CRITERION_GAIN
        change = None
        if moves.drop and model.inside.any():
            rss, size = model.removals()
            values = criterion(sample, rss, size, penalty_per_parameter)
            # A term that adds nothing leaves the criterion as it is, and goes first.
            values[(size == k) & np.isfinite(rss)] = -np.inf
            term = _last_least(values)
            if values[term] < best:
                best, change = values[term], partial(model.drop, term)
        if moves.add and not model.inside.all():
            rss, size = model.additions()
            values = criterion(sample, rss, size, penalty_per_parameter)
            values[size >= sample.max_rank] = np.inf  # no residual would be left
            term = _first_least(values)
            if values[term] < best:
                change = partial(model.add, term)
        if change is None:
            return
        change()


def by_size(sample: Sample, terms: Terms, moves: Moves, max_size: int) -> Iterator[Submodel]:
    """Each model that is the best so far of its size, up to `max_size` slopes.

    The search runs from one end to the other. With both moves, it turns back whenever that finds
    a better model of a size it has already passed (the floating search of Pudil and others).
    """
    model = _start(sample, terms, moves)
    best: dict[int, float] = {}
    grow = not moves.from_full
    advance, turn_back = (model.add, model.drop) if grow else (model.drop, model.add)
    while True:
        k = len(model.columns)
        if model.rss < best.get(k, np.inf):
            best[k] = model.rss
            if k <= max_size:
                yield model
        if moves.add and moves.drop:
            term, rss, size = _best_move(model, not grow, max_size)
            if rss < best.get(size, 0.0) * (1 - _LEAST_RSS_GAIN):
                turn_back(term)
                if model.rss < best.get(len(model.columns), 0.0):
                    continue
                return
        term, rss, _ = _best_move(model, grow, max_size)
        if rss == np.inf or (grow and model.rss <= model.floor):
            return
        advance(term)


def rough_subsets(sample: Sample, terms: Terms, max_size: int) -> list[Subset]:
    """Good models of each size, for an exact search to beat."""
    ends = (False, True) if sample.width < sample.max_rank else (False,)
    searches = (by_size(sample, terms, Moves(True, True, full), max_size) for full in ends)
    return [model.subset for search in searches for model in search]


def _start(sample: Sample, terms: Terms, moves: Moves) -> Submodel:
    return Submodel(sample, terms, np.full(len(terms), moves.from_full))


def _best_move(model: Submodel, grow: bool, max_size: int) -> tuple[int, float, int]:
    """The term that changes log RSS most favourably for each slope it moves, its RSS and size."""
    movable = ~model.inside if grow else model.inside
    if not movable.any():
        return 0, np.inf, 0
    rss, size = model.additions() if grow else model.removals()
    if grow:
        rss[size > max_size] = np.inf
    values = np.log(rss / model.rss) / np.maximum(np.abs(size - len(model.columns)), 1)
    term = _first_least(values) if grow else _last_least(values)
    return term, float(rss[term]), int(size[term])


def _first_least(values: Any) -> int:
    least = values.min()
    tie = _TIE * abs(least) if np.isfinite(least) else 0.0
    return int(np.argmax(values <= least + tie))


def _last_least(values: Any) -> int:
    return len(values) - 1 - _first_least(values[::-1])
