"""The least squares fit of one response, with its inference."""

import math
import operator
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.fitting.frames import frame
from fitline.fitting.line import Line
from fitline.fitting.new_rows import with_weights
from fitline.fitting.options import Reading, bad_option, checked_language, checked_level
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.frozen import read_only
from fitline.inference import hypotheses
from fitline.inference.box_cox import BoxCox, box_cox
from fitline.inference.collinearity import condition_number, vif_columns
from fitline.inference.covariance import Covariance
from fitline.inference.diagnostics import Diagnostics, diagnose
from fitline.inference.distributions import f_p, t_p, t_quantile
from fitline.inference.finding import Finding
from fitline.inference.findings import Evidence, find
from fitline.inference.residual_sums import ResidualSums, residual_sums
from fitline.inference.residuals import RowStatistics, fitted_values, influence_columns
from fitline.lazy import cached_property
from fitline.messages import Message
from fitline.models.inferred import bounded_predictions, estimable_rows, unneeded_columns
from fitline.models.model import Model
from fitline.moments.block import Block
from fitline.moments.rows import row_values
from fitline.moments.seal import Predictor
from fitline.solvers.exact.solution import Solution
from fitline.sources.chunk import Chunk
from fitline.storage.record import Record, strict_members

if TYPE_CHECKING:
    import polars as pl

    from fitline.show.document import Document


