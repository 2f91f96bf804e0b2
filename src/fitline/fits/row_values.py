"""Fitted values and residuals, laid out with one value for each input row."""

from collections.abc import Callable

import numpy as np

from fitline.arrays import Floats
from fitline.fits.scores import NO_ERRORS, Errors
from fitline.fits.survey import Predictor
from fitline.moments.block import Block
from fitline.moments.rows import Rows


def fitted_and_residuals(
    rows: Rows, predictor: Predictor, residuals_of: Callable[[Block, Floats], Floats]
) -> tuple[Floats, Floats, Errors]:
    """NaN for a row left out. A row of weight zero has both values, as in R, but adds no error."""
    selection, design = rows.selected.selection, rows.design
    fitted, residuals, errors = [], [], NO_ERRORS
    for chunk in rows.source.chunks(rows.selected.chunk_rows):
        chunk = selection.in_group(chunk.on_host())
        used, _ = selection.apply(chunk, zero_weights=True)
        fitted.append(np.full(chunk.size, np.nan))
        residuals.append(np.full(chunk.size, np.nan))
        if not used.size:
            continue
        block = Block(design, used, design.columns(used, strict=False))
        is_whole = used.size == chunk.size
        at = slice(None) if is_whole else np.searchsorted(chunk.positions, used.positions)
        fitted[-1][at] = predicted = predictor(block)
        residuals[-1][at] = residuals_of(block, predicted)
        weights = None if selection.weights is None else used[selection.weights]
        errors = errors.merge(Errors.of(block.y, predicted, weights))
    return _frozen(fitted), _frozen(residuals), errors


def _frozen(parts: list[Floats]) -> Floats:
    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    values.flags.writeable = False
    return values
