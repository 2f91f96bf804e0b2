"""`fitline.pcr` and its result."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack, overload

from fitline.calls.options import ColumnsLike, Option, at_least, public_call
from fitline.calls.spec import parsed
from fitline.kinds.pcr.model import PcrModel
from fitline.kinds.pcr.view import PcrView
from fitline.models.tuned import TuningSpec, folding_if_needed, rule_of
from fitline.registry import Kind
from fitline.results.collections import Groups, offered
from fitline.results.fit import RegularizedFit
from fitline.tuning.options import ScalingOptions, TuningOptions

if TYPE_CHECKING:
    import polars as pl


class PrincipalComponents(RegularizedFit):
    """A principal component regression, with its coefficients in the data's units."""

    _analysis: PcrModel

    @property
    def components(self) -> int:
        """How many of the leading components were kept."""
        return self._analysis.components

    def variance_table(self) -> "pl.DataFrame":
        """For each `component`: the share `explained`, its `cumulative` sum, and `r2` so far."""
        return self._analysis.variance_table()


KIND = Kind(PcrModel, PcrView, PrincipalComponents)


class PcrOptions(ScalingOptions, TuningOptions, total=False):
    components: Annotated[int | None, Option(at_least(0), int, "N")]


@overload
def pcr(
    formula: Any, data: Any = None, *, by: None = None, **options: Unpack[PcrOptions]
) -> PrincipalComponents: ...
@overload
def pcr(
    formula: Any, data: Any = None, *, by: ColumnsLike, **options: Unpack[PcrOptions]
) -> Groups[PrincipalComponents]: ...
@public_call
def pcr(
    formula: Any, data: Any = None, *, by: ColumnsLike | None = None, **options: Unpack[PcrOptions]
) -> Any:
    """Principal component regression, with coefficients in the data's units.

        fit = fitline.pcr("octane ~ .", "spectra.csv")
        fit.components, fit.coef, fit.variance_table()

    components: how many to keep. By default cross-validation chooses, and finds the components
        afresh in each fold.
    standardize: take the components of the correlations rather than of the covariances.

    The other options are those of `lasso`. Returns a `PrincipalComponents`.
    """
    spec = parsed("pcr", PcrOptions, options, by)
    count = spec.options.get("components")
    rule = rule_of(spec, count is None, "components")
    tuned = TuningSpec(spec, folding_if_needed(spec, count is None))
    return offered(tuned.run(formula, data, lambda own: PcrModel.of(own, count, rule)))
