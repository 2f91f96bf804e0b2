"""What every fit of one response can do: give its equation, predict, and be scored."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.errors import FitlineError
from fitline.fits.account import Account
from fitline.fits.held_out import held_out_columns, held_out_score
from fitline.fits.line import Line
from fitline.fits.modelled import Modelled
from fitline.fits.new_rows import new_chunks, numbers_in, open_new, weights_of
from fitline.fits.options import READING, Reading, check_options, one_of, read_options
from fitline.fits.record import Record, strict_members
from fitline.fits.row_values import fitted_and_residuals
from fitline.fits.scores import NO_ERRORS, Errors, Score
from fitline.fits.survey import LOGS, Predictor, Survey, survey
from fitline.fits.tables import frame
from fitline.formula.design import Design
from fitline.formula.evaluate import Evaluator
from fitline.formula.syntax import written
from fitline.inference.finding import Finding
from fitline.lazy import cached_property
from fitline.messages.numbers import number
from fitline.moments.block import Block
from fitline.moments.rows import Rows
from fitline.sources.chunk import Chunk
from fitline.sources.data import Data
from fitline.sources.selection import find_gaps

if TYPE_CHECKING:
    import polars as pl

SCALES = ("model", "original")


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Modelled):
    """A subclass gives `line`, `n`, `rss`, `document`, and its part of a model file.

    What needs the rows again is computed when first asked for, and then kept.
    """

    kind: ClassVar[str]

    design: Design
    account: Account
    rows: Rows | None = field(kw_only=True)  # None for a loaded model

    if TYPE_CHECKING:

        @property
        def line(self) -> Line: ...
        @property
        def n(self) -> int: ...
        @property
        def rss(self) -> float: ...

    # Coefficients

    @property
    def estimates(self) -> Floats:
        """The constant, whether or not the model has one, and then the slopes."""
        return np.append(self.line.intercept, self.line.slopes)

    @cached_property
    def terms(self) -> dict[str, int]:
        """Each term's place among `estimates`, in the order shown."""
        named = list(zip(self.design.names, range(1, self.design.width + 1), strict=True))
        if self.design.intercept:
            name, at = self.account.ones or ("Intercept", 0)
            named.insert(at, (name, 0))
        return dict(named)

    def by_term(self, values: Floats) -> dict[str, float]:
        listed = values.tolist()
        return {name: listed[place] for name, place in self.terms.items()}

    @property
    def coef(self) -> dict[str, float]:
        return self.by_term(self.estimates)

    @property
    def equation(self) -> str:
        """The fitted equation as text, without the terms that are aliased or shrunk to zero."""
        slopes = [
            (b, f" * {name}") for name, b in self.coef.items() if self.terms[name] and b and b == b
        ]
        parts = [(float(self.estimates[0]), "")] * self.design.intercept + slopes or [(0.0, "")]
        digits = self._equation_digits()
        text = " ".join(
            f"{'-' if b < 0 else '+'} {number(abs(b), digits)}{name}" for b, name in parts
        )
        return f"{self.response} = {text[2:] if text[0] == '+' else '-' + text[2:]}"

    def _equation_digits(self) -> int:
        """Enough that the equation can be used as printed, even where its terms cancel."""
        size = float(np.abs(self.line.centre) @ np.abs(self.line.slopes))
        scale = max(abs(self.line.level), math.sqrt(self.rss / self.n))
        return min(15, max(6, 4 + math.ceil(math.log10(size / scale)))) if size > scale > 0 else 6

    def table(self, level: float = 0.95) -> "pl.DataFrame":
        """One row for each term. Inference that is not valid for this kind of fit is null."""
        import polars as pl

        table = pl.DataFrame({"term": list(self.coef), "estimate": list(self.coef.values())})
        return table.with_columns(
            pl.lit(None, pl.Float64).alias(n) for n in ("se", "t", "p", "low", "high")
        )

    def findings(self, lang: str | None = None) -> list[Finding]:
        """What the user should know about this fit, worst first."""
        return []

    # The training rows

    def own_rows(self) -> Rows:
        if self.rows is None:
            raise FitlineError("predict.no_rows_kept")
        if self.rows.source.gone:
            raise FitlineError("data.read_once")
        return self.rows

    @property
    def has_rows(self) -> bool:
        return self.rows is not None and not self.rows.source.gone

    @property
    def predictor(self) -> Predictor:
        """A block's fitted values. It holds no rows, so it can travel to a cluster's workers."""
        return self.line.at

    @cached_property
    def survey(self) -> Survey:
        """Ranges and errors of the training rows, which must still be the ones that were fitted."""
        found = survey(self.own_rows(), self.predictor)
        self.check_unchanged(found.errors)
        return found

    def check_unchanged(self, errors: Errors) -> None:
        mean = float(errors.actual.mean[0])
        size = errors.spread + float(errors.actual.weight) * mean * mean
        slack = (
            1e-7 * self.rss
            + 1e-12 * errors.spread
            + 1e-11 * math.sqrt(size * self.rss)
            + 1e-23 * size
        )
        if errors.actual.n != self.n or abs(errors.squares - self.rss) > slack:
            raise FitlineError("data.changed")

    @cached_property
    def _row_values(self) -> tuple[Floats, Floats]:
        fitted, residuals, errors = fitted_and_residuals(
            self.own_rows(), self.predictor, self._residuals
        )
        self.check_unchanged(errors)
        return fitted, residuals

    def _residuals(self, block: Block, predicted: Floats) -> Floats:
        residuals: Floats = block.y - predicted
        return residuals

    @property
    def fitted(self) -> Floats:
        """One value for each input row; NaN for a row left out or held out."""
        return self._row_values[0]

    @property
    def residuals(self) -> Floats:
        return self._row_values[1]

    # Held-out rows

    @cached_property
    def train(self) -> Score:
        return self.survey.errors.score()

    @cached_property
    def test(self) -> Score | None:
        """The errors on the rows that `test=` held out, or None if there are none."""
        return (
            held_out_score(self.own_rows(), self.predictor) if self.account.tally.held_out else None
        )

    def test_rows(self) -> "pl.DataFrame":
        """The held-out rows: `row`, `actual`, `predicted` and `error`."""
        if not self.account.tally.held_out:
            raise FitlineError("predict.no_test")
        return frame(held_out_columns(self.own_rows(), self.predictor))

    def settle(self) -> None:
        """Compute now what the summary and a model file need from the rows."""
        _ = self.ranges, self.smearing, self.train, self.test, self.findings()

    # New rows

    def predict(self, new: Any, *, scale: str = "model", **reading: Unpack[Reading]) -> Floats:
        """One value for each row of `new`; NaN where a predictor is missing.

        For `log(y) ~ ...`, `scale="original"` gives the mean of y itself, by smearing.
        """
        values = [
            self.predict_chunk(chunk, scale)
            for chunk in self.new_chunks(self.open_new(new, reading))
        ]
        return values[0] if len(values) == 1 else np.concatenate([np.zeros(0), *values])

    def intervals(
        self,
        new: Any,
        level: float = 0.95,
        *,
        scale: str = "model",
        weights: Any = None,
        **reading: Unpack[Reading],
    ) -> "pl.DataFrame":
        raise FitlineError("predict.no_intervals", kind=self.account.call.function)

    def update(
        self, new: Any, y: Any = None, *, weights: Any = None, **reading: Unpack[Reading]
    ) -> "Fit":
        raise FitlineError("update.kind", kind=self.account.call.function)

    def predictions(self, chunk: Chunk, level: float, scale: str) -> dict[str, Any]:
        """The columns that `fitline predict` adds to new rows."""
        return {
            "prediction": self.predict_chunk(chunk, scale),
            "outside": self.outside(chunk),
        } | self.scale_column(chunk, scale)

    def score(self, new: Any, y: Any = None, **reading: Unpack[Reading]) -> Score:
        """RMSE, MAE and R² on other rows: a table that has the response, or `(X, y)`."""
        data, weights = self.open_new(new, reading), self.account.weights
        if y is not None:
            predicted = np.concatenate(
                [self.predict_chunk(c, "model") for c in self.new_chunks(data)]
            )
            actual = data.column_beside(y, "y")
            if isinstance(actual, tuple) or len(actual) != len(predicted):
                raise FitlineError(
                    "data.length_differs", name="y", other=len(y), size=len(predicted)
                )
            return Errors.of(actual, predicted, None).score()
        total = NO_ERRORS
        for chunk in self.new_chunks(data, self.design.outcomes, [weights] if weights else []):
            find_gaps(chunk, self.design.outcomes)
            actual = Evaluator(chunk, self.design.bases).numbers(self.design.formula.responses[0])
            given = weights_of(chunk, weights) if weights and weights in chunk else None
            total = total.merge(Errors.of(actual, self.predict_chunk(chunk, "model"), given))
        return total.score()

    def open_new(self, new: Any, reading: Reading) -> Data:
        check_options("predict", reading, READING)
        return open_new(new, self.account.inputs or self.design.predictors, read_options(reading))

    def new_chunks(
        self, data: Data, also: Sequence[str] = (), optional: Sequence[str] = ()
    ) -> Iterator[Chunk]:
        names = (*self.design.predictors, *also)
        return new_chunks(data, self.design, names, (*self.unneeded, *optional))

    @property
    def unneeded(self) -> Sequence[str]:
        """Predictors that new rows may lack, because the model makes no use of them."""
        return ()

    def new_block(self, chunk: Chunk) -> Block:
        if self.unneeded:
            absent = {name: np.zeros(chunk.size) for name in self.unneeded if name not in chunk}
            chunk = replace(chunk, columns=chunk.columns | absent)
        if not self.design.plain:
            find_gaps(chunk, self.design.predictors)
        return Block(self.design, chunk, self.design.columns(chunk, responses=False))

    def predict_chunk(self, chunk: Chunk, scale: str) -> Floats:
        block = self.new_block(chunk)
        values = self._estimable_values(block, chunk)
        if not np.isfinite(values).all():
            find_gaps(block.chunk, self.design.predictors)
        return self.rescaled(values, scale, mean=True)

    def _estimable_values(self, block: Block, given: Chunk) -> Floats:
        return self.predictor(block)

    def rescaled(self, values: Floats, scale: str, mean: bool) -> Floats:
        """Values of log(y) as values of y. A mean, unlike a quantile, needs Duan's smearing."""
        response = self.design.formula.responses[0]
        if scale == "model" or one_of("scale", scale, SCALES) == "model" or response.kind == "name":
            return values
        if response.kind != "call" or response.value not in LOGS:
            raise FitlineError("predict.not_a_log", response=self.response)
        factor = self.smearing if mean else 1.0
        if math.isnan(factor):
            raise FitlineError("predict.no_rows_kept")
        original: Floats = np.exp(values * LOGS[response.value]) * factor - (
            response.value == "log1p"
        )
        return original

    def scale_column(self, chunk: Chunk, scale: str) -> dict[str, Any]:
        """For a transformed response, a column that says what is predicted."""
        response = self.design.formula.responses[0]
        if response.kind == "name":
            return {}
        shown = written(response.parts[0], quote=False) if scale == "original" else self.response
        return {"scale": [shown] * chunk.size}

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and greatest training value of each numeric predictor."""
        return self.survey.ranges

    @cached_property
    def smearing(self) -> float:
        """For a log response, the mean ratio of y to its back-transformed fitted value."""
        return self.survey.smearing

    def outside(self, chunk: Chunk) -> Bools:
        """Whether each row has a predictor outside the range of the training rows."""
        flags = np.zeros(chunk.size, bool)
        for name, (low, high) in self.ranges.items():
            if name in chunk:
                values = numbers_in(chunk, name)
                flags |= (values < low) | (values > high)
        return flags

    # Ways out

    def to_dict(self) -> dict[str, Any]:
        members = self.described() | {
            "equation": self.equation,
            "coef": self.coef,
            "n": self.n,
            "rss": self.rss,
            "findings": [{"kind": found.kind, "text": found.text} for found in self.findings()],
        }
        if self.test is not None:
            members |= {"train": self.train, "test": self.test}
        return strict_members(members)

    def to_record(self) -> dict[str, Any]:
        """This kind's own part of a model file."""
        raise NotImplementedError

    @classmethod
    def from_record(cls, design: Design, account: Account, record: Record) -> "Fit":
        raise NotImplementedError

    def remember(self, **members: Any) -> None:
        """Give members that are computed on demand the values that a model file holds."""
        self.__dict__.update(members)

    def __getstate__(self) -> dict[str, Any]:
        # For joblib and multiprocessing: the model travels, and its rows do not.
        if self.has_rows:
            self.settle()
        return self.__dict__ | {"rows": None}
