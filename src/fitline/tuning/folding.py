"""How a call's rows are cut into folds for cross-validation."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from fitline.errors import FitlineError
from fitline.fitting.options import bad_option
from fitline.fitting.problem import Problem
from fitline.messages import Message
from fitline.moments.folds import Folds, grouped_folds, ordered_folds, shuffled_folds
from fitline.moments.rows import Rows
from fitline.solvers.validation.cross_validation import Splitter, each_in_turn, in_time_order

FOLDS = 10
MOST_FOLDS = 2000
KINDS = ("shuffled", "consecutive", "grouped", "ordered", "loo")


@dataclass(frozen=True)
class Folding:
    kind: str
    count: int  # asked for; there are never more folds than rows or groups
    seed: int
    asked: bool  # whether the user gave an option about folds
    most: int = MOST_FOLDS

    @classmethod
    def of(cls, folds: Any, groups: Any, ordered: Any, options: Mapping[str, Any]) -> "Folding":
        if ordered not in (None, True, False):
            raise bad_option("ordered", ordered, Message("options.needs_truth"))
        if isinstance(folds, str) and folds.isdecimal():
            folds = int(folds)  # as the command line gives it
        loo = isinstance(folds, str) and folds.lower() == "loo"
        if not loo and folds is not None and not (isinstance(folds, Integral) and int(folds) >= 2):
            raise bad_option("folds", folds, Message("remedies.needs_folds"))
        if ordered and (groups is not None or options.get("shuffle")):
            other = "shuffle=True" if groups is None else "groups"
            raise FitlineError("options.conflict", first="ordered", second=other)
        if ordered or groups is not None:
            kind = "ordered" if ordered else "grouped"
        else:
            kind = (
                "loo" if loo else "consecutive" if options.get("shuffle") is False else "shuffled"
            )
        asked = folds is not None or groups is not None or bool(ordered)
        return cls(kind, 2**62 if loo else int(folds or FOLDS), options.get("seed") or 0, asked)

    @property
    def splitter(self) -> Splitter:
        return in_time_order if self.kind == "ordered" else each_in_turn

    def folds(self, problem: Problem, rows: Rows) -> Folds:
        if self.kind == "grouped":
            names = problem.labels["groups"]
            if len(names) > 1:
                raise FitlineError("data.not_a_column", name="groups", shape=f"(n, {len(names)})")
            folds = grouped_folds(rows, self.count, self.seed, names[0])
        elif self.kind == "shuffled":
            folds = shuffled_folds(rows, self.count, self.seed)
        else:
            folds = ordered_folds(rows, self.count)
        if folds.count > self.most:
            raise FitlineError("remedies.too_many_folds", count=folds.count, limit=self.most)
        if folds.count < 2:
            raise FitlineError("remedies.too_few_folds", count=folds.count, least=2)
        return folds
