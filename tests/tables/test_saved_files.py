"""Small files in the forms that people save, each with the right fit or the right refusal."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fitline.errors import FitlineError
from fitline.tables.options import ReadOptions
from fitline.tables.reader import open_table

INPUTS = Path(__file__).parent / "inputs"
CASES = json.loads((INPUTS / "expected.json").read_text("utf-8"))


def columns_of(case, knows_formula):
    names = [name.strip(" `") for name in case["formula"].split("~")]
    table = open_table(INPUTS / case["file"], ReadOptions(), names if knows_formula else ())
    frame = pl.concat(batch.frame for batch in table.batches(names))
    assert all(note.text("en") != note.text("zh") for note in table.notes())
    return frame.drop_nulls().select(pl.all().to_physical().cast(pl.Float64))


@pytest.mark.parametrize("knows_formula", [True, False])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_saved_file(case, knows_formula):
    if "error_mentions" in case:
        with pytest.raises(FitlineError) as caught:
            columns_of(case, knows_formula)
        said = caught.value.message.text("en").replace(str(INPUTS / case["file"]), "").lower()
        assert all(word.lower() in said for word in case["error_mentions"])
        return
    y, x = (column.to_numpy() for column in columns_of(case, knows_formula))
    assert len(y) == case["n"]
    np.testing.assert_allclose(np.polyfit(x, y, 1), [case["slope"], case["intercept"]], rtol=1e-9)
