"""A fitted linear function of the design's columns."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.frozen import read_only
from fitline.lazy import cached_property
from fitline.moments.basis import Basis
from fitline.moments.block import Block
from fitline.moments.rows import row_values


@dataclass(frozen=True, eq=False)
class Line:
    """level + (x - centre) · slopes. A centre near the data keeps timestamps from cancelling."""

    centre: Floats
    level: float
    slopes: Floats
    spread: float = 0.0  # of y; rounding far below it does not matter

    def __post_init__(self) -> None:
        # Copies, since the solver's own arrays stay writable.
        for name in ("centre", "slopes"):
            object.__setattr__(self, name, read_only(np.array(getattr(self, name))))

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
        return self._by_tiles(block.without_responses())

    def _by_tiles(self, block: Block) -> Floats:
        unused = np.zeros(len(block.design.formula.responses))
        shift, coef = (
            np.append(self.centre, unused),
            np.concatenate([[self.level], self.slopes, unused]),
        )
        for part in block.design.sparse:
            own = slice(part.first - 1, part.first - 1 + part.width)
            coef[0] -= shift[own] @ self.slopes[own]
            shift[own] = 0.0
        basis = Basis(shift)
        return row_values(block, lambda tile: tile.matrix(basis).times(coef))
