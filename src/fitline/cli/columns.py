"""A fitting command with no formula: the file's columns, and a command to try."""

import json
from typing import Any

import polars as pl

from fitline.calls.options import DataOptions, checked_options, read_options
from fitline.cli.flags import reading_options
from fitline.errors import FitlineError
from fitline.fitting.identifiers import identifiers
from fitline.formula.syntax import quoted
from fitline.messages import plain, say
from fitline.quoting import command_line
from fitline.show.document import Heading, Paragraph, Points, Table
from fitline.show.sections import shortened
from fitline.show.text import render
from fitline.sources.files import Files
from fitline.sources.opening import expand

MOST_SUGGESTED = 5


def list_columns(name: str, given: dict[str, Any]) -> None:
    checked_options(name, DataOptions, {"head": given["head"]})
    data = Files(expand(given["file"]), read_options(reading_options(given)), ())
    naming = identifiers(data, data.names, given["head"])
    columns: dict[str, dict[str, Any]] = {}
    count = 0
    for frame in data.as_written(given["head"]):
        count += len(frame)
        for column in frame:
            kind = "id" if column.name in naming else _kind(column.dtype)
            first = list(map(str, column.drop_nulls().head(50).unique(maintain_order=True).head(3)))
            found = columns.setdefault(
                column.name, {"name": column.name, "type": kind, "missing": 0, "examples": first}
            )
            found["missing"] += column.null_count()
    notes = [note.text() for note in data.notes()]
    # A column that is text only because of a typo is better named now than found out later.
    for column_name in [n for n, c in columns.items() if c["type"] in ("text", "id")][:50]:
        try:
            for _ in data.again().read([column_name], (), given["head"] or 1_000_000):
                pass
        except FitlineError as error:
            columns[column_name]["type"] = "mixed"
            notes.append(str(error))
    suggestion = _suggestion(name, given, list(columns.values()))
    if given["json"]:
        print(
            json.dumps(
                {
                    "rows": count,
                    "columns": list(columns.values()),
                    "notes": notes,
                    "suggestion": suggestion,
                }
            )
        )
        return
    rows = [
        [
            c["name"],
            say(f"cli.type_{c['type']}"),
            shortened(", ".join(c["examples"]), 34),
            f"{c['missing']:,}",
        ]
        for c in columns.values()
    ]
    table = Table([say(f"cli.{key}") for key in ("column", "type", "examples", "missing")], rows, 3)
    advice = Paragraph(say("cli.try" if suggestion else "cli.nothing_to_fit"))
    print(
        render(
            [
                Heading(say("cli.columns", path=given["file"], count=count), 1),
                table,
                Points(notes),
                advice,
            ]
        )
    )
    if suggestion:
        print(f"  {plain(suggestion)}")


def _kind(dtype: pl.DataType) -> str:
    return (
        "number"
        if dtype.is_numeric() or dtype == pl.Boolean
        else "date"
        if dtype.is_temporal()
        else "text"
    )


def _suggestion(name: str, given: dict[str, Any], columns: list[dict[str, Any]]) -> str | None:
    usable = [
        c for c in columns if c["type"] in ("number", "date", "text") and len(c["examples"]) > 1
    ]
    numbers = [c["name"] for c in usable if c["type"] == "number"]
    if not numbers or len(usable) < 2:
        return None
    varied = [c["name"] for c in usable if c["type"] == "number" and len(c["examples"]) > 2]
    response = (varied or numbers)[-1]
    others = [
        c["name"]
        for c in sorted(usable, key=lambda c: c["type"] == "text")
        if c["name"] != response
    ]
    names = [response, *others[:MOST_SUGGESTED]]
    flags = [
        word
        for key, value in reading_options(given).items()
        for each in (value if isinstance(value, list) else [value])
        for word in (f"--{key.replace('_', '-')}", *([] if each is True else [str(each)]))
    ]
    if all(quoted(n) == n and "\\" not in n for n in names):
        model = [f"{response} ~ {' + '.join(names[1:])}"]
    else:
        model = [word for n in names for word in ("-y" if n is response else "-x", n)]
    return command_line(["fitline", name, given["file"], *model, *flags])