@dataclass(frozen=True, eq=False, repr=False)
class OlsModel(Model):
    kind = "ols"

    solution: Solution
    covariance: Covariance

    # Coefficients

    @cached_property
    def estimates(self) -> Floats:
        return read_only(self.solution.scaled_coef * self.solution.units)

    @cached_property
    def errors(self) -> Floats:
        """Standard errors, in the order of `estimates`."""
        return read_only(
            np.sqrt(self.covariance.variances(self.solution.root)) * self.solution.units
        )

    @cached_property
    def _t(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.estimates / self.errors * (1.0 if self.solution.tss else np.nan)

    @property
    def se(self) -> dict[str, float]:
        return self.by_term(self.errors)

    @property
    def t(self) -> dict[str, float]:
        return self.by_term(self._t)

    @property
    def p(self) -> dict[str, float]:
        return self.by_term(t_p(self._t, self.covariance.df))

    @property
    def standardized(self) -> dict[str, float]:
        """The slopes if y and every column had a standard deviation of 1. Needs an intercept."""
        spreads = np.sqrt(np.abs(self.solution.plain.cross.diagonal()))
        usable = self.design.intercept and self.solution.tss > 0
        values = self.solution.scaled_coef[1:] * spreads[:-1] / (spreads[-1] if usable else np.nan)
        values[self.solution.aliased - 1] = np.nan
        return dict(zip(self.design.names, values.tolist(), strict=True))

    def bounds(self, level: float = 0.95) -> tuple[dict[str, float], dict[str, float]]:
        half = t_quantile(checked_level(level), self.covariance.df) * self.errors
        return self.by_term(self.estimates - half), self.by_term(self.estimates + half)

    def table(self, level: float = 0.95) -> "pl.DataFrame":
        """`term`, `estimate`, `se`, `t`, `p`, and the interval from `low` to `high`."""
        named = dict(
            zip(
                ("estimate", "se", "t", "p", "low", "high"),
                (self.coef, self.se, self.t, self.p, *self.bounds(level)),
                strict=True,
            )
        )
        return frame(
            {"term": list(self.terms)} | {name: list(v.values()) for name, v in named.items()}
        )

    def cov(self) -> Floats:
        """The covariance matrix of the coefficients, in the order of `coef`."""
        places = list(self.terms.values())
        root = self.solution.root[places] * (self.solution.units + 0 * self.errors)[places, None]
        middle = self.covariance.meat
        return (
            root @ root.T * self.covariance.variance if middle is None else root @ middle @ root.T
        )

    # The fit as a whole

    @property
    def n(self) -> int:
        return int(self.solution.moments.n)

    @property
    def rank(self) -> int:
        return len(self.solution.kept)

    @property
    def df_model(self) -> int:
        return self.rank - self.design.intercept

    @property
    def df_resid(self) -> int:
        return self.solution.df_resid

    @property
    def rss(self) -> float:
        return self.solution.rss * self.solution.y_unit * self.solution.y_unit

    @property
    def sigma(self) -> float:
        return math.sqrt(self.solution.variance) * self.solution.y_unit

    @cached_property
    def _explained(self) -> float:
        solution = self.solution
        if not self.df_model:
            return 0.0
        if solution.tss > 2 * solution.rss or not solution.tss or solution.basis.depth:
            return max(0.0, solution.tss - solution.rss)
        # A weak fit would lose its digits in that difference.
        effects = solution.effects[self.design.intercept :]
        return float(effects @ effects)

    @property
    def r2(self) -> float:
        """Uncentred if the model has no intercept."""
        return self._explained / self.solution.tss if self.solution.tss else math.nan

    @property
    def adj_r2(self) -> float:
        total = self.solution.tss / ((self.n - self.design.intercept) or math.nan)
        if not total or not self.df_model:
            return 0.0 if total > 0 else math.nan
        return 1 - self.solution.variance / total

    @property
    def r(self) -> float:
        """The correlation of y with the only predictor; NaN if there are several."""
        slopes = self.solution.kept[self.solution.kept > 0]
        if len(slopes) != 1:
            return math.nan
        if self.design.intercept:
            return math.copysign(math.sqrt(self.r2), self.estimates[slopes[0]])
        cross, at = self.solution.plain.cross, slopes[0] - 1
        spreads = cross[at, at] * cross[-1, -1]
        varies = spreads > 1e-14 * self.solution.plain.gram[at + 1, at + 1] * self.solution.tss
        return float(np.clip(cross[at, -1] / math.sqrt(spreads), -1, 1)) if varies else math.nan

    @cached_property
    def f(self) -> float:
        """The test that all slopes are zero, with the chosen standard errors."""
        if not self.df_model or not self.solution.tss:
            return math.nan
        if self.covariance.meat is None:
            return (
                self._explained / self.df_model / self.solution.variance
                if self.solution.variance
                else math.inf
            )
        return hypotheses.along_axes(
            self.solution, self.covariance, np.arange(self.design.intercept, self.rank)
        ).f

    @property
    def f_p(self) -> float:
        return f_p(self.f, self.df_model, self.covariance.df)

    @cached_property
    def log_weights(self) -> float:
        if self.provenance.weights is None:
            return 0.0
        return float(self.own_rows().scan(sum_of_log_weights, operator.add))

    @property
    def loglik(self) -> float:
        if not self.solution.rss:
            return math.inf if self.df_resid and self.solution.tss else math.nan
        log_variance = math.log(self.solution.rss / self.n) + 2 * math.log(self.solution.y_unit)
        return (self.log_weights - self.n * (math.log(2 * math.pi) + 1 + log_variance)) / 2

    @property
    def aic(self) -> float:
        """Sigma is not counted as a parameter; R's value is 2 higher."""
        return 2 * self.rank - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.n) * self.rank - 2 * self.loglik

    @cached_property
    def condition_number(self) -> float:
        return condition_number(self.solution)

    @property
    def aliases(self) -> dict[str, dict[str, float]]:
        """For each aliased term, the combination of earlier terms that equals it."""
        scale = self.solution.basis.scale
        units = np.ones(self.design.width + 1) if scale is None else np.append(1.0, scale[:-1])
        return {
            self.design.names[at - 1]: {
                k: v for k, v in self.by_term(by * units / units[at]).items() if v
            }
            for at, by in zip(self.solution.aliased, self.solution.relations.T, strict=True)
        }

    # Tests

    def anova(self, other: "OlsModel | int | None" = None, *, type: int = 1) -> "pl.DataFrame":
        """Type 1 or type 2 tests of the terms or, given another fit, the test between the two."""
        if isinstance(other, Model):
            from fitline.kinds.ols.nested import anova

            return anova(self, other)
        kind = {1: 1, 2: 2, "I": 1, "II": 2}.get(type if other is None else other)
        if kind is None:
            raise bad_option(
                "type",
                type if other is None else other,
                Message("options.needs_choice", choices=[1, 2]),
            )
        return frame(hypotheses.anova_rows(self.design, self.solution, self.covariance, kind))

    def hypothesis(self, text: str | Sequence[str]) -> "pl.DataFrame":
        """The F test of "a = b", or the joint test of "a = 0, b + 2*c = 1"."""
        text = text if isinstance(text, str) else ", ".join(text)
        labels, forms = hypotheses.parse_hypothesis(text, self.terms, self.design.width + 1)
        return frame([hypotheses.hypothesis_row(self.solution, self.covariance, labels, forms)])

    def vif(self) -> "pl.DataFrame":
        """Each term's variance inflation, generalised where `df` > 1. `per_df` is vif^(1/df)."""
        return frame(vif_columns(self.design, self.solution))

    def influence(self) -> "pl.DataFrame":
        """For each row used: `row`, `fitted`, `residual`, `leverage`, `studentized`, `cooks_d`,
        `dffits` and `standardized`."""
        parts = self.own_rows().scan(partial(influence_columns, self.solution), list.__iadd__)
        return frame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})

    @cached_property
    def residual_sums(self) -> ResidualSums | None:
        if not self.df_resid or self.solution.is_exact or self.rows is None:
            return None
        return residual_sums(self.solution, self.own_rows())

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Normality, Durbin-Watson, Breusch-Pagan, RESET, squares and the leave-one-out error."""
        sums = self.residual_sums
        return Diagnostics() if sums is None else diagnose(self.solution, sums, self.design.names)

    def box_cox(self) -> BoxCox:
        """The power of the response that suits the model best, and the plainest one near it."""
        if not self.solution.variance > 0:
            raise FitlineError("inference.no_residuals")
        return box_cox(self.solution, self.own_rows())

    @cached_property
    def _findings(self) -> list[Finding]:
        typed = self.provenance.call.formula is not None
        evidence = Evidence(
            self.design, self.solution, self.covariance, self.diagnostics, self.residual_sums, typed
        )
        return find(evidence, self.lang)

    def findings(self, lang: str | None = None) -> list[Finding]:
        spoken = checked_language(lang) or self.lang
        return [replace(found, lang=spoken) for found in (*self.missing_codes, *self._findings)]

    def materialize(self) -> None:
        super().materialize()
        _ = self.log_weights

    # Prediction

    @cached_property
    def line(self) -> Line:
        solution = self.solution
        scale = 1.0 if solution.basis.scale is None else solution.basis.scale[:-1]
        level = (
            solution.basis.shift[-1] - solution.basis.mix(solution.remainder)[0]
        ) * solution.y_unit
        slopes = np.nan_to_num(self.estimates[1:])
        spread = math.sqrt(solution.tss / solution.plain.weight) * solution.y_unit
        return Line(solution.basis.shift[:-1] / scale, float(level), slopes, spread)

    @property
    def predictor(self) -> Predictor:
        return partial(fitted_values, self.solution) if self.solution.basis.depth else self.line.at

    def _residuals(self, block: Block, predicted: Floats) -> Floats:
        # y less its fitted value would keep only the digits in which the two differ.
        residuals: Floats = row_values(
            block, lambda tile: RowStatistics(self.solution, tile).residuals
        )
        return residuals * self.solution.y_unit

    @cached_property
    def unneeded(self) -> Sequence[str]:
        return tuple(unneeded_columns(self.design, self.solution))

    def _estimable_values(self, block: Block, given: Chunk) -> Floats:
        values = self.predictor(block)
        if len(self.solution.aliased):
            values[~estimable_rows(self.solution, block, given)] = np.nan
        return values

    def predictions(self, chunk: Chunk, level: float, scale: str) -> dict[str, Any]:
        return bounded_predictions(self, chunk, level, scale)

    def intervals(
        self,
        new: Any,
        level: float = 0.95,
        *,
        scale: str = "model",
        weights: Any = None,
        **reading: Unpack[Reading],
    ) -> "pl.DataFrame":
        """For each row of `new`, the prediction with bounds for the mean and for a new observation.

        In a weighted fit a new row's weight comes from `weights`, else from its column in `new`.
        Without one, or with zero, its prediction bounds and `weight` are NaN.
        """
        import polars as pl

        chunks = with_weights(
            self.new_chunks, self.open_new(new, reading), self.provenance.weights, weights
        )
        return pl.concat([frame(self.predictions(chunk, level, scale)) for chunk in chunks])

    def update(
        self, new: Any, y: Any = None, *, weights: Any = None, **reading: Unpack[Reading]
    ) -> "OlsModel":
        """The fit on this fit's rows and the new ones. The old rows are not needed."""
        from fitline.kinds.ols.update import updated

        return updated(self, new, y, weights, reading)

    # Ways out

    def document(self) -> "Document":
        from fitline.kinds.ols.summary import summary

        return summary(self)

    def to_dict(self) -> dict[str, Any]:
        members = super().to_dict()
        scalars = "df_model df_resid r r2 adj_r2 sigma f f_p loglik aic bic condition_number"
        own = {
            name: getattr(self, name)
            for name in ["se", "t", "p", "standardized", "aliases", *scalars.split()]
        }
        own["low"], own["high"] = self.bounds()
        own["errors"] = {
            **asdict(self.covariance.spec),
            "df": self.covariance.df,
            "clusters": self.covariance.clusters,
        }
        own["diagnostics"] = asdict(self.diagnostics)
        return members | strict_members(own)

    def to_record(self) -> dict[str, Any]:
        from fitline.storage.solution_record import to_record

        return to_record(self)

    @classmethod
    def from_record(cls, design: Design, provenance: Provenance, record: Record) -> "OlsModel":
        from fitline.storage.solution_record import from_record

        return from_record(design, provenance, record)


def sum_of_log_weights(block: Block) -> float:
    return float(np.log(block.weights, dtype=np.float64).sum())
