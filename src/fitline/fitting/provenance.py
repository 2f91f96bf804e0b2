"""Where a fit came from: how it was asked for, and what became of the data."""

from dataclasses import field, replace
from pathlib import Path

from fitline.calls.call import Call
from fitline.formula.design import Design
from fitline.formula.syntax import written
from fitline.frozen import inner_record
from fitline.messages import Message
from fitline.sources.selection import Tally
from fitline.tables.cells.style import CellReading


@inner_record
class Provenance:
    call: Call
    tally: Tally
    weights: str | None  # the name of their column
    notes: tuple[Message, ...]  # how the data were read, and what `.` passed over
    inputs: tuple[str, ...] = ()  # X's columns, in order, for new rows that have no names
    # Where X had its own column of ones and no other intercept: its name and place.
    ones: tuple[str, int] | None = None
    paths: tuple[Path, ...] = ()  # never written over, and never saved
    reading: CellReading = field(default_factory=CellReading)

    @property
    def weights_column(self) -> str | None:
        """The column that new rows may carry their weights in. An array has only a made-up name."""
        return None if "weights" in self.call.untyped else self.weights

    def of_response(self, design: Design, number: int) -> "Provenance":
        """That of one of the responses that were fitted together."""
        response = written(design.formula.responses[number], quote=False)
        return replace(self, call=self.call.member(response))
