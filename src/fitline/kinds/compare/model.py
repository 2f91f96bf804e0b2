"""`fitline.compare`: every remedy on the same folds, with its tuning nested inside them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.fitting.frames import frame
from fitline.fitting.options import Options, bad_option, checked_level, in_its_language, one_of
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.inference.distributions import t_quantile
from fitline.inference.finding import Finding
from fitline.kinds.compare.candidates import MODELS, CandidateModel
from fitline.messages import Message
from fitline.models.analysis import Analysis
from fitline.models.model import Model
from fitline.solvers.validation.cross_validation import Curve
from fitline.solvers.validation.swing import dwarfs
from fitline.storage.record import strict
from fitline.tuning.data import TuningData, TuningSpec
from fitline.tuning.folding import Folding

if TYPE_CHECKING:
    import polars as pl

    from fitline.show.document import Document

# Nesting fits each pair of folds.
MOST_NESTED_FOLDS = 100


@in_its_language
def compare(
    formula: Any,
    data: Any = None,
    *,
    models: Sequence[str] | None = None,
    standardize: bool = True,
    folds: int | str | None = None,
    groups: Any = None,
    ordered: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Rank the mean alone, least squares and the remedies by their errors on unseen rows.

        result = fitline.compare("y ~ .", "data.csv")
        result.table(), result.recommended, result.best

    Penalties, components and terms are chosen again inside each fold, from its training rows only,
    so no model gains from having been tuned on the rows that test it.

    models: some of "ols", "select", "lasso", "ridge", "pcr" and "elastic_net", beside the mean.

    The other options are those of `lasso`, but for `by`. Returns a `Ranking`.
    """
    if models is not None and not isinstance(models, str | list | tuple | set):
        raise bad_option("models", models, Message("options.needs_choice", choices=list(MODELS)))
    named = MODELS if models is None else models.split(",") if isinstance(models, str) else models
    wanted = {"mean", *(model_name("models", name) for name in named)}
    folding = replace(Folding.of(folds, groups, ordered, options), most=MOST_NESTED_FOLDS)
    own = {"standardize": standardize, "folds": folds, "ordered": ordered}
    own["models"] = None if models is None else ",".join(name for name in MODELS if name in wanted)
    request = TuningSpec.of("compare", options, own, {"groups": groups}, folding)
    return request.run(formula, data, lambda study: Ranking.of(study, wanted))


def model_name(option: str, name: Any) -> str:
    return one_of(option, name.strip().replace("-", "_") if isinstance(name, str) else name, MODELS)


