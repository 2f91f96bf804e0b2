"""What a result knows from its design and its account of the rows."""

from pathlib import Path
from typing import Any

from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.frozen import freeze_fields
from fitline.results.result import Result


class Analysis(Result):
    """A result about one formula on one set of rows."""

    design: Design
    provenance: Provenance

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def lang(self) -> str | None:
        return self.provenance.call.lang

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.provenance.paths

    @property
    def formula(self) -> str:
        return str(self.design.formula)

    @property
    def response(self) -> str:
        return self.design.response

    def described(self) -> dict[str, Any]:
        """The part of `to_dict` that says what was fitted, and on which rows."""
        tally = self.provenance.tally
        left_out = {
            "missing": tally.incomplete,
            "zero_weight": tally.zero_weight,
            "held_out": tally.held_out,
        }
        return {
            "kind": self.provenance.call.function,
            "formula": self.formula,
            "response": self.response,
            "left_out": left_out,
            "notes": [note.text(self.lang) for note in self.provenance.notes],
        }
