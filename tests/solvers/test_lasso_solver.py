import numpy as np
import pytest
from numpy.testing import assert_allclose
from remedy_problems import AWKWARD, STORAGE, awkward, correlated, kkt_miss, parts_of
from scipy import optimize, sparse
from scipy.linalg import lapack

from fitline.solvers.penalized import lasso, packed
from fitline.solvers.penalized.newton import newton
from fitline.solvers.penalized.optimality import duality_gap, kkt_violation
from fitline.solvers.samples import Scaling
from fitline.solvers.validation.methods import ElasticNetMethod
from fitline.solvers.validation.parts import RowParts


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize(("n", "p", "storage"), [(60, 12, "moments"), (20, 200, "rows")])
@pytest.mark.parametrize(("ratio", "positive"), [(1.0, False), (0.5, False), (1.0, True)])
def test_every_point_of_the_path_is_optimal(kind, n, p, storage, ratio, positive):
    x, y = awkward(kind, n, p)
    sample = parts_of(x, y, storage).sample((0,))
    method = ElasticNetMethod(ratio, positive)
    alphas = method.candidates(sample)
    path = method.path(sample, alphas)
    assert path.converged
    assert not path.coef[0].any() or ratio < 1
    assert not (positive and (path.coef < 0).any())
    for alpha, slopes in zip(alphas, sample.in_units(path.coef)[1], strict=True):
        assert kkt_miss(x, y, slopes, alpha * ratio, alpha * (1 - ratio), positive=positive) < 1e-7


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("intercept", [True, False])
def test_whole_weights_act_as_repeated_rows(storage, intercept):
    x, y = correlated(30, 8)
    x[x < 0.5], x[:, 0] = 0.0, x[:, 0] + 100
    counts = np.random.default_rng(1).integers(0, 4, 30)
    weighted = parts_of(x, y, storage, weights=counts * 1.0, intercept=intercept).sample((0,))
    repeated = parts_of(x.repeat(counts, 0), y.repeat(counts), intercept=intercept).sample((0,))
    method, alphas = ElasticNetMethod(0.7), np.array([1.0, 0.1, 0.01])
    ours, plain = (s.in_units(method.path(s, alphas).coef) for s in (weighted, repeated))
    assert_allclose(np.column_stack(ours), np.column_stack(plain), rtol=1e-8)


@pytest.mark.parametrize("ratio", [1.0, 0.3])
def test_compiled_and_plain_paths_agree(ratio):
    sample = parts_of(*correlated(40, 300), "rows").sample((0,))
    alphas = ElasticNetMethod(ratio).candidates(sample)
    plain, compiled = (
        ElasticNetMethod(ratio, compiled=c).path(sample, alphas) for c in (False, True)
    )
    assert_allclose(compiled.coef, plain.coef, atol=1e-9)


def test_the_homotopy_needs_no_rescue_on_duplicates(monkeypatch):
    monkeypatch.setattr(lasso, "newton", None)
    sample = parts_of(*awkward("duplicates", 20, 200), "rows").sample((0,))
    assert ElasticNetMethod(1.0).path(sample, ElasticNetMethod(1.0).candidates(sample)).converged


@pytest.mark.parametrize("remove", [packed.remove, packed.LOOPS[packed.remove]])
@pytest.mark.parametrize(("k", "place"), [(6, 0), (6, 3), (6, 5), (40, 7)])
def test_removal_leaves_the_factor_of_the_rest(remove, k, place):
    x, _ = correlated(60, k)
    gram, factor = x.T @ x, np.empty(k * (k + 1) // 2)
    packed.factorise(factor, gram, np.arange(k), 0.0)
    remove(factor, k, place)
    upper, rest = lapack.dtpttr(k - 1, factor[:-k])[0], np.delete(x, place, axis=1)
    assert_allclose(upper.T @ upper, rest.T @ rest, rtol=1e-12)


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("l2", [0.0, 0.1])
def test_newton_agrees_with_the_homotopy(storage, l2):
    sample = parts_of(*correlated(30, 80), storage).sample((0,))
    coef, converged = newton(sample, 0.02, l2, False, np.zeros(80))
    assert converged
    assert_allclose(coef, lasso.lasso_path(sample, np.r_[0.02], np.r_[l2]).coef[0], atol=1e-6)


def test_thousands_of_slopes_on_sparse_rows():
    rng = np.random.default_rng(0)
    x = sparse.random_array((1500, 4000), density=0.004, rng=rng, format="csr")
    y = x @ rng.normal(size=4000)
    parts = RowParts(x, y[:, None], np.ones(1500), [np.arange(1500)], Scaling(standardize=False))
    sample = parts.sample((0,))
    alpha = 0.03 * lasso.largest_penalty(sample)
    path = lasso.lasso_path(sample, np.r_[alpha], np.zeros(1))
    assert path.converged
    assert np.count_nonzero(path.coef) > 1000
    assert kkt_miss(x.toarray(), y, path.coef[0], alpha, standardize=False) < 1e-7


def test_no_penalty_and_positive_is_non_negative_least_squares():
    x, y = correlated(50, 9)
    sample = parts_of(x, y, intercept=False, standardize=False).sample((0,))
    path = ElasticNetMethod(1.0, positive=True).path(sample, np.zeros(1))
    assert_allclose(path.coef[0], optimize.nnls(x, y)[0], atol=1e-10)


def test_a_wrong_answer_is_not_certified(monkeypatch):
    monkeypatch.setattr(lasso, "follow", lambda *arguments: 0)
    monkeypatch.setattr("fitline.solvers.penalized.newton._STEPS", 1)
    sample = parts_of(*correlated(50, 9)).sample((0,))
    assert not lasso.lasso_path(sample, np.r_[0.01], np.zeros(1)).converged


def test_measures_of_optimality_tell_a_solution_from_a_near_one():
    sample = parts_of(*correlated(50, 9)).sample((0,))
    coef = lasso.lasso_path(sample, np.r_[0.1], np.r_[0.05]).coef[0]
    assert (
        kkt_violation(sample, coef, 0.1, 0.05)
        < 1e-10
        < kkt_violation(sample, coef * 1.001, 0.1, 0.05)
    )
    gaps = [duality_gap(sample, b, 0.1, 0.05, False) for b in (coef, coef * 1.001)]
    assert gaps[0] < 1e-12 < gaps[1]
