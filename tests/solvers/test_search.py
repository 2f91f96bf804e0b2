from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from remedy_problems import awkward, correlated, parts_of, rss_of

from fitline.solvers.search import best_subsets as subsets
from fitline.solvers.search.stepwise import Moves, by_size
from fitline.solvers.search.submodel import Submodel, Terms
from fitline.solvers.validation.methods import SelectionMethod

SINGLES = Terms(np.arange(10))
# Nine columns as six terms; the last is the interaction of the two before it.
GROUPS = Terms(np.array([0, 1, 4, 5, 6, 7, 9]), {5: (3, 4)})


def every_model(x, y, terms):
    """(terms, rank, RSS) of each model that keeps main effects under their interactions."""
    for count in range(len(terms) + 1):
        for chosen in combinations(range(len(terms)), count):
            if all(set(terms.parents.get(term, ())) <= set(chosen) for term in chosen):
                columns = [column for term in chosen for column in terms.columns(term)]
                z = x[:, columns] - x[:, columns].mean(axis=0)
                rank = np.linalg.matrix_rank(z, tol=1e-9) if columns else 0
                yield chosen, rank, rss_of(x, y, columns)


@pytest.mark.parametrize("terms", [SINGLES, GROUPS])
@pytest.mark.parametrize("kind", ["plain", "duplicates", "binary", "walk"])
@pytest.mark.parametrize(("n", "storage"), [(40, "moments"), (8, "rows")])
def test_branch_and_bound_finds_what_trying_everything_does(terms, kind, n, storage, monkeypatch):
    # Without good models to start from, the bounds have to do all the work.
    monkeypatch.setattr(subsets, "rough_subsets", lambda s, t, most: [Submodel(s, t).subset])
    x, y = awkward(kind, n, 9, seed=3)
    found, complete = subsets.best_subsets(parts_of(x, y, storage).sample((0,)), terms, n - 3)
    models = {chosen: (rank, rss) for chosen, rank, rss in every_model(x, y, terms)}
    assert complete
    for subset in found:
        assert models[subset.terms] == pytest.approx((subset.size, subset.rss * n), abs=1e-9)
    for most in range(n - 2):
        best = min(rss for rank, rss in models.values() if rank <= most)
        assert min(s.rss for s in found if s.size <= most) * n == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_giving_up_on_hopeless_sizes_keeps_the_winner(seed, monkeypatch):
    monkeypatch.setattr(subsets, "rough_subsets", lambda s, t, most: [Submodel(s, t).subset])
    x, y = correlated(30, 9, seed, noise=4.0)
    chosen = SelectionMethod(SINGLES, None, "aic").by_criterion(parts_of(x, y).sample((0,)))
    best = min(every_model(x, y, SINGLES), key=lambda m: 30 * np.log(m[2]) + 2 * m[1])
    assert chosen.subset.terms == best[0]


@pytest.mark.parametrize("kind", ["plain", "duplicates", "walk"])
@pytest.mark.parametrize("storage", ["moments", "rows"])
def test_trial_moves_equal_refits_along_a_random_walk(kind, storage):
    x, y = awkward(kind, 30, 9)
    models = {chosen: (rss / 30, rank) for chosen, rank, rss in every_model(x, y, GROUPS)}
    model = Submodel(parts_of(x, y, storage).sample((0,)), GROUPS)
    rng = np.random.default_rng(0)
    for _ in range(60):
        moves = []
        for move, (rss, size) in ((model.add, model.additions()), (model.drop, model.removals())):
            for term in np.flatnonzero(np.isfinite(rss)):
                after = tuple(sorted(set(model.subset.terms) ^ {term}))
                assert (rss[term], size[term]) == pytest.approx(models[after], rel=1e-8)
                moves.append((move, term))
        move, term = moves[rng.integers(len(moves))]
        move(term)
        residual = y - y.mean() - (x - x.mean(axis=0)) @ model.sample.in_units(model.coef)[1]
        assert_allclose(residual @ residual / 30, models[model.subset.terms][0], rtol=1e-8)


def test_floating_search_drops_a_proxy_that_forward_search_keeps():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 9))
    x[:, 2] = x[:, 0] + x[:, 1] + 0.5 * x[:, 2]
    sample = parts_of(x, x[:, 0] + x[:, 1] + 0.1 * rng.normal(size=200)).sample((0,))

    def best_pair(drop):
        models = [m.subset for m in by_size(sample, SINGLES, Moves(True, drop, False), 9)]
        return [m.terms for m in models if m.size == 2][-1]

    assert 2 in best_pair(drop=False)
    assert best_pair(drop=True) == (0, 1)
