"""A fitted linear function of the design's columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats
from fitline.moments.basis import Basis
from fitline.moments.block import Block
from fitline.moments.rows import over_tiles


@dataclass(frozen=True, eq=False)
class Line:
    """level + (x - centre) · slopes. A centre near the data keeps timestamps from cancelling."""

    centre: Floats
    level: float
    slopes: Floats
    spread: float = 0.0  # of y; rounding far below it does not matter

    @cached_property
    def intercept(self) -> float:
        return self.level - float(self.centre @ self.slopes)

    @cached_property
    def _cancels(self) -> bool:
        terms = np.abs(self.centre) @ np.abs(self.slopes)
        return bool(terms > 100 * max(abs(self.level), self.spread))

    def at(self, block: Block) -> Floats:
        first = block.columns.dense[0] if block.columns.dense else None
        if (
            first is not None
            and first.ndim == 2
            and first.dtype == np.float64
            and not self._cancels
        ):
            values: Floats = first @ self.slopes
            values += self.intercept
            return values
        return np.concatenate(over_tiles(block, self._tile, list.__iadd__, 8192))

    def _tile(self, block: Block) -> list[Floats]:
        shift = np.append(self.centre, np.zeros(len(block.design.formula.responses)))
        coef = np.concatenate([[self.level], self.slopes, 0 * shift[len(self.centre) :]])
        for part in block.design.sparse:
            own = slice(part.first - 1, part.first - 1 + part.width)
            coef[0] -= shift[own] @ self.slopes[own]
            shift[own] = 0.0
        with np.errstate(invalid="ignore"):
            return [block.without_responses().matrix(Basis(shift)).times(coef)]
