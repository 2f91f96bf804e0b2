"""A study: one response's data, gathered once, on which any remedy can be tuned and fitted."""

import operator
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import EPS, Floats
from fitline.errors import FitlineError
from fitline.fitting.line import Line
from fitline.fitting.options import bad_option, one_of
from fitline.fitting.problem import Problem, prepared
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.messages import Message, say
from fitline.models.responses import fit_each
from fitline.moments.block import Block
from fitline.moments.passes import KERNEL_CELLS
from fitline.moments.rows import Rows
from fitline.solvers.penalized.lasso import Path
from fitline.solvers.penalized.spectrum import LeaveOneOut, spectrum
from fitline.solvers.samples import GramSample, Sample, Scaling, SparseSample
from fitline.solvers.validation.cross_validation import Curve, Split, Tuned, explore, tune
from fitline.solvers.validation.methods import Method, RidgeMethod
from fitline.solvers.validation.parts import Chosen, Parts
from fitline.threads import serial_blas
from fitline.tuning.curve import RULES, Tuning
from fitline.tuning.folding import Folding
from fitline.tuning.gathering import MOST_CELLS, ONE_FOLD, gather, row_weights

# Decomposing a dense square of this order takes about ten seconds, and each fold needs one.
MOST_ORDER = 5000
# Up to this order, one decomposition gains little from BLAS's threads.
_SERIAL_ORDER = 800
_UNSAID = {"standardize": True, "ordered": False}


@dataclass(frozen=True, eq=False)
class TuningData:
    rows: Rows
    provenance: Provenance
    parts: Parts
    whole: Sample
    scale: Floats
    scaling: Scaling
    folding: Folding | None  # None if nothing is to be cross-validated

    @property
    def design(self) -> Design:
        return self.rows.design

    @property
    def folds(self) -> Chosen:
        return tuple(range(len(self.parts.weights)))

    @property
    def splits(self) -> list[Split]:
        assert self.folding is not None
        return self.folding.splitter(self.folds)

    def line(self, coef: Floats) -> Line:
        whole = self.whole
        slopes = coef * whole.unit + 0.0
        level = whole.centre[-1] + (whole.residue[-1] - whole.residue[:-1] @ slopes)
        return Line(whole.centre[:-1] / self.scale, float(level), slopes * self.scale)

    def members(self, coef: Floats) -> dict[str, Any]:
        """What every remedy's fit is made from."""
        whole = self.whole
        rss, tss = whole.rss(coef) * whole.weight, float(whole.yy[0]) * whole.weight
        sums = {"rss": rss, "tss": tss, "slack": self.slack(coef, rss)}
        own = {"design": self.design, "provenance": self.provenance, "rows": self.rows}
        return own | sums | {"line": self.line(coef), "n": whole.n}

    def slack(self, coef: Floats, rss: float) -> float:
        """How far rounding can move the fitted values' RSS from `rss`, where slopes cancel."""
        whole = self.whole
        reach = float(np.abs(coef) @ (whole.spread + np.abs(whole.centre[:-1]) * whole.unit))
        blur = 16 * EPS * reach * whole.weight**0.5
        squared = 64 * EPS * float(np.abs(coef) @ whole.spread) ** 2 * whole.weight
        return float(blur * (blur + 2 * rss**0.5) + squared * isinstance(whole, GramSample))

    def check_dense(self) -> None:
        """Refuse what needs a full decomposition, if the data are too large for one."""
        n, p = self.whole.n, self.whole.width
        if min(n, p) > MOST_ORDER or (isinstance(self.whole, SparseSample) and n * p > MOST_CELLS):
            function = self.provenance.call.function
            raise FitlineError("remedies.too_dense", function=function, rows=n, columns=p)

    def tuned(
        self, method: Method, setting: str, given: Floats | None, rule: str
    ) -> tuple[Tuning | None, Path]:
        """The cross-validation, if there is any, and each candidate's slopes on all the rows."""
        if self.folding is None:
            assert given is not None
            return None, method.prepared(self.whole, 1).path(self.whole, given)
        variance, folds = float(self.whole.yy[0]), len(self.folds)
        if folds == 1:
            found, folds = explore(self._leave_one_out, self.whole, method, given), self.whole.n
        else:
            found = tune(self.parts, self.whole, method, self.splits, given)
        if self.folding.kind == "ordered":
            variance = float(self.parts.sample(self.folds[1:]).yy[0])
        curve, kind = found.curve, self.folding.kind
        chosen = curve.choose(one_se=rule == "1se")
        errors = curve.candidates, curve.mse, curve.se
        return Tuning(setting, *errors, chosen, rule, kind, folds, variance), found.path

    def _leave_one_out(self, alphas: Floats) -> Tuned:
        whole = self.whole
        if whole.n < 2:
            raise FitlineError("remedies.too_few_folds", count=whole.n, least=2)
        left_out = LeaveOneOut(whole, spectrum(whole), alphas / whole.weight)
        squares, fourths = self.rows.scan(partial(_powers, left_out, self.scale), operator.add)
        spread = np.maximum(fourths / whole.weight - (squares / whole.weight) ** 2, 0.0)
        se = np.sqrt(spread / (whole.n - 1))
        curve = Curve(alphas, squares[None], np.array([whole.weight]), se)
        return Tuned(curve, RidgeMethod().path(whole, alphas))


