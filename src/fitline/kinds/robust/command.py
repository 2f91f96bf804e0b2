"""`--outliers`, which `fitline robust` can add."""

from fitline.calls.options import Option
from fitline.kinds.command import Run
from fitline.messages import say

EXTRAS = {"outliers": Option(flag=bool)}


def add_extras(run: Run) -> None:
    if run.given["outliers"]:
        heading = say("robust.outliers")
        run.add_for_each(
            "--outliers", lambda fit: {"outliers": run.add_table(heading, fit.outliers())}
        )
