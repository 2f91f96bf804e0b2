"""Fitted values and residuals, laid out with one value for each input row."""

from collections.abc import Callable

import numpy as np

from fitline.arrays import Floats
from fitline.frozen import read_only
from fitline.moments.block import Block
from fitline.moments.rows import Rows
from fitline.moments.seal import Predictor


def fitted_and_residuals(
    rows: Rows, predictor: Predictor, residuals_of: Callable[[Block, Floats], Floats]
) -> tuple[Floats, Floats]:
    """NaN for a row left out. A row of weight zero has both values, as in R."""
    fitted, residuals = [], []
    for chunk, block in rows.chunks_and_blocks(zero_weights=True):
        fitted.append(np.full(chunk.size, np.nan))
        residuals.append(np.full(chunk.size, np.nan))
        if block is not None:
            is_whole = block.size == chunk.size
            at = (
                slice(None) if is_whole else np.searchsorted(chunk.positions, block.chunk.positions)
            )
            fitted[-1][at] = predicted = predictor(block)
            residuals[-1][at] = residuals_of(block, predicted)
    return _joined(fitted), _joined(residuals)


def _joined(parts: list[Floats]) -> Floats:
    return read_only(parts[0] if len(parts) == 1 else np.concatenate(parts))