def _powers(left_out: LeaveOneOut, scale: Floats, block: Block) -> Floats:
    table, weights = block.array(), row_weights(block)
    x = table[:, :-1] if (scale == 1).all() else table[:, :-1] * scale
    squares = left_out.residuals(x, table[:, -1:], weights)[0]
    squares *= squares
    return np.array([weights @ squares, weights @ (squares * squares)])


@dataclass(frozen=True)
class TuningSpec:
    """A call to one of the remedies, before its data are opened."""

    function: str
    options: Mapping[str, Any]  # those that every fit shares
    own: Mapping[str, Any]  # the function's own, as given
    labels: Mapping[str, Any]  # `groups` and `by`
    folding: Folding | None
    standardize: bool
    ridge: float | None  # see `gather`
    closed_form: bool  # leaving one out needs no folds

    @classmethod
    def of(
        cls,
        function: str,
        options: Mapping[str, Any],
        own: Mapping[str, Any],
        labels: Mapping[str, Any],
        folding: Folding,
        choosing: bool = True,
        ridge: float | None = 0.0,
        closed_form: bool = False,
    ) -> "TuningSpec":
        """Folds are made if there is something to choose, or if the user asks about them."""
        standardize = own.get("standardize", True)
        if not isinstance(standardize, bool | np.bool_):
            raise bad_option("standardize", standardize, Message("options.needs_truth"))
        given = {k: v for k, v in own.items() if v is not _UNSAID.get(k)}
        used = folding if choosing or folding.asked else None
        return cls(function, options, given, labels, used, bool(standardize), ridge, closed_form)

    def run(self, first: Any, second: Any, fit: Callable[[TuningData], Any]) -> Any:
        """`fit` on each response's study."""
        options = dict(self.options)
        if self.folding is not None and self.folding.kind == "ordered":
            options["shuffle"] = False  # a test must come after all the rows that train
        with prepared(self.function, first, second, options, self.own, self.labels) as problem:
            return fit_each(problem, partial(self._fit_all, fit))

    def _fit_all(self, fit: Callable[[TuningData], Any], problem: Problem) -> list[Any]:
        if not problem.rows.design.width:
            raise FitlineError("remedies.no_predictors", function=self.function)
        with limit_blas_threads(problem.rows):
            return list(map(fit, self._studies(problem)))

    def _studies(self, problem: Problem) -> list[TuningData]:
        scaling, folding = Scaling(problem.rows.design.intercept, self.standardize), self.folding
        if folding is None or (self.closed_form and folding.kind == "loo"):
            found = gather(problem.rows, lambda rows: ONE_FOLD, scaling, self.ridge)
        else:
            found = gather(problem.rows, partial(folding.folds, problem), scaling, self.ridge)
        rows, provenance = found.rows, problem.provenance(found.rows)
        count = len(rows.design.formula.responses)
        if count == 1:
            return [
                TuningData(
                    rows, provenance, found.parts, found.whole, found.scale, scaling, folding
                )
            ]
        return [
            TuningData(
                Rows(rows.selected, rows.design.of_response(number)),
                provenance.of_response(rows.design, number),
                found.parts.only(number),
                found.whole.only(number),
                found.scale,
                scaling,
                folding,
            )
            for number in range(count)
        ]


def limit_blas_threads(rows: Rows) -> AbstractContextManager[None]:
    """Once woken, BLAS's threads spin for a while on the cores that ours are about to use."""
    return limit_blas_threads_for(rows.source.size, rows.width)


def limit_blas_threads_for(count: int | None, width: int) -> AbstractContextManager[None]:
    large = (count or KERNEL_CELLS) * width >= KERNEL_CELLS
    narrow = min(width, count or width) <= _SERIAL_ORDER
    return serial_blas() if large and narrow else nullcontext()


def checked_rule(rule: Any, choosing: bool, setting: str) -> str:
    if rule is not None and not choosing:
        raise FitlineError("options.conflict", first="rule", second=setting)
    return "min" if rule is None else one_of("rule", rule, RULES)


def warn_unless(converged: bool) -> bool:
    if not converged:
        warnings.warn(say("remedies.not_converged"), RuntimeWarning, stacklevel=2)
    return converged
