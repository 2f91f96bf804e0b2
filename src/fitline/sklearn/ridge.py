"""Ridge and RidgeCV."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import GridSearchCV, check_cv

from fitline.arrays import Floats
from fitline.calls.checks import bad_option
from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.sklearn.arguments import checked_alphas, routed_params
from fitline.sklearn.batches import with_batch, worth_keeping
from fitline.sklearn.training import Folded, Training, is_sparse
from fitline.sklearn.units import Penalties, Units
from fitline.solvers.penalized.lasso import Path, lasso_path
from fitline.solvers.penalized.ridge import ridge_slopes
from fitline.solvers.penalized.spectrum import LeaveOneOut, Spectrum, sound_eigenpairs, spectrum
from fitline.solvers.samples import RowSample, Sample, Scaling
from fitline.solvers.validation import methods
from fitline.solvers.validation.cross_validation import Trials
from fitline.solvers.validation.parts import RowParts
from fitline.threads import in_threads, serial_blas

# Scores that follow from a fold's mean squared error and its variance, with y's power in each.
_SCORES: dict[str | None, tuple[Callable[[Floats, Floats], Floats], int]] = {
    None: (lambda mse, variance: 1 - mse / variance, 0),
    "r2": (lambda mse, variance: 1 - mse / variance, 0),
    "neg_mean_squared_error": (lambda mse, variance: -mse, 2),
    "neg_root_mean_squared_error": (lambda mse, variance: -np.sqrt(mse), 1),
}
# Leave-one-out residuals are taken on tiles that stay in the cache, yet are worth a call to BLAS.
_TILE_CELLS, _LEAST_TILE_ROWS = 1 << 17, 256


class Ridge(linear_model.Ridge):  # type: ignore[misc]
    """scikit-learn's `Ridge`, solved exactly whatever `solver` is, and with `partial_fit`."""

    _rows_so_far: Sample | None
    _units: Units  # of those rows

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        training = Training.of(self, X, y, sample_weight)
        return training.in_range(self._fit, lambda: _penalties(training, self._alphas(training)))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a batch. The result is that of `fit` on all the rows so far."""
        first = not hasattr(self, "coef_")
        training = Training.of(self, X, y, sample_weight, reset=first)
        if first:
            begin = partial(self._add, None)
            return training.in_range(begin, lambda: _penalties(training, self._alphas(training)))
        if self._rows_so_far is None:
            raise FitlineError("remedies.cannot_continue")
        return self._add(self._rows_so_far, training.in_units(self._units))

    def _fit(self, training: Training) -> Self:
        alphas = training.units.ridge(self._alphas(training))
        sample = training.sample(alphas.min())
        return self._solve(training, sample, alphas, worth_keeping(sample))

    def _add(self, before: Sample | None, batch: Training) -> Self:
        alphas = batch.units.ridge(self._alphas(batch))
        sample = with_batch(before, batch, alphas.min())
        return self._solve(batch, sample, alphas, sample)

    def _alphas(self, training: Training) -> Floats:
        if self.solver != "auto" and (self.solver == "lbfgs") != bool(self.positive):
            choice = f"solver={self.solver!r}"
            raise FitlineError("options.conflict", first=choice, second=f"positive={self.positive}")
        alphas = checked_alphas("alpha", np.asarray(self.alpha, np.float64).ravel())
        targets = training.y.shape[1]
        if len(alphas) not in (1, targets):
            raise FitlineError("remedies.alpha_for_each", count=len(alphas), targets=targets)
        return alphas

    def _solve(
        self, training: Training, sample: Sample, alphas: Floats, kept: Sample | None
    ) -> Self:
        with training.limit_blas_threads():
            path = _slopes(sample, alphas, self.positive)
        self.coef_, self.intercept_ = training.coefficients(sample, path, alphas)
        self._rows_so_far, self._units = kept, training.units
        self.n_iter_, self.solver_ = np.ones(len(path.coef), int), "exact"
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags


class RidgeCV(linear_model.RidgeCV):  # type: ignore[misc]
    """scikit-learn's `RidgeCV`, with one decomposition for each fold and all the penalties."""

    best_score_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        training = Training.of(self, X, y, sample_weight)
        alphas = checked_alphas("alphas", self.alphas)
        routed = routed_params(self, sample_weight, params)
        if self.cv is None:
            if not alphas.all():
                raise bad_option("alphas", self.alphas, Message("remedies.needs_positive"))
            weighted = {} if sample_weight is None else {"sample_weight": training.weights}
            fit = partial(self._by_rows, alphas, routed.scorer.score if routed else weighted)
        else:
            for name in ("store_cv_results", "alpha_per_target"):
                if getattr(self, name):
                    raise FitlineError("options.conflict", first="cv", second=name)
            splitter = check_cv(self.cv)
            search = partial(self._searched, training, alphas, splitter, params, bool(routed))
            fit = partial(self._by_splits, alphas, splitter, routed, search)
        with training.limit_blas_threads():
            return training.in_range(fit, lambda: _penalties(training, alphas))

    def _by_rows(self, alphas: Floats, scoring: Any, training: Training) -> Self:
        own = training.units.ridge(alphas)
        sample = training.sample(own.min())
        self._choose(training, sample, alphas, self._left_out(training, sample, own, scoring))
        if self.scoring is None:
            self.best_score_ = training.units.errors(self.best_score_, weighted=True)
        return self

    def _by_splits(
        self,
        alphas: Floats,
        splitter: Any,
        routed: Any,
        search: Callable[[], Floats],
        training: Training,
    ) -> Self:
        own, splitting = training.units.ridge(alphas), routed.splitter.split if routed else {}
        sample, groups = training.cross_validation(splitter, own.min(), **splitting)
        quick = not callable(self.scoring) and self.scoring in _SCORES and not routed
        if quick and np.isfinite(scores := self._folded(groups, own)).all():
            self._choose(training, sample, alphas, scores)
            self.best_score_ = training.units.errors(self.best_score_, _SCORES[self.scoring][1])
        else:
            self._choose(training, sample, alphas, search())
        return self

    def _choose(self, training: Training, sample: Sample, alphas: Floats, scores: Floats) -> None:
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=1)
        chosen, top = alphas[best], scores[np.arange(len(best)), best]
        self.alpha_, self.best_score_ = (chosen, top) if len(best) > 1 else (chosen[0], top[0])
        path = _slopes(sample, training.units.ridge(chosen), positive=False)
        self.coef_, self.intercept_ = training.coefficients(sample, path, chosen)

    def _left_out(self, training: Training, sample: Sample, alphas: Floats, scoring: Any) -> Floats:
        """Scores by leaving one row out: a row of them for each target, or one row for all."""
        y, w, units = training.y, training.w, training.units
        x, sample, axes = _in_few_columns(training, sample, alphas.min())
        left_out = LeaveOneOut(sample, axes, alphas / sample.weight)
        keep = self.store_cv_results or self.scoring is not None  # each row's residuals
        step = max(_LEAST_TILE_ROWS, _TILE_CELLS // x.shape[1])

        def of_tile(first: int) -> Floats:
            rows = slice(first, first + step)
            dense = x[rows].toarray() if is_sparse(x) else x[rows]
            residuals = left_out.residuals(dense, y[rows], w[rows])
            return residuals if keep else (w[rows] @ residuals**2)[:, None]

        with serial_blas():
            found = np.concatenate(in_threads(of_tile, range(0, len(y), step)), axis=1)
        if self.scoring is None:
            results = found**2 * w[:, None] if keep else found
            scores = -results.sum(axis=1) / len(y)
            scores = scores if self.alpha_per_target else scores.mean(axis=0, keepdims=True)
            results = units.errors(results, weighted=True)
        else:
            results, y = units.errors(y.T[:, :, None] - found, 1), units.errors(y, 1)
            scorer = check_scoring(self, self.scoring)
            each = self.alpha_per_target or training.flat
            scored: Iterable[int | slice] = range(y.shape[1]) if each else [slice(None)]
            scores = np.array(
                [
                    [scorer(_Echo(), at_alpha, y[:, own], **scoring) for at_alpha in results[own].T]
                    for own in scored
                ]
            )
        if self.store_cv_results:
            results = results[0] if training.flat else results.swapaxes(0, 1)
            self.cv_results_ = results.astype(training.dtype)
        return np.asarray(scores)

    def _folded(self, groups: Iterator[Folded], alphas: Floats) -> Floats:
        """The mean score over splits and targets; not finite if a test set does not vary."""
        scores = []
        for folded in groups:
            centred = folded.parts.scaled(Scaling(standardize=False))
            variances = np.array([centred.sample((test,)).yy for _, test in folded.splits])
            for target, variance in enumerate(variances.T):
                parts, splits = folded.parts.only(target), folded.splits
                trials = Trials(
                    parts, folded.whole, methods.RidgeMethod(), alphas, splits, with_whole=False
                )
                curve = trials.curve(splits)
                with np.errstate(divide="ignore", invalid="ignore"):
                    mse = curve.sums / curve.weights[:, None]
                    scores.append(_SCORES[self.scoring][0](mse, variance[:, None]))
        return np.asarray(np.concatenate(scores).mean(axis=0, keepdims=True))

    def _searched(
        self, training: Training, alphas: Floats, splitter: Any, params: Any, routing: bool
    ) -> Floats:
        """Any other score, from the predictions of a fit for each split and penalty."""
        ridge, scorer = Ridge(fit_intercept=self.fit_intercept), check_scoring(self, self.scoring)
        if routing:
            ridge.set_fit_request(sample_weight=True)
            if self.scoring is None:
                scorer = get_scorer("r2").set_score_request(sample_weight=True)
        search = GridSearchCV(ridge, {"alpha": alphas}, cv=splitter, scoring=scorer, refit=False)
        weighted = {} if training.weights is None else {"sample_weight": training.weights}
        search.fit(
            training.x, training.y[:, 0] if training.flat else training.y, **params, **weighted
        )
        return np.asarray(search.cv_results_["mean_test_score"][None])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags


class _Echo(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer, which wants a model and its input, score predictions that are at hand."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


def _penalties(training: Training, alphas: Floats) -> Penalties:
    # The largest weight stands for their sum, which may overflow.
    return Penalties.of(0, alphas, log_l2=-np.log2(training.w.max()) - np.log2(len(training.y)))


def _in_few_columns(
    training: Training, sample: Sample, alpha: float
) -> tuple[Any, Sample, Spectrum]:
    """Wide rows with fewer columns and the same inner products, which are all that ridge sees."""
    x, share = training.x, training.w / sample.weight
    if not isinstance(sample, RowSample) or not 1 < len(share) < np.count_nonzero(sample.spread):
        return x, sample, spectrum(sample)
    if is_sparse(x):
        x = x.astype(np.float64)
        values, vectors = np.linalg.eigh((x @ x.T).toarray())
        x = vectors * np.sqrt(np.maximum(values, 0.0))
        sample = replace(training, x=x).sample(alpha)
    elif share.all() and (found := sound_eigenpairs(sample.rows @ sample.rows.T, sample.max_rank)):
        # These columns are the principal components, so nothing is left to decompose.
        values, vectors = found
        x = vectors.T * np.sqrt(values / share[:, None])
        rows = RowParts(x, training.y, training.w, [np.arange(len(x))], training.scaling)
        sample = rows.sample((0,))
        return x, sample, Spectrum(values, np.eye(len(values)), sample.xy)
    return x, sample, spectrum(sample)


def _slopes(sample: Sample, alphas: Floats, positive: bool) -> Path:
    """For one penalty, or one for each target."""
    l2 = alphas / sample.weight
    if not positive and l2.min() == l2.max():
        return ridge_slopes(sample, l2[0])
    paths = []
    for target, own in enumerate(np.broadcast_to(l2, len(sample.yy))):
        one = sample.only(target)
        if positive:
            paths.append(lasso_path(one, np.zeros(1), np.array([own]), positive=True))
        else:
            paths.append(ridge_slopes(one, own))
    return Path(np.vstack([path.coef for path in paths]), all(path.converged for path in paths))
