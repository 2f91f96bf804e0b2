"""`fitline.pcr`: least squares on the leading principal components of the predictors."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.fitting.frames import frame
from fitline.fitting.options import Options, in_its_language, whole_number
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.models.regularized import RegularizedModel
from fitline.solvers.penalized.spectrum import spectrum
from fitline.solvers.validation.methods import ComponentsMethod
from fitline.storage.record import Record, strict
from fitline.tuning.data import TuningData, TuningSpec, checked_rule
from fitline.tuning.folding import Folding

if TYPE_CHECKING:
    import polars as pl

    from fitline.show.document import Document


@in_its_language
def pcr(
    formula: Any,
    data: Any = None,
    *,
    components: int | None = None,
    standardize: bool = True,
    rule: str | None = None,
    folds: int | str | None = None,
    groups: Any = None,
    ordered: bool = False,
    by: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Principal component regression, with coefficients in the data's units.

    components: how many to keep. By default cross-validation chooses, and finds the components
        afresh in each fold.
    standardize: take the components of the correlations rather than of the covariances.

    The other options are those of `lasso`. Returns a `PcrModel`.
    """
    count = None if components is None else whole_number("components", components, 0)
    checked = checked_rule(rule, count is None, "components")
    own = {"components": count, "standardize": standardize, "rule": rule, "folds": folds}
    folding = Folding.of(folds, groups, ordered, options)
    request = TuningSpec.of(
        "pcr",
        options,
        own | {"ordered": ordered},
        {"groups": groups, "by": by},
        folding,
        count is None,
    )
    return request.run(formula, data, lambda study: PcrModel.of(study, count, checked))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PcrModel(RegularizedModel):
    kind = "pcr"

    components: int
    standardize: bool
    # Each component's share of the predictors' variance and of the response's, kept or not.
    explained: Floats
    explained_y: Floats

    @classmethod
    def of(cls, study: TuningData, count: int | None, rule: str) -> "PcrModel":
        study.check_dense()
        whole = study.whole
        axes = spectrum(whole)
        if count is not None and count > len(axes.variances):
            raise FitlineError(
                "remedies.too_many_components", count=count, most=len(axes.variances)
            )
        given = None if count is None else np.array([float(count)])
        tuning, path = study.tuned(ComponentsMethod(), "components", given, rule)
        at = 0 if tuning is None else tuning.chosen
        return cls(
            **study.members(path.coef[at]),
            tuning=tuning,
            components=at if count is None else count,
            standardize=study.scaling.standardize,
            explained=axes.variances / axes.variances.sum(),
            explained_y=axes.loads[0] ** 2 / axes.variances / (whole.yy[0] or np.inf),
        )

    def variance_table(self) -> "pl.DataFrame":
        """For each `component`: the share `explained`, its `cumulative` sum, and `r2` so far."""
        shares = {"explained": self.explained, "cumulative": np.cumsum(self.explained)}
        numbers = np.arange(1, len(self.explained) + 1)
        return frame({"component": numbers, **shares, "r2": np.cumsum(self.explained_y)})

    def document(self) -> "Document":
        from fitline.show.views.regularized import components

        return components(self)

    def _own(self) -> dict[str, Any]:
        names = ("components", "standardize", "explained", "explained_y")
        return dict(strict({name: getattr(self, name) for name in names}))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | self._own()

    def to_record(self) -> dict[str, Any]:
        return super().to_record() | self._own()

    @classmethod
    def from_record(cls, design: Design, provenance: Provenance, record: Record) -> "PcrModel":
        count = len(record["explained"].each())
        return cls(
            **cls.members_of(design, provenance, record),
            components=record["components"].count(0, count),
            standardize=record["standardize"].truth(),
            explained=record["explained"].numbers(count),
            explained_y=record["explained_y"].numbers(count),
        )
