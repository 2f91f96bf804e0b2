"""What every fit of one response can do: give its equation, predict, and be scored."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.errors import FitlineError
from fitline.fitting.frames import frame
from fitline.fitting.held_out import compared_rows, errors_on, held_out_rows
from fitline.fitting.line import Line
from fitline.fitting.missing_codes import missing_codes
from fitline.fitting.new_rows import new_chunks, numbers_in, open_new, weights_of, with_weights
from fitline.fitting.options import READING, Reading, check_options, one_of, read_options
from fitline.fitting.provenance import Provenance
from fitline.fitting.row_values import fitted_and_residuals
from fitline.fitting.scores import NO_ERRORS, ErrorSums, Score
from fitline.fitting.survey import LOGS, Survey, survey
from fitline.formula.design import Design
from fitline.formula.evaluate import Evaluator
from fitline.formula.syntax import written
from fitline.frozen import FrozenDict, read_only
from fitline.inference.finding import Finding
from fitline.lazy import cached_property
from fitline.messages.numbers import number
from fitline.models.analysis import Analysis
from fitline.moments.block import Block
from fitline.moments.rows import Rows
from fitline.moments.seal import Predictor, Seal
from fitline.sources.chunk import Chunk, Column, length, on_host, rows_of
from fitline.sources.data import Data
from fitline.sources.selection import find_gaps
from fitline.storage.record import Record, strict_members
from fitline.tables.style import joined_spellings

if TYPE_CHECKING:
    import polars as pl

    from fitline.show.document import Document

SCALES = ("model", "original")


@dataclass(frozen=True, eq=False, repr=False)
class Model(Analysis):
    """A subclass gives `line`, `n`, `rss`, `document`, and its part of a model file.

    What needs the rows again is computed when first asked for, and then kept.
    """

    kind: ClassVar[str]

    design: Design
    provenance: Provenance
    rows: Rows | None = field(kw_only=True)  # None for a loaded model

    if TYPE_CHECKING:

        @property
        def line(self) -> Line: ...
        @property
        def n(self) -> int: ...
        @property
        def rss(self) -> float: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        # Nothing later could tell whether the held-out rows were still the same.
        _ = self._test_errors

    # Coefficients

    @property
    def estimates(self) -> Floats:
        """The constant, whether or not the model has one, and then the slopes."""
        return read_only(np.append(self.line.intercept, self.line.slopes))

    @cached_property
    def terms(self) -> dict[str, int]:
        """Each term's place among `estimates`, in the order shown."""
        named = list(zip(self.design.names, range(1, self.design.width + 1), strict=True))
        if self.design.intercept:
            name, at = self.provenance.ones or ("Intercept", 0)
            named.insert(at, (name, 0))
        return FrozenDict(named)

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
        """The training rows. Every pass over them checks that they have not changed."""
        if self.rows is None:
            raise FitlineError("predict.no_rows_kept")
        if self.rows.source.gone:
            raise FitlineError("data.read_once")
        return replace(self.rows, seal=self.seal)

    @property
    def seal(self) -> Seal:
        return Seal(self.predictor, self.n, self.rss)

    @property
    def has_rows(self) -> bool:
        return self.rows is not None and not self.rows.source.gone

    @property
    def predictor(self) -> Predictor:
        """A block's fitted values. It holds no rows, so it can travel to a cluster's workers."""
        return self.line.at

    @cached_property
    def survey(self) -> Survey:
        """Ranges and errors of the training rows."""
        return survey(self.own_rows(), self.predictor)

    @cached_property
    def missing_codes(self) -> tuple[Finding, ...]:
        """Numbers such as -9999 that were fitted, though they seem to stand for a missing value."""
        return missing_codes(self.own_rows(), self.survey.ranges) if self.rows else ()

    @cached_property
    def _row_values(self) -> tuple[Floats, Floats]:
        return fitted_and_residuals(self.own_rows(), self.predictor, self._residuals)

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
        return None if self._test_errors is None else self._test_errors.score()

    @cached_property
    def _test_errors(self) -> ErrorSums | None:
        if self.rows is None or not self.provenance.tally.held_out:
            return None
        return errors_on(held_out_rows(self.rows), self.predictor)

    def held_rows(self) -> Rows:
        """The held-out rows, checked as `own_rows` are."""
        rows, errors = self.own_rows(), self._test_errors
        if errors is None:
            raise FitlineError("predict.no_test")
        return held_out_rows(rows, Seal(self.predictor, int(errors.actual.n), errors.squares))

    def test_rows(self) -> "pl.DataFrame":
        """The held-out rows: `row`, `actual`, `predicted` and `error`."""
        return frame(compared_rows(self.held_rows(), self.predictor))

    def materialize(self) -> None:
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
        raise FitlineError("predict.no_intervals", kind=self.provenance.call.function)

    def update(
        self, new: Any, y: Any = None, *, weights: Any = None, **reading: Unpack[Reading]
    ) -> "Model":
        raise FitlineError("update.kind", kind=self.provenance.call.function)

    def predictions(self, chunk: Chunk, level: float, scale: str) -> dict[str, Any]:
        """The columns that `fitline predict` adds to new rows."""
        return {
            "prediction": self.predict_chunk(chunk, scale),
            "outside": self.outside(chunk),
        } | self.scale_column(chunk, scale)

    def score(
        self, new: Any, y: Any = None, *, weights: Any = None, **reading: Unpack[Reading]
    ) -> Score:
        """RMSE, MAE and R² on other rows: a table that has the response, or `(X, y)`.

        A weighted fit needs their weights: in the column that it had, or as `weights`, which is a
        column's name, an array, or 1 for an unweighted score.
        """
        data, response = self.open_new(new, reading), self.design.formula.responses[0]
        if y is not None and response.kind != "name":
            raise FitlineError("update.needs_table", response=self.response)
        outcomes = self.design.outcomes if y is None else ()
        actual = None if y is None else self._response_beside(data, y, reading)
        name = self.provenance.weights or (None if weights is None else "(weights)")

        def chunks(data: Data, also: list[str], optional: list[str]) -> Iterator[Chunk]:
            return self.new_chunks(data, [*outcomes, *also], optional)

        total, size = NO_ERRORS, 0
        for chunk in with_weights(chunks, data, name, weights):
            if name is not None and name not in chunk:
                raise FitlineError("reading.needs_weights")
            size += chunk.size
            if actual is not None:
                if length(actual) < size:
                    continue
                own = rows_of(actual, slice(size - chunk.size, size))
                chunk = replace(chunk, columns=chunk.columns | {response.value: own})
            find_gaps(chunk, self.design.outcomes)
            values = Evaluator(chunk, self.design.bases).numbers(response)
            given = None if name is None else weights_of(chunk, name)
            total = total.merge(ErrorSums.of(values, self.predict_chunk(chunk, "model"), given))
        if actual is not None and length(actual) != size:
            raise FitlineError("data.length_differs", name="y", other=length(actual), size=size)
        return total.score()

    def _response_beside(self, data: Data, y: Any, reading: Reading) -> Column:
        missing = joined_spellings(self.provenance.reading.missing, read_options(reading).missing)
        found = data.responses_beside(y, replace(read_options(reading), missing=missing))
        if self.response not in found and len(found) > 1:
            raise FitlineError("data.not_a_column", name="y", shape=f"(n, {len(found)})")
        return on_host(found.get(self.response, next(iter(found.values()))))

    def open_new(self, new: Any, reading: Reading) -> Data:
        check_options("predict", reading, READING)
        return open_new(
            new, self.provenance.inputs or self.design.predictors, read_options(reading)
        )

    def new_chunks(
        self, data: Data, also: Sequence[str] = (), optional: Sequence[str] = ()
    ) -> Iterator[Chunk]:
        names = (*self.design.predictors, *also)
        return new_chunks(data, self.design, self.provenance, names, (*self.unneeded, *optional))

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
        found = self.survey.ranges
        return FrozenDict((name, found[name]) for name in self.design.predictors if name in found)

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

    def outline(self) -> "Document":
        from fitline.show.sections import outline

        return outline(self)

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
    def from_record(cls, design: Design, provenance: Provenance, record: Record) -> "Model":
        raise NotImplementedError

    def remember(self, **members: Any) -> None:
        """Give members that are computed on demand the values that a model file holds."""
        self.__dict__.update(members)

    def __getstate__(self) -> dict[str, Any]:
        # For joblib and multiprocessing: the model travels, and its rows do not.
        if self.has_rows:
            self.materialize()
        return self.__dict__ | {"rows": None}
