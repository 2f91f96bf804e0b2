"""What the fits that shrink or select have in common."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.line import Line
from fitline.fitting.options import checked_language
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.frozen import freeze_fields
from fitline.inference.finding import Finding
from fitline.lazy import cached_property
from fitline.messages import Message
from fitline.messages.numbers import number, share
from fitline.models.model import Model
from fitline.moments.seal import Seal
from fitline.storage.record import Record, strict
from fitline.tuning.curve import Tuning

OVERFITTED = 2.0  # test RMSE over training RMSE


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegularizedModel(Model):
    line: Line
    n: int
    rss: float
    tss: float  # about the mean if there is an intercept, else about zero
    tuning: Tuning | None  # None if nothing was cross-validated
    slack: float = 0.0  # the rounding to allow when the rows are checked against `rss`

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tuning is not None:
            freeze_fields(self.tuning)

    @property
    def r2(self) -> float:
        """On the training rows, where it flatters the fit; `tuning.r2` does so much less."""
        return 1 - self.rss / self.tss if self.tss else math.nan

    @property
    def se(self) -> dict[str, float]:
        """All NaN: the usual errors and tests do not hold after shrinking or selecting."""
        return dict.fromkeys(self.terms, math.nan)

    t = p = se

    @property
    def used(self) -> int:
        """The number of slopes that are not zero."""
        return int(np.count_nonzero(self.line.slopes))

    @cached_property
    def unneeded(self) -> Sequence[str]:
        design = self.design
        kept = set(design.term_of[self.line.slopes != 0].tolist())
        needed = {
            name
            for number, term in enumerate(design.formula.terms)
            for factor in term
            if number in kept or factor.kind != "name" or factor in design.levels
            for name in factor.names()
        }
        return tuple(n for n in design.predictors if n not in needed and n not in design.dates)

    @property
    def seal(self) -> Seal:
        # The RSS comes from cross-products, which round at the size of the total.
        return replace(super().seal, slack=self.slack + 1e-12 * self.tss)

    def findings(self, lang: str | None = None) -> list[Finding]:
        own = [Finding(kind, message) for kind, message in self.concerns().items()]
        spoken = checked_language(lang) or self.lang
        return [replace(found, lang=spoken) for found in (*self.missing_codes, *own)]

    def concerns(self) -> dict[str, Message]:
        """The findings by kind, worst first."""
        if not self.tss:
            return {"constant_response": Message("remedies.constant", name=self.response)}
        if self.tuning is not None and self.tuning.r2 <= 0:
            return {"no_skill": Message("remedies.no_skill", r2=share(self.tuning.r2, 3))}
        test = self.test
        if test and test.r2 <= 0 and test.rmse > OVERFITTED * self.train.rmse:
            errors = {"test": number(test.rmse, 5), "train": number(self.train.rmse, 5)}
            return {"overfit": Message("remedies.fails_test", count=test.n, **errors)}
        return {}

    def to_dict(self) -> dict[str, Any]:
        tuning = self.tuning and self.tuning.to_dict()
        return super().to_dict() | dict(strict({"r2": self.r2, "tuning": tuning}))

    def to_record(self) -> dict[str, Any]:
        line, tuning = self.line, self.tuning and vars(self.tuning)
        # Only the slopes in use, so that a sparse model of very many columns makes a small file.
        at = np.flatnonzero(line.slopes)
        own = {"places": at, "centre": line.centre[at], "slopes": line.slopes[at]}
        sums = {"n": self.n, "rss": self.rss, "tss": self.tss}
        return dict(strict(own | sums | {"level": line.level, "tuning": tuning}))

    @staticmethod
    def members_of(design: Design, provenance: Provenance, record: Record) -> dict[str, Any]:
        """The arguments that `to_record` here stands for."""
        at = record["places"].places(design.width)

        def spread(name: str) -> Floats:
            values = np.zeros(design.width)
            values[at] = record[name].numbers(len(at))
            return values

        level, rss, tss = (float(record[name].numbers()) for name in ("level", "rss", "tss"))
        record.require(rss >= 0 and tss >= 0)
        return {
            "design": design,
            "provenance": provenance,
            "rows": None,
            "line": Line(spread("centre"), level, spread("slopes")),
            "n": record["n"].count(1),
            "rss": rss,
            "tss": tss,
            "tuning": Tuning.from_record(record["tuning"]) if record["tuning"] else None,
        }
