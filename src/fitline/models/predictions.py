"""A file's own rows with predictions added, piece by piece, for `fitline predict`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fitline.fitting.frames import frame
from fitline.fitting.new_rows import replayed_styles, with_weights
from fitline.fitting.options import checked_level
from fitline.models.groups import GroupSet
from fitline.models.model import Model
from fitline.models.responses import ResponseSet
from fitline.sources.chunk import Chunk
from fitline.sources.data import Data
from fitline.sources.files import Files
from fitline.tables.copied import Copied

if TYPE_CHECKING:
    import polars as pl


def models_of(result: Any) -> dict[str, Any]:
    """What predicts each response of a result."""
    if isinstance(result, ResponseSet):
        return {name: model for own in result.values() for name, model in models_of(own).items()}
    model = result if isinstance(result, Model | GroupSet) else result.best
    return {model.response: model}


def weighted_chunks(model: Model | GroupSet, data: Data, weights: Any) -> Iterator[Chunk]:
    """New rows, with their weights if they have any. `weights` is as for `intervals`."""
    return with_weights(model.new_chunks, data, model.provenance.weights, weights)


def with_predictions(
    result: Any, data: Files, level: float, scale: str, weights: str | None, flagged: Counter[str]
) -> Iterator[list[Copied]]:
    """All the input's columns, then the new ones. `flagged` counts rows as they pass."""
    models, level = models_of(result), checked_level(level)
    streams = {
        name: _Queue(_predicted(model, data.again(), level, scale, weights))
        for name, model in models.items()
    }
    first = next(iter(models.values()))
    styles = replayed_styles(first.design, first.provenance, first.design.predictors)
    for columns in data.copies(styles):
        count = len(columns[0].values)
        for response, stream in streams.items():
            added = stream.take(count)
            flags = {"outside": added["outside"], "empty": added["prediction"].is_null()}
            flags |= {"inestimable": ~added["estimable"]} if "estimable" in added.columns else {}
            if "weight" in added.columns:
                flags["no_weight"] = added["weight"].is_null() & ~flags["empty"]
            flagged.update({name: int(flag.sum()) for name, flag in flags.items()})
            for column in added:
                name = f"{response}_{column.name}" if len(models) > 1 else column.name
                while any(name == other.name for other in columns):
                    name += "_"
                columns.append(Copied(name, column))
        flagged["rows"] += count
        yield columns


def _predicted(
    model: Any, data: Files, level: float, scale: str, weights: str | None
) -> Iterator["pl.DataFrame"]:
    for chunk in weighted_chunks(model, data, weights):
        yield frame(model.predictions(chunk, level, scale)).fill_nan(None)


class _Queue:
    """Frames, handed out in pieces of any length."""

    def __init__(self, frames: Iterator["pl.DataFrame"]) -> None:
        self.frames, self.rest = frames, next(frames)

    def take(self, count: int) -> "pl.DataFrame":
        while len(self.rest) < count:
            self.rest = self.rest.vstack(next(self.frames))
        taken, self.rest = self.rest.head(count), self.rest.slice(count)
        return taken
