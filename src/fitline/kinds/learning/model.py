"""`fitline.learning_curve`: would more rows help?"""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn, Unpack

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.fitting.frames import frame
from fitline.fitting.options import Options, checked_level, in_its_language
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.inference.distributions import t_quantile
from fitline.kinds.compare.candidates import CandidateModel
from fitline.kinds.compare.model import MOST_NESTED_FOLDS, model_name, rmse_and_se
from fitline.models.analysis import Analysis
from fitline.solvers.validation.cross_validation import Split
from fitline.solvers.validation.parts import MomentParts
from fitline.storage.record import strict
from fitline.tuning.data import TuningData, TuningSpec
from fitline.tuning.folding import Folding

if TYPE_CHECKING:
    import polars as pl

    from fitline.show.document import Document

MOST_SIZES = 12
# More rows are said to help if they could take this share off the error.
WORTHWHILE = 0.03


@in_its_language
def learning_curve(
    formula: Any,
    data: Any = None,
    *,
    model: str = "ols",
    folds: int | str | None = None,
    groups: Any = None,
    ordered: bool = False,
    **options: Unpack[Options],
) -> Any:
    """The training and the test error of a model as it is given more of the folds.

    model: "ols", "ridge", "lasso", "elastic_net", "pcr" or "select", tuned afresh at each size.

    The other options are those of `lasso`, but for `test` and `by`. Returns a `LearningErrors`.
    """
    if options.get("test") is not None:
        raise FitlineError("options.unknown", function="learning_curve", name="test", hint="")
    name = model_name("model", model)
    folding = replace(Folding.of(folds, groups, ordered, options), most=MOST_NESTED_FOLDS)
    own = {"model": name, "folds": folds, "ordered": ordered}
    request = TuningSpec.of("learning_curve", options, own, {"groups": groups}, folding)
    return request.run(formula, data, lambda study: LearningErrors.of(study, name))


@dataclass(frozen=True, eq=False, repr=False)
class LearningErrors(Analysis):
    design: Design
    provenance: Provenance
    n: int
    model: str
    sizes: Floats  # the mean number of training rows at each point
    train_rmse: Floats
    test_rmse: Floats
    se: Floats  # of the test RMSE
    tests: int  # the folds that each size was tested on
    spread: float  # the response's standard deviation

    @classmethod
    def of(cls, study: TuningData, name: str) -> "LearningErrors":
        contender, count = CandidateModel.of(name, study), len(study.folds)
        least = 1 if len(contender.candidates) == 1 else 2
        ordered = study.folding is not None and study.folding.kind == "ordered"
        # Every size is tested on the same folds; in time order, that leaves only the last few.
        tests = study.folds[count - max(1, count // 3) :] if ordered else study.folds
        most = tests[0] if ordered else count - 1
        if most <= least:
            raise FitlineError("remedies.too_few_folds", count=count, least=least + 2)
        if name == "ols":
            # Too few rows to leave a residual give wild errors, which would hide the rest.
            needed = (study.whole.width + 2) * count / study.whole.n
            least = math.ceil(needed) if needed <= most - 2 else least
        points = []
        for size in np.unique(np.linspace(least, most, MOST_SIZES).round().astype(int)).tolist():
            outer: list[Split] = [
                (tuple(sorted((test - back) % count for back in range(1, size + 1))), test)
                for test in tests
            ]
            found = contender.nested(outer, training=True)
            assert found.train is not None
            rows = np.mean([study.parts.sizes[list(train)].sum() for train, _ in outer])
            points.append((rows, math.sqrt(found.train.mse[0]), *rmse_and_se(found.test)))
        sizes, train, test, se = np.array(points).T
        spread = math.sqrt(study.whole.yy[0])
        if isinstance(study.parts, MomentParts):
            train[train < 1e-6 * spread] = 0.0  # all that cross-products can tell of an exact fit
        about = study.design, study.provenance, study.whole.n
        return cls(*about, name, sizes, train, test, se, len(tests), spread)

    @property
    def limit(self) -> float:
        """Roughly the RMSE that endless rows would give.

        With k coefficients and n rows, training errors are too small by the factor 1 - k/n and
        test errors too large by about its inverse, so the two meet at their geometric mean.
        """
        train, test = float(self.train_rmse[-1]), float(self.test_rmse[-1])
        return min(math.sqrt(train) * math.sqrt(test), test)

    @property
    def more_data_helps(self) -> bool:
        # Errors that are only rounding have nothing left to lose.
        rounding = 1e-12 * self.spread
        return bool(self.limit < (1 - WORTHWHILE) * self.test_rmse[-1] - rounding)

    def table(self, level: float | None = None) -> "pl.DataFrame":
        """For each size: training `rows`, `train_rmse`, `test_rmse`, and the latter's `se`.

        Given a `level`, also an interval for the test RMSE, from `low` to `high`.
        """
        columns = self._columns()
        if level is not None:
            half = t_quantile(checked_level(level), max(self.tests - 1, 1)) * self.se
            columns |= {"low": np.maximum(self.test_rmse - half, 0), "high": self.test_rmse + half}
        return frame(columns)

    def _columns(self) -> dict[str, Any]:
        errors = {"train_rmse": self.train_rmse, "test_rmse": self.test_rmse, "se": self.se}
        return {"rows": self.sizes} | errors

    @property
    def best(self) -> NoReturn:
        """What would predict and be saved."""
        raise FitlineError("remedies.not_a_model")

    def materialize(self) -> None:
        """Nothing here needs the rows again."""

    def document(self) -> "Document":
        from fitline.kinds.compare.view import learning

        return learning(self)

    def to_dict(self) -> dict[str, Any]:
        names = ("formula", "n", "model", "limit", "more_data_helps")
        members = {name: getattr(self, name) for name in names}
        return dict(strict({"kind": "learning_curve"} | members | self._columns()))
