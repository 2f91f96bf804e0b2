"""What cross-validation found: the error of each candidate, and the one that was chosen."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.frames import frame
from fitline.frozen import freeze_fields
from fitline.solvers.validation.cross_validation import error_threshold
from fitline.storage.record import Record
from fitline.tuning.folding import KINDS

if TYPE_CHECKING:
    import polars as pl

RULES = ("min", "1se")


@dataclass(frozen=True, eq=False)
class Tuning:
    """The cross-validated error of each candidate, and the one that was chosen."""

    setting: str  # what the candidates are: "alpha", "components" or "size"; "" if there are none
    candidates: Floats  # simplest first
    mse: Floats  # pooled over the rows
    se: Floats  # of `mse`
    chosen: int  # a place among the candidates
    rule: str
    kind: str  # of the folds
    folds: int
    variance: float  # of the response in the rows that were tested

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def best(self) -> int:
        """The place of the least error, which need not be the one chosen."""
        return int(self.mse.argmin())

    @property
    def steadied(self) -> bool:
        """Whether the rule's own choice was passed over, for swinging the slopes to little gain."""
        return bool(self.mse[self.chosen] > error_threshold(self.mse, self.se, self.rule == "1se"))

    @property
    def rmse(self) -> float:
        """Of the chosen candidate, on unseen rows."""
        return math.sqrt(self.mse[self.chosen])

    @property
    def r2(self) -> float:
        """Of the chosen candidate, on unseen rows."""
        return 1 - float(self.mse[self.chosen]) / self.variance if self.variance else math.nan

    def table(self) -> "pl.DataFrame":
        """For each candidate: its setting, `mse`, `se`, `rmse`, and whether it was `chosen`."""
        values = self.candidates if self.setting == "alpha" else self.candidates.astype(int)
        chosen = np.arange(len(values)) == self.chosen
        errors = {"mse": self.mse, "se": self.se, "rmse": np.sqrt(self.mse), "chosen": chosen}
        return frame(({self.setting: values} if self.setting else {}) | errors)


def tuning_from(record: Record) -> Tuning:
    candidates = record["candidates"].numbers(-1)
    mse, se = record["mse"].numbers(len(candidates)), [v.number() for v in record["se"].each()]
    setting, rule, kind = (record[name].text() for name in ("setting", "rule", "kind"))
    record.require(len(se) == len(mse) and (mse >= 0).all() and rule in RULES and kind in KINDS)
    record.require(setting in ("alpha", "components", "size", ""))
    chosen, folds = record["chosen"].count(0, len(mse) - 1), record["folds"].count(2)
    variance = float(record["variance"].numbers())
    return Tuning(setting, candidates, mse, np.array(se), chosen, rule, kind, folds, variance)
