"""What all fitting commands do: read the arguments, call the library, and print or write."""

import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fitline
from fitline.atomic import check_output
from fitline.cli.app import (
    JSON,
    LEVEL,
    READING,
    SCALE,
    argument,
    command,
    flag,
    option,
    reading_options,
)
from fitline.cli.pictures import PICTURES, check_pictures, write_pictures
from fitline.errors import FitlineError
from fitline.messages import say

if TYPE_CHECKING:
    from fitline.show.document import Document

MODEL = (
    argument("file", "A CSV, workbook, Parquet, Stata, SPSS or SAS file, a glob, or - for stdin."),
    argument("formula", 'Such as "y ~ a + b". Leave it out to list the columns.', required=False),
    option("y", str, "The response, in place of a formula.", "-y", metavar="NAME"),
    option("x", list[str], "A predictor, with -y; repeat for each.", "-x", metavar="NAME"),
    option("head", int, "Use only the first N rows.", metavar="N"),
    option("weights", str, "The column of weights.", metavar="NAME"),
    option("test", float, "Hold out a share (0.2) or a count (3) of the rows.", metavar="SIZE"),
    flag("no_shuffle", "Hold out the last rows, not random ones."),
    option("seed", int, "The seed of everything random (0).", metavar="N"),
)
OUTPUT = (
    option(
        "predict",
        list[str],
        "Predict at these values; repeat for more rows.",
        metavar="NAME=VALUE,...",
    ),
    LEVEL,
    SCALE,
    option("save", str, "Write a model file for `fitline predict`.", metavar="FILE"),
    *PICTURES,
    JSON,
)
SCHEDULER = option(
    "scheduler", str, "Run on the Dask cluster at this address (Parquet).", metavar="ADDRESS"
)
# The options that name a file to write.
WRITTEN = ("save", "table", "plot", "report")


@dataclass
class Run:
    """One fitting command: its arguments, and what it has to print so far."""

    given: dict[str, Any]
    fit: Callable[[str], Any]  # the same call with another formula
    result: Any
    document: "Document" = field(default_factory=list)
    members: dict[str, Any] = field(default_factory=dict)
    summary: str | None = None  # to print in place of the result's own


def fit_command(
    name: str,
    text: str,
    examples: str,
    own: Sequence[inspect.Parameter] = (),
    extras: Sequence[inspect.Parameter] = (),
    add_extras: Callable[[Run], None] | None = None,
    function: Callable[[dict[str, Any]], str] | None = None,
) -> None:
    """A command for the library's call of the same name.

    `own` options go to the call as keywords, if given. `extras` are for `add_extras`, which may add
    to what is printed. `function` names another call, given the arguments.
    """

    @command(name, text, examples, *MODEL, *own, *OUTPUT, *extras, *READING, SCHEDULER)
    def run(given: dict[str, Any]) -> None:
        formula = typed_formula(given)
        if formula is None:
            from fitline.cli.columns import list_columns

            list_columns(name, given)
            return
        check_pictures(given)
        check_outputs(given)
        call = getattr(fitline, function(given) if function else name.replace("-", "_"))
        keywords = _keywords(given, own)
        with _data(given) as data:
            run = Run(
                given, lambda other: call(other, data, **keywords), call(formula, data, **keywords)
            )
            finish(run, add_extras)


def finish(run: Run, add_extras: Callable[[Run], None] | None = None) -> None:
    """Write the files asked for, and print the result."""
    from fitline.cli.new_values import add_predictions
    from fitline.show.document import Paragraph
    from fitline.show.text import render
    from fitline.storage.record import strict

    given = run.given
    if add_extras is not None:
        add_extras(run)
    extras, new = list(run.document), None
    if given["predict"]:
        new = add_predictions(run.result, given, run.document, run.members)
    write_pictures(run.result, given, new, extras)
    if given["save"]:
        run.result.save(given["save"])
    written = [Paragraph(say("cli.wrote", path=given[name])) for name in WRITTEN if given.get(name)]
    if given["json"]:
        print(json.dumps(run.result.to_dict() | strict(run.members), allow_nan=False))
    elif run.summary is not None:
        print(run.summary, *filter(None, [render([*run.document, *written])]), sep="\n\n")
    else:
        print(render([*run.result.document(), *run.document, *written]))


def typed_formula(given: dict[str, Any]) -> str | None:
    from fitline.formula.syntax import quoted

    if "~" in given["file"][1:] and given["formula"] and "~" not in given["formula"]:
        raise FitlineError("cli.file_first")
    if given["formula"] is not None and (given["y"] or given["x"]):
        raise FitlineError("options.conflict", first="-y / -x", second="FORMULA")
    if given["x"] and not given["y"]:
        raise FitlineError("options.needs_other", name="-x", other="-y")
    if given["y"]:
        return f"{quoted(given['y'])} ~ {' + '.join(map(quoted, given['x'] or ())) or '.'}"
    asked = [name for name in (*WRITTEN, "predict") if given.get(name)]
    if given["formula"] is None and asked:
        raise FitlineError("options.needs_other", name=f"--{asked[0]}", other="FORMULA")
    return given["formula"]  # type: ignore[no-any-return]


def _keywords(given: dict[str, Any], own: Sequence[inspect.Parameter]) -> dict[str, Any]:
    names = ("head", "weights", "test", "seed", "lang", *(parameter.name for parameter in own))
    keywords = {
        name: given[name] for name in names if given[name] is not None and given[name] != []
    }
    keywords = {
        name: v[0] if isinstance(v, list) and len(v) == 1 else v for name, v in keywords.items()
    }
    if given["test"] is not None and given["test"].is_integer():
        keywords["test"] = int(given["test"])
    return keywords | ({"shuffle": False} if given["no_shuffle"] else {}) | reading_options(given)  # type: ignore[no-any-return]


def check_outputs(given: dict[str, Any]) -> None:
    """Before any work, so that a slip costs no time and no file."""
    from fitline.sources.opening import expand

    paths = [given[name] for name in WRITTEN if given.get(name)]
    is_local = paths and not given.get("scheduler")
    inputs = [Path(path) for path in expand(given["file"])] if is_local else []
    if len({check_output(path, inputs) for path in paths}) < len(paths):
        raise FitlineError("cli.same_output")


@contextmanager
def _data(given: dict[str, Any]) -> Iterator[Any]:
    if given["scheduler"] is None:
        yield given["file"]
        return
    from fitline.cli.cluster import on_cluster

    with on_cluster(given["scheduler"], given["file"]) as frame:
        yield frame
