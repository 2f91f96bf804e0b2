"""`fitline predict`: a saved model applied to a file."""

import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import fitline
from fitline.atomic import check_output
from fitline.cli.app import JSON, LEVEL, READING, SCALE, argument, command, option, reading_options
from fitline.messages import Message, say


@command(
    "predict",
    "Add a saved model's predictions and intervals to the rows of a file.",
    """
    fitline ols people.xlsx "Weight ~ Height" --save model.json
    fitline predict model.json new.xlsx -o predicted.csv
    """,
    argument("model", "A model file written by --save."),
    argument("file", "The new rows: a file, a glob, or - for standard input."),
    option(
        "output",
        str,
        "A .csv, .tsv, .xlsx or .parquet file. The default prints CSV.",
        "-o",
        "--output",
        default="-",
        metavar="FILE",
    ),
    option(
        "weights",
        str,
        "For a weighted model's prediction intervals, the new rows' column of weights. "
        "The default is the column that the model was weighted by.",
        metavar="COLUMN",
    ),
    LEVEL,
    SCALE,
    JSON,
    *READING,
)
def predict(given: dict[str, Any]) -> None:
    from fitline.fitting.options import read_options
    from fitline.models.predictions import models_of, with_predictions
    from fitline.show.document import Paragraph, Points
    from fitline.show.text import render
    from fitline.sources.files import Files
    from fitline.sources.opening import expand
    from fitline.storage.record import strict
    from fitline.tables.copied import as_frame
    from fitline.tables.writer import write_table

    output, paths = given["output"], expand(given["file"])
    inputs = [Path(os.path.expanduser(path)) for path in (given["model"], *paths)]
    if output != "-":
        check_output(output, inputs)
    model = fitline.load(given["model"])
    wanted = [
        name
        for own in models_of(model).values()
        for name in (*own.design.predictors, *getattr(own, "by", ()))
    ]
    data = Files(paths, read_options(reading_options(given)), wanted)
    flagged = Counter[str]()
    pieces = with_predictions(
        model, data, given["level"], given["scale"], given["weights"], flagged
    )
    if given["json"] and output == "-":
        rows = [row for columns in pieces for row in as_frame(columns).to_dicts()]
        notes = [note.text() for note in (*_weight_note(flagged), *data.notes())]
        print(json.dumps({"predictions": strict(rows), "notes": notes}))
        return
    write_table(pieces, output, inputs)
    flagged["empty"] -= flagged["inestimable"]
    counts = {name: flagged[name] for name in ("rows", "outside", "inestimable", "empty")}
    if given["json"]:
        notes = [note.text() for note in (*_weight_note(flagged), *data.notes())]
        counts["no_weight"] = flagged["no_weight"]
        print(json.dumps({"output": output, **counts, "notes": notes}))
        return
    points = [
        say(f"cli.{name}", count=count)
        for name, count in counts.items()
        if count and name != "rows"
    ]
    points += [note.text() for note in _weight_note(flagged)]
    done = (
        []
        if output == "-"
        else [Paragraph(say("cli.predicted", count=counts["rows"], path=output))]
    )
    # In a pipe, say only what would otherwise be lost in silence.
    notes = [note.text() for note in data.notes() if done or _is_about_rows(note)]
    if done or points or notes:
        print(render([*done, Points([*points, *notes])]), file=sys.stdout if done else sys.stderr)


def _weight_note(flagged: Counter[str]) -> list[Message]:
    return [Message("cli.no_weight", count=flagged["no_weight"])] if flagged["no_weight"] else []


def _is_about_rows(note: Message) -> bool:
    inner = note.values.get("what", note)
    return isinstance(inner, Message) and inner.key.startswith("tables.left_")
