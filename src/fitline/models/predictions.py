"""A file's own rows with predictions added, piece by piece, for `fitline predict`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fitline.calls.checks import checked_level
from fitline.fitting.frames import frame
from fitline.fitting.new_rows import replayed_styles
from fitline.models.analysis import Analysis, Predictive
from fitline.sources.files import Files
from fitline.tables.copied import Copied

if TYPE_CHECKING:
    import polars as pl


def with_predictions(
    result: Analysis,
    data: Files,
    level: float,
    scale: str,
    weights: str | None,
    flagged: Counter[str],
) -> Iterator[list[Copied]]:
    """All the input's columns, then the new ones. `flagged` counts rows as they pass."""
    models, level = result.by_response(), checked_level(level)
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
    model: Predictive, data: Files, level: float, scale: str, weights: str | None
) -> Iterator["pl.DataFrame"]:
    for chunk in model.weighted_chunks(data, weights):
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
