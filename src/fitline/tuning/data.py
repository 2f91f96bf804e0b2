"""One response's data, gathered once, on which any regularised model can be tuned and fitted."""

import operator
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import EPS, Floats
from fitline.errors import FitlineError
from fitline.fitting.line import Line
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.messages import say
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
from fitline.tuning.curve import Tuning
from fitline.tuning.folding import Folding
from fitline.tuning.gathering import MOST_CELLS, row_weights

# Decomposing a dense square of this order takes about ten seconds, and each fold needs one.
MOST_ORDER = 5000
# Up to this order, one decomposition gains little from BLAS's threads.
_SERIAL_ORDER = 800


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
        """The fields that every `RegularizedModel` has."""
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


def limit_blas_threads(rows: Rows) -> AbstractContextManager[None]:
    """Once woken, BLAS's threads spin for a while on the cores that ours are about to use."""
    return limit_blas_threads_for(rows.source.size, rows.width)


def limit_blas_threads_for(count: int | None, width: int) -> AbstractContextManager[None]:
    large = (count or KERNEL_CELLS) * width >= KERNEL_CELLS
    narrow = min(width, count or width) <= _SERIAL_ORDER
    return serial_blas() if large and narrow else nullcontext()


def warn_unless(converged: bool) -> bool:
    if not converged:
        warnings.warn(say("remedies.not_converged"), RuntimeWarning, stacklevel=2)
    return converged
