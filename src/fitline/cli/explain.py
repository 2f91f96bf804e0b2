"""`fitline explain`: the working of a fit, in place of its summary."""

from typing import Any

from fitline.cli.app import option
from fitline.cli.fitting import Run, fit_command
from fitline.cli.ols import BY
from fitline.cli.remedies import ALPHA, STANDARDIZE
from fitline.errors import FitlineError

# The options that each method takes, besides those of every fit.
METHODS = {
    "ols": (),
    "ridge": ("alpha", "standardize"),
    "lasso": ("alpha", "standardize"),
    "elastic_net": ("alpha", "standardize", "l1_ratio"),
    "pcr": ("components", "standardize"),
    "select": (),
}
SETTINGS = (
    ALPHA,
    option("l1_ratio", float, "The elastic net's share of lasso (0.5).", metavar="SHARE"),
    option("components", int, "How many components pcr keeps (cross-validated).", metavar="N"),
    STANDARDIZE,
)


def _method(given: dict[str, Any]) -> str:
    from fitline.fitting.options import one_of

    method = one_of("--method", (given["method"] or "ols").replace("-", "_"), METHODS)
    for name in (setting.name for setting in SETTINGS):
        if given[name] not in (None, []) and name not in METHODS[method]:
            flag = "--" + name.replace("_", "-")
            raise FitlineError("explain.method_option", name=flag, method=method.replace("_", "-"))
    return method


def _add_working(run: Run) -> None:
    working = run.result.explain()
    run.summary, run.members["routes"], run.members["working"] = working, working.routes, working


fit_command(
    "explain",
    "Show the working of a fit, in the data's own numbers.",
    """
    fitline explain people.xlsx "Weight ~ Height" --head 20
    fitline explain data.csv "y ~ ." --report working.html
    fitline explain data.csv "y ~ 0 + ." --method ridge --alpha 10 --no-standardize
    """,
    (*SETTINGS, BY),
    (
        option(
            "method",
            str,
            "ols (default), ridge, lasso, elastic-net, pcr or select.",
            metavar="NAME",
        ),
    ),
    _add_working,
    _method,
)
