"""The Typer application, and options that several commands share."""

import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

import fitline
from fitline.cli import refusal

EXAMPLES = """\b
Examples:
  fitline demo
  fitline ols people.xlsx                   list the columns
  fitline ols people.xlsx "Weight ~ Height" --predict Height=70
  fitline ols people.xlsx "Weight ~ ." --report out.html --save model.json
  fitline compare people.xlsx "Weight ~ ."
  fitline predict model.json new.xlsx -o predicted.csv
"""

# Options are put together at run time, from types that are values.
_ANNOTATED: Any = Annotated

app = typer.Typer(
    help="Linear regression that is right on any data, fast, and explains itself.",
    epilog=EXAMPLES,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fitline {fitline.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def option(
    name: str, kind: Any, text: str, *flags: str, default: Any = None, metavar: str | None = None
) -> inspect.Parameter:
    """A command's option. Its flag is the library's keyword, with hyphens."""
    described = typer.Option(
        *(flags or ["--" + name.replace("_", "-")]), help=text, metavar=metavar, show_default=False
    )
    annotation = _ANNOTATED[kind if default is not None else kind | None, described]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def flag(name: str, text: str, *flags: str) -> inspect.Parameter:
    return option(name, bool, text, *flags, default=False)


def argument(name: str, text: str, required: bool = True) -> inspect.Parameter:
    annotation = _ANNOTATED[
        str if required else str | None,
        typer.Argument(help=text, metavar=name.upper(), show_default=False),
    ]
    default = inspect.Parameter.empty if required else None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def command(
    name: str, text: str, examples: str, *parameters: inspect.Parameter
) -> Callable[[Callable[[dict[str, Any]], None]], None]:
    """Add a command. It gets its arguments as one dict, and runs in the language of --lang."""

    def add(run: Callable[[dict[str, Any]], None]) -> None:
        def call(**given: Any) -> None:
            from fitline.fitting.options import checked_language
            from fitline.messages import speaking

            with speaking(checked_language(given["lang"])):
                try:
                    run(given)
                    sys.stdout.flush()
                except BrokenPipeError:
                    raise
                except OSError as error:
                    raise refusal(error) from error

        listed = [*parameters, LANG]
        call.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in listed}
        lines = "\n".join(f"  {line.strip()}" for line in examples.strip().splitlines())
        app.command(name, help=text, epilog=f"\b\nExamples:\n{lines}")(call)

    return add


LANG = option("lang", str, "The output's language. The default is the locale's.", metavar="en|zh")
JSON = flag("json", "Print one JSON object instead of text.")
LEVEL = option("level", float, "The level of intervals (0.95).", default=0.95, metavar="SHARE")
SCALE = option(
    "scale",
    str,
    "For log(y) ~ ...: 'original' predicts y itself.",
    default="model",
    metavar="model|original",
)
READING = (
    option("sheet", str, "The workbook's sheet, by name or by number from 1.", metavar="SHEET"),
    option("header", int, "The row that holds the column names; 0 for none.", metavar="ROW"),
    option("encoding", str, "The text file's encoding, such as gbk.", metavar="NAME"),
    option("separator", str, "One character, or tab or space.", metavar="CHAR"),
    option("decimal", str, "The decimal mark.", metavar=".|,"),
    option("dates", str, "How to read 01/02/2024: day-first or month-first.", metavar="ORDER"),
    option("missing", list[str], "A spelling of a missing value; repeat for each.", metavar="TEXT"),
    flag("keep_totals", "Treat a row labelled Total as data."),
)


def reading_options(given: dict[str, Any]) -> Any:
    return {
        p.name: given[p.name]
        for p in READING
        if given[p.name] not in (None, []) and given[p.name] is not False
    }
