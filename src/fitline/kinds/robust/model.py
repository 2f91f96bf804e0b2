"""A Huber fit, and its part of a model file."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.frames import frame
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.inference.finding import Finding
from fitline.inference.residuals import RowStatistics
from fitline.kinds.robust.loss import huber_weights, residual_rounding, sizes
from fitline.messages import Message
from fitline.models.solved import SolvedModel
from fitline.moments.block import Block
from fitline.solvers.exact.solution import Solution
from fitline.storage.record import Record
from fitline.storage.solution_record import solution_from

if TYPE_CHECKING:
    import polars as pl

# A row is an outlier if its residual is more than this many scales, as 1.2% of normal ones are.
OUTLYING = 2.5
# Where the scale is zero, a row is off the fit if it misses by this many roundings.
ROUNDINGS = 1000
_ZERO = 1e-20  # or by this share of all the residuals, for a fit of zero that has no rounding


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RobustModel(SolvedModel):
    """`solution` is the last weighted fit. The model's own rows have only the user's weights."""

    kind = "robust"

    scale: float  # of the residuals; zero if more than half of the rows lie on the fit
    residual_norm: float  # ‖e √w‖
    downweighted: int
    converged: bool

    @property
    def rss(self) -> float:
        return self.residual_norm * self.residual_norm

    @property
    def noise(self) -> float:
        """A new case may be an outlier too, so its variance is that of all the residuals."""
        return (self.residual_norm / self.solution.y_unit) ** 2 / (self.df_resid or math.nan)

    @property
    def residual_scale(self) -> float:
        return self.scale

    def statistics(self) -> dict[str, Any]:
        return {"df_resid": self.df_resid, "sigma": self.scale}

    def outliers(self) -> "pl.DataFrame":
        least = OUTLYING * self.scale or max(
            ROUNDINGS * residual_rounding(self.solution), _ZERO * self.residual_norm
        )
        work = partial(_outlying, self.solution, self.scale, least)
        parts = self.own_rows().scan(work, list.__iadd__)
        columns = zip(("row", "residual", "weight"), zip(*parts, strict=True), strict=True)
        table = frame({name: np.concatenate(own) for name, own in columns})
        return table.sort("weight", "row")

    def concerns(self) -> list[Finding]:
        if not self.converged:
            return [Finding("not_converged", Message("robust.not_converged"))]
        return [] if self.scale else [Finding("exact_fit", Message("robust.exact_fit"))]

    def _own(self) -> dict[str, Any]:
        return {"method": "huber", "downweighted": self.downweighted, "converged": self.converged}

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"scale": self.scale} | self._own()

    def own_record(self) -> dict[str, Any]:
        own = {"residual_scale": self.scale, "residual_norm": self.residual_norm}
        return super().own_record() | own | self._own()

    @classmethod
    def from_record(cls, design: Design, provenance: Provenance, record: Record) -> Self:
        scale, size = (
            float(record[name].numbers()) for name in ("residual_scale", "residual_norm")
        )
        record.require(record["method"].text() == "huber" and scale >= 0 and size >= 0)
        solution, covariance = solution_from(design, record)
        return cls(
            design,
            provenance,
            solution,
            replace(covariance, variance=(scale / solution.y_unit) ** 2),
            rows=None,
            scale=scale,
            residual_norm=size,
            downweighted=record["downweighted"].count(),
            converged=record["converged"].truth(),
        )


def _outlying(
    solution: Solution, scale: float, least: float, block: Block
) -> list[tuple[Any, Floats, Floats]]:
    at, own = RowStatistics(solution, block), sizes(solution, block)
    far = np.flatnonzero(own > least)
    rows = block.chunk.row_numbers[far].astype(np.int64)
    return [(rows, at.residuals[far] * solution.y_unit, huber_weights(own[far], scale))]
