"""`fitline.learning_curve` and its result."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack, cast

from fitline.calls.options import Option, RowOptions, public_call
from fitline.calls.spec import parsed
from fitline.kinds.compare.candidates import MOST_NESTED_FOLDS, model_name
from fitline.kinds.learning.model import LearningErrors
from fitline.kinds.learning.view import LearningView
from fitline.models.tuned import TuningSpec
from fitline.registry import Kind
from fitline.results.collections import offered
from fitline.results.result import ResponseResult
from fitline.tuning.folding import Folding
from fitline.tuning.options import FoldOptions

if TYPE_CHECKING:
    import polars as pl


class LearningCurve(ResponseResult):
    """How a model's errors change with more rows. It is no model, so it does not predict."""

    _analysis: LearningErrors

    @property
    def n(self) -> int:
        """The number of rows in all the folds."""
        return self._analysis.n

    @property
    def limit(self) -> float:
        """Roughly the RMSE that endless rows would give."""
        return self._analysis.limit

    @property
    def more_data_helps(self) -> bool:
        """Whether `limit` is more than 3% below the present test RMSE."""
        return self._analysis.more_data_helps

    def table(self, level: float | None = None) -> "pl.DataFrame":
        """For each size: training `rows`, `train_rmse`, `test_rmse`, and the latter's `se`.

        Given a `level`, also an interval for the test RMSE, from `low` to `high`.
        """
        return self._analysis.table(level)


KIND = Kind(LearningErrors, LearningView, LearningCurve)


class LearningOptions(FoldOptions, RowOptions, total=False):
    model: Annotated[
        Literal["ols", "ridge", "lasso", "elastic_net", "pcr", "select", "mean"] | None,
        Option(model_name, metavar="NAME", default="ols"),
    ]


@public_call
def learning_curve(
    formula: Any, data: Any = None, **options: Unpack[LearningOptions]
) -> LearningCurve:
    """The training and the test error of a model as it is given more of the folds.

        curve = fitline.learning_curve("y ~ .", "data.csv")
        curve.more_data_helps, curve.plot()

    model: "ols", "ridge", "lasso", "elastic_net", "pcr" or "select", tuned afresh at each size.

    The other options are those of `lasso`, but for `test` and `by`. Returns a `LearningCurve`.
    """
    spec = parsed("learning_curve", LearningOptions, options)
    name = spec.options.get("model") or "ols"
    tuned = TuningSpec(spec, Folding.of(spec, MOST_NESTED_FOLDS))
    curve = tuned.run(formula, data, lambda own: LearningErrors.of(own, name))
    return cast(LearningCurve, offered(curve))
