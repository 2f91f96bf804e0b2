"""LinearRegression."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import linalg, optimize
from sklearn import linear_model
from sklearn.utils.validation import check_is_fitted

from fitline.arrays import Floats
from fitline.calls.call import Call
from fitline.errors import FitlineError
from fitline.fitting.problem import Problem
from fitline.fitting.solving import MAX_COLUMNS
from fitline.kinds.ols.estimator import fit_all
from fitline.kinds.ols.model import OlsModel
from fitline.messages import say
from fitline.models.responses import ResponseSet
from fitline.results.collections import offered
from fitline.sklearn.batches import with_batch, worth_keeping
from fitline.sklearn.training import Training, is_sparse, warn_unless
from fitline.sklearn.units import Penalties, Units
from fitline.solvers.exact.solution import Solution
from fitline.solvers.penalized.lasso import Path
from fitline.solvers.penalized.ridge import ridge_slopes
from fitline.solvers.penalized.spectrum import spectrum
from fitline.solvers.samples import Sample, SparseSample

# Up to here, sparse or wide input also takes the route of `ols`, and gets its inference.
_DENSE_CELLS = 5_000_000
_NARROW = 200
# A part of an aliasing relation below this share of its largest is rounding.
_RELATION_ROUNDING = 1e-13
# A singular value below this share of the largest has lost half its digits in cross-products.
_BY_INVERSE = 1e-4
_NO_PENALTY = Penalties.of(0, 0)
_TINY = 1e-300  # keeps a reciprocal finite


class LinearRegression(linear_model.LinearRegression):  # type: ignore[misc]
    """scikit-learn's `LinearRegression` by the solver of `fitline.ols`, with `partial_fit`.

    `inference_` is the fit that `fitline.ols` returns: standard errors, tests and intervals.
    """

    _fits: list[OlsModel] | None
    _rows_so_far: Sample | None
    _units: Units  # of those rows
    _singular: Floats | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        training = self._training(X, y, sample_weight, reset=True)
        n, p = training.x.shape
        if self._suits_ols(training) and (p < n or p <= _NARROW):
            return self._by_ols(training, self._first_fits(training))
        return training.in_range(self._fit_sample, lambda: _NO_PENALTY)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a batch. The result is that of `fit` on all the rows so far."""
        first = not hasattr(self, "coef_")
        training = self._training(X, y, sample_weight, reset=first)
        training.check_finite()
        if first and self._suits_ols(training):
            fits = self._first_fits(training)
            for fit in fits:
                _ = fit.ranges, fit.log_weights  # now, as the caller may reuse its buffer
            return self._by_ols(training, fits)
        if not first and self._fits is not None:
            if self.positive or self._fits[0].design.intercept != training.intercept:
                raise FitlineError("remedies.cannot_continue")
            return self._by_ols(training, _updated(self._fits, training))
        if first:
            return training.in_range(partial(self._add, None), lambda: _NO_PENALTY)
        if self._rows_so_far is None:
            raise FitlineError("remedies.cannot_continue")
        return self._add(self._rows_so_far, training.in_units(self._units))

    @property
    def inference_(self) -> Any:
        """A `fitline.LeastSquares`, or a mapping of them for several targets."""
        check_is_fitted(self)
        if self._fits is None:
            raise AttributeError(say("remedies.no_inference"))
        fits = self._fits
        return offered(fits[0] if len(fits) == 1 else ResponseSet.of(fits))

    @property
    def singular_(self) -> Floats:
        """The singular values of the centred and weighted X, computed when asked for."""
        check_is_fitted(self)
        if self._fits is not None:
            return _singular_values(self._fits[0].solution, self.rank_)
        if self._singular is None:
            raise AttributeError("singular_")
        return self._singular

    def _training(self, x: Any, y: Any, weights: Any, reset: bool) -> Training:
        training = Training.of(self, x, y, weights, reset)
        n, p = training.x.shape
        if is_sparse(training.x) and (self.positive or (n * p <= _DENSE_CELLS and p <= 1000)):
            return replace(training, x=training.x.toarray())
        return training

    def _suits_ols(self, training: Training) -> bool:
        dense = not is_sparse(training.x)
        return dense and not self.positive and training.x.shape[1] <= MAX_COLUMNS

    def _first_fits(self, training: Training) -> list[OlsModel]:
        names = tuple(getattr(self, "feature_names_in_", ()))
        rows = training.rows(names if len(set(names)) == len(names) else ())
        problem = Problem.of(rows, Call("ols", None, (), {}), rows.source.data.names)
        with training.explaining_missing_values():
            fits = fit_all(problem)
        if fits[0].provenance.tally.incomplete:
            training.check_finite()
        return fits

    def _by_ols(self, training: Training, fits: list[OlsModel]) -> Self:
        intercepts, slopes = map(np.array, zip(*map(_least_norm, fits), strict=True))
        self._fits, self._rows_so_far, self._singular = fits, None, None
        self.rank_ = fits[0].df_model
        return self._set(training, intercepts, slopes)

    def _fit_sample(self, training: Training) -> Self:
        sample = training.sample(0.0)
        return self._by_sample(training, sample, worth_keeping(sample))

    def _add(self, before: Sample | None, batch: Training) -> Self:
        sample = with_batch(before, batch, 0.0)
        return self._by_sample(batch, sample, sample)

    def _by_sample(self, training: Training, sample: Sample, kept: Sample | None) -> Self:
        self._fits, self._rows_so_far, self._singular = None, kept, None
        self._units = units = training.units
        self.__dict__.pop("rank_", None)
        if self.positive:
            rows, responses = sample.root()
            steps = 10 * sample.width + 30
            path = Path(np.array([optimize.nnls(rows, y, maxiter=steps)[0] for y in responses.T]))
        elif isinstance(sample, SparseSample):
            path = ridge_slopes(sample, 0.0)
        else:
            axes = spectrum(sample)
            path, self.rank_ = Path(axes.loads / axes.variances @ axes.axes), len(axes.variances)
            if len(powers := np.unique(units.x)) == 1:
                values = np.sqrt(axes.variances * sample.weight) * 2 ** (units.weights / 2)
                zeros = min(sample.n, sample.width) - self.rank_
                self._singular = np.pad(np.ldexp(values, powers), (0, zeros))
        warn_unless(path.converged)
        return self._set(training, *units.restored(*sample.in_units(path.coef), ridged=False))

    def _set(self, training: Training, intercepts: Floats, slopes: Floats) -> Self:
        # Always float64: slopes that nearly cancel would lose the fit if rounded to float32.
        self.coef_ = slopes[0] if training.flat else slopes
        self.intercept_ = (
            (intercepts[0] if training.flat else intercepts) if training.intercept else 0.0
        )
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        try:
            for fit in state.get("_fits") or ():
                if fit.has_rows:
                    fit.materialize()
        except FitlineError:
            # X was overwritten after the fit. That ends the inference, but not the model.
            state |= {"_fits": None, "_singular": self.singular_}
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags


def _updated(fits: list[OlsModel], batch: Training) -> list[OlsModel]:
    if batch.y.shape[1] != len(fits):
        raise FitlineError("remedies.targets_changed", count=batch.y.shape[1], before=len(fits))
    x = batch.x.toarray() if is_sparse(batch.x) else batch.x
    columns = dict(zip(fits[0].design.predictors, x.T, strict=True))
    updated = []
    for fit, y in zip(fits, batch.y.T, strict=True):
        if fit.provenance.weights is None and batch.weights is not None:
            known = {"ranges": fit.ranges, "log_weights": 0.0}
            fit = replace(fit, provenance=replace(fit.provenance, weights="weights"))
            fit.remember(**known)
        updated.append(fit.updated(columns, y, fit.provenance.weights and batch.w, {}))
    return updated


def _least_norm(fit: OlsModel) -> tuple[float, Floats]:
    """Where `ols` gives an aliased column nothing, scikit-learn shares the effect out."""
    line, solution = fit.line, fit.solution
    if not len(solution.aliased):
        return float(np.nan_to_num(fit.estimates[0])), line.slopes
    null = solution.basis.mix(solution.null_vectors)[1:-1]
    # Rounding in a relation would be taken for a part of it by a column of much smaller units.
    sizes = np.sqrt(solution.plain.gram.diagonal()[1:-1])
    shares = np.abs(null) * sizes[:, None]
    null[(shares < _RELATION_ROUNDING * shares.max(axis=0)) & (null != 1)] = 0.0
    scale = np.ones(len(null)) if solution.basis.scale is None else solution.basis.scale[:-1]
    # Slopes b give the same fit if rowsᵀ b is as it was, and the least lie in the span of `rows`.
    aliased = solution.aliased - 1
    tied = np.setdiff1d(np.flatnonzero(null.any(axis=1)), aliased)
    rows = np.zeros((len(null), len(tied)))
    rows[tied, np.arange(len(tied))], rows[aliased] = 1.0, -null[tied].T
    rows *= sizes[tied] / scale[:, None]
    slopes = line.slopes.copy()
    if len(tied):
        # With the largest rows first and pivoting, QR keeps the digits of rows in any units.
        order = np.argsort(-np.abs(rows).max(axis=1))[: np.count_nonzero(rows.any(axis=1))]
        axes, upper, pivots = linalg.qr(rows[order], mode="economic", pivoting=True)
        along = linalg.solve_triangular(upper, (line.slopes @ rows)[pivots], trans="T")
        slopes[order] = axes @ along
    means = solution.plain.mean[:-1] / scale
    return float(np.nan_to_num(fit.estimates[0]) + means @ (line.slopes - slopes)), slopes


def _singular_values(solution: Solution, rank: int) -> Floats:
    plain = solution.plain
    gram = plain.cross if solution.intercept else plain.about(0 * plain.shift).gram[1:, 1:]
    scale = np.ones(len(gram) - 1) if solution.basis.scale is None else solution.basis.scale[:-1]
    units = scale.min() / scale
    values = np.linalg.eigvalsh(gram[:-1, :-1] * units * units[:, None])[::-1]
    values = np.sqrt(np.maximum(values, 0.0)) / scale.min()
    values[rank:] = 0.0
    if rank == len(values):
        # Cross-products lose the small values, and their inverse the large ones.
        small = 1 / np.linalg.svd(solution.root[1:] * scale[:, None], compute_uv=False)[::-1].clip(
            _TINY
        )
        values = np.where(small < _BY_INVERSE * values[0], small, values)
    return np.asarray(values[: plain.n])
