"""Reading a file's content in one call."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from fitline.messages import speaking
from fitline.tables.options import ReadOptions
from fitline.tables.reader import open_table
from fitline.tables.text import delimited


class Read(NamedTuple):
    cells: dict
    rows: list
    notes: str
    frame: pl.DataFrame


@pytest.fixture(autouse=True)
def english():
    with speaking("en"):
        yield


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads a path, or text or bytes saved as a file. `columns` also stand for a formula's."""
    scratch = tmp_path_factory.mktemp("tables") / "table.csv"

    def run(content, columns=None, *, head=None, text=(), lenient=False, **options):
        if isinstance(content, str | bytes):
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)
            content = scratch
        table = open_table(content, ReadOptions(**options), columns or ())
        batches = list(table.batches(columns or table.names, head=head, text=text, lenient=lenient))
        frame = pl.concat(batch.frame for batch in batches)
        rows = np.concatenate([batch.rows for batch in batches]).tolist()
        assert all(note.text("zh") for note in table.notes())
        notes = " ".join(note.text("en") for note in table.notes())
        return Read(frame.to_dict(as_series=False), rows, notes, frame)

    return run


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes a file of some thousand rows behave like a large one."""
    monkeypatch.setattr(delimited, "PIECE", 4096)
    monkeypatch.setattr(delimited, "SMALL_PIECE", 4096)
