"""`fitline plot`: the data alone, before any fit."""

from typing import Any

import click

import fitline
from fitline.calls.options import DataOptions, definition
from fitline.cli.fitting import ARGUMENTS, NAMES, check_outputs, formula_given
from fitline.cli.flags import READING_FLAGS, make_command, reading_options
from fitline.cli.pictures import LABELS, PICTURES, label_options
from fitline.errors import FitlineError
from fitline.messages import say


def command() -> click.Command:
    flags = {**NAMES, "head": definition(DataOptions)["head"], "plot": PICTURES["plot"]}
    flags |= {**LABELS, **READING_FLAGS}
    return make_command("plot", "help", ARGUMENTS, flags, _plot, {"plot": ["-o", "--plot"]})


def _plot(given: dict[str, Any]) -> None:
    formula = formula_given(given)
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
