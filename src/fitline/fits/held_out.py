"""A fit's predictions for the rows that `test=` held out."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.fits.scores import Errors, Score
from fitline.fits.survey import Predictor
from fitline.formula.design import Design
from fitline.moments.block import Block
from fitline.moments.rows import Rows, Selected
from fitline.sources.chunk import Chunk


def held_out_rows(rows: Rows) -> Selected:
    hold_out = rows.selected.selection.hold_out
    assert hold_out is not None
    return rows.selected.choosing(hold_out=replace(hold_out, testing=True))


def held_out_score(rows: Rows, predictor: Predictor) -> Score:
    work = partial(_errors, rows.design, predictor, rows.selected.selection.weights)
    return held_out_rows(rows).reduce(work, Errors.merge).score()


def held_out_columns(rows: Rows, predictor: Predictor) -> dict[str, Any]:
    parts = held_out_rows(rows).reduce(partial(_compared, rows.design, predictor), list.__iadd__)
    row, actual, predicted = map(np.concatenate, zip(*parts, strict=True))
    return {"row": row, "actual": actual, "predicted": predicted, "error": actual - predicted}


def _compared(
    design: Design, predictor: Predictor, chunk: Chunk
) -> list[tuple[Any, Floats, Floats]]:
    # Not strict: a held-out row may have a level that the training rows lack.
    chunk = chunk.on_host()
    block = Block(design, chunk, design.columns(chunk, strict=False))
    return [(chunk.row_numbers, block.y, predictor(block))]


def _errors(design: Design, predictor: Predictor, weights: str | None, chunk: Chunk) -> Errors:
    [(_, actual, predicted)] = _compared(design, predictor, chunk)
    return Errors.of(actual, predicted, None if weights is None else chunk.on_host()[weights])
