"""`fitline plot`: the data alone, before any fit."""

from typing import Any

import fitline
from fitline.cli.app import READING, command, option, reading_options
from fitline.cli.fitting import MODEL, check_outputs, typed_formula
from fitline.cli.pictures import LABELS, label_options
from fitline.errors import FitlineError
from fitline.messages import say


@command(
    "plot",
    "Draw the data alone, before any fit.",
    """
    fitline plot people.xlsx "Weight ~ Height" -o people.png
    fitline plot houses.csv "price ~ ." -o houses.pdf
    """,
    *(own for own in MODEL if own.name in ("file", "formula", "y", "x", "head")),
    option("plot", str, "The .png, .svg or .pdf to write.", "-o", "--plot", metavar="FILE"),
    *LABELS,
    *READING,
)
def plot(given: dict[str, Any]) -> None:
    formula = typed_formula(given)
    if formula is None:
        from fitline.cli.columns import list_columns

        list_columns("plot", given | {"json": False})
        return
    if given["plot"] is None:
        raise FitlineError("plots.needs_output")
    check_outputs(given)
    options = label_options(given) | reading_options(given)
    fitline.plot(formula, given["file"], head=given["head"], path=given["plot"], **options)
    print(say("cli.wrote", path=given["plot"]))