class Entry(NamedTuple):
    model: str
    rmse: float
    se: float  # of the RMSE, from the spread between the folds
    r2: float
    predictors: int  # columns used, when fitted on all the rows
    as_good: bool  # within one standard error of the best
    fold_rmse: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Analysis):
    design: Design
    provenance: Provenance
    n: int
    entries: tuple[Entry, ...]  # least error first
    recommended: str
    fits: Mapping[
        str, Model
    ]  # on all the rows; least squares is absent if it would have no residual
    fold_kind: str
    folds: int
    steadied: bool  # a simpler model was as good, but its slopes dwarfed another's

    @classmethod
    def of(cls, study: TuningData, wanted: set[str]) -> "Ranking":
        assert study.folding is not None
        # Tuning inside a training set needs at least two folds there.
        outer = [(train, test) for train, test in study.splits if len(train) > 1]
        if not outer:
            raise FitlineError("remedies.too_few_folds", count=len(study.folds), least=3)
        contenders = [CandidateModel.of(name, study) for name in MODELS if name in wanted]
        curves = [contender.nested(outer).test for contender in contenders]
        variance = float(contenders[0].study.parts.sample(tuple(t for _, t in outer)).yy[0])
        saturated = study.whole.width >= study.whole.freedom
        fits = {c.name: c.fit() for c in contenders if c.name != "ols" or not saturated}
        best = min(
            (curve for curve, c in zip(curves, contenders, strict=True) if c.name in fits),
            key=lambda curve: curve.mse[0],
        )
        # Perfect fits differ only by rounding, which must not rank them.
        reach = float(best.mse[0] + np.nan_to_num(best.se[0])) + 1e-24 * variance
        entries = [
            _entry(c, curve, variance, reach) for c, curve in zip(contenders, curves, strict=True)
        ]
        good = [entry for entry in entries if entry.as_good and entry.model in fits]
        simplest = [entry.model for entry in sorted(good, key=lambda entry: entry.predictors)]
        recommended = _first_steady(study, {name: fits[name] for name in simplest}, reach**0.5)
        ranked = tuple(sorted(entries, key=lambda entry: entry.rmse))
        about = study.design, study.provenance, study.whole.n
        folding = study.folding.kind, len(study.folds)
        return cls(*about, ranked, recommended, fits, *folding, recommended != simplest[0])

    @property
    def best(self) -> Model:
        """The simplest model within one standard error of the best, fitted on all the rows.

        It is the one that predicts, and the one that `save` writes.
        """
        return self.fits[self.recommended]

    def rows(self, level: float = 0.95) -> list[dict[str, Any]]:
        level, splits = checked_level(level), len(self.entries[0].fold_rmse)
        quantile = t_quantile(level, splits - 1) if splits > 1 else math.nan
        rows = []
        for entry in self.entries:
            half = quantile * entry.se
            row = {name: getattr(entry, name) for name in ("model", "rmse", "r2", "se")}
            row |= {"low": max(entry.rmse - half, 0.0), "high": entry.rmse + half}
            row |= {"predictors": entry.predictors, "as_good": entry.as_good}
            row["recommended"] = entry.model == self.recommended
            if self.provenance.tally.held_out:
                test = self.fits[entry.model].test if entry.model in self.fits else None
                row["test_rmse"] = math.nan if test is None else test.rmse
            rows.append(row)
        return rows

    def table(self, level: float = 0.95) -> "pl.DataFrame":
        """`model`, `rmse`, `r2`, the RMSE's `se` and interval, `predictors`, and the verdicts."""
        return frame(self.rows(level))

    def predict(self, new: Any, **options: Any) -> Floats:
        """By the recommended model."""
        return self.best.predict(new, **options)

    def intervals(self, new: Any, level: float = 0.95, **options: Any) -> "pl.DataFrame":
        return self.best.intervals(new, level, **options)

    def findings(self, lang: str | None = None) -> list[Finding]:
        found, errors = {}, {entry.model: entry for entry in self.entries}
        if self.recommended == "mean":
            found["no_skill"] = Message("remedies.nothing_beats_mean")
        if "ols" in errors and not errors["ols"].as_good:
            ratio = errors["ols"].rmse / (self.entries[0].rmse or math.nan)
            found["overfitting"] = Message("remedies.ols_overfits", ratio=f"{ratio:.3g}")
        return [Finding(kind, message, lang or self.lang) for kind, message in found.items()]

    def materialize(self) -> None:
        for fit in self.fits.values():
            fit.materialize()

    def document(self) -> "Document":
        from fitline.kinds.compare.view import comparison

        return comparison(self)

    def to_dict(self) -> dict[str, Any]:
        members = {
            "kind": "compare",
            "formula": self.formula,
            "n": self.n,
            "folds": self.folds,
            "table": self.rows(),
            "recommended": self.recommended,
            "findings": [{"kind": found.kind, "text": found.text} for found in self.findings()],
        }
        return dict(strict(members)) | {"best": self.best.to_dict()}


def rmse_and_se(curve: Curve) -> tuple[float, float]:
    """The RMSE of a curve with one candidate, and its standard error by the delta method."""
    rmse = math.sqrt(curve.mse[0])
    return rmse, float(curve.se[0]) / (2 * rmse) if rmse else 0.0


def _first_steady(study: TuningData, fits: Mapping[str, Model], rmse: float) -> str:
    """The first of these equally good fits whose slopes dwarf none of the others'."""
    whole = study.whole
    unit = whole.unit * study.scale
    spreads = np.divide(whole.spread, unit, out=np.zeros(len(unit)), where=unit > 0)
    slopes = {}
    for model, fit in fits.items():
        named = dict(zip(fit.design.names, fit.line.slopes.tolist(), strict=True))
        slopes[model] = spreads * [named.get(name, 0.0) for name in study.design.names]
    for model, own in slopes.items():
        if not any(dwarfs(own, other, rmse) for other in slopes.values()):
            return model
    return next(iter(fits))


def _entry(contender: CandidateModel, curve: Curve, variance: float, reach: float) -> Entry:
    mse, each = float(curve.mse[0]), np.sqrt(curve.sums[:, 0] / curve.weights)
    r2 = 1 - mse / variance if variance else math.nan
    return Entry(contender.name, *rmse_and_se(curve), r2, contender.used, mse <= reach, each)
