"""The commands that shrink, reduce, select and compare."""

from fitline.cli.app import flag, option
from fitline.cli.fitting import Run, fit_command
from fitline.cli.ols import BY
from fitline.errors import FitlineError
from fitline.messages import say

FOLDS = (
    option("folds", str, "Folds of cross-validation (10), or loo.", metavar="N"),
    option("groups", str, "Keep each group of this column within one fold.", metavar="NAME"),
    option("ordered", bool, "The rows are in time order: train only on earlier ones.", "--ordered"),
)
RULE = option("rule", str, "Take the least error, or the simplest within 1 SE.", metavar="min|1se")
STANDARDIZE = option(
    "standardize", bool, "Scale the predictors inside (yes).", "--standardize/--no-standardize"
)
ALPHA = option(
    "alpha",
    list[float],
    "The penalty; repeat to choose among several (cross-validated).",
    metavar="A",
)
PATH = flag("path", "Add the coefficients along the path of penalties.")
SHOWN_PENALTIES = 12
SHOWN_COLUMNS = 30


def _add_path(run: Run) -> None:
    if not run.given["path"]:
        return
    import numpy as np

    from fitline.kinds.penalized.model import PenalizedModel
    from fitline.show.document import Heading
    from fitline.show.sections import frame_table

    if not isinstance(run.result, PenalizedModel):
        raise FitlineError("cli.needs_one_fit", name="--path")
    path = run.result.path
    table = path.table()
    run.members["path"] = table.to_dict(as_series=False)
    rows = np.unique(np.linspace(0, len(table) - 1, SHOWN_PENALTIES).astype(int))
    # The columns that enter first.
    order = np.argsort(-np.count_nonzero(path.slopes, axis=0), kind="stable")[:SHOWN_COLUMNS]
    shown = table[rows, [0, 1, *(np.sort(order) + 2).tolist()]]
    run.document += [Heading(say("remedies.path")), *frame_table(shown)]


for name, text, own in (
    ("ridge", "Ridge regression: shrink all the coefficients.", ()),
    ("lasso", "The lasso: shrink the coefficients, some to exactly zero.", ()),
    (
        "elastic-net",
        "The elastic net: between the lasso and ridge.",
        (option("l1_ratio", float, "The lasso's share of the penalty (0.5).", metavar="SHARE"),),
    ),
):
    fit_command(
        name,
        text,
        f"""
        fitline {name} data.csv "y ~ ."
        fitline {name} data.csv "y ~ ." --alpha 0.5 --test 0.2 --save model.json
        fitline {name} visits.csv "y ~ ." --groups patient --rule 1se --path
        """,
        (ALPHA, *own, STANDARDIZE, RULE, *FOLDS, BY),
        (PATH,),
        _add_path,
    )

fit_command(
    "pcr",
    "Principal component regression.",
    """
    fitline pcr spectra.csv "octane ~ ."
    fitline pcr spectra.csv "octane ~ ." --components 4 --no-standardize
    """,
    (
        option("components", int, "How many to keep (cross-validated).", metavar="N"),
        STANDARDIZE,
        RULE,
        *FOLDS,
        BY,
    ),
)

fit_command(
    "select",
    "Choose terms by best subsets or stepwise search.",
    """
    fitline select data.csv "y ~ ."
    fitline select data.csv "y ~ (a + b + c)^2" --method backward --criterion aic
    """,
    (
        option("method", str, "best, forward, backward or stepwise.", metavar="METHOD"),
        option("criterion", str, "What to minimise.", metavar="aic|bic|cv"),
        option("size", int, "Take the best model of at most N slopes.", metavar="N"),
        option("start", str, "Where stepwise search begins (empty).", metavar="empty|full"),
        RULE,
        *FOLDS,
        BY,
    ),
)

fit_command(
    "compare",
    "Rank least squares and its remedies by cross-validation, and recommend one.",
    """
    fitline compare data.csv "y ~ ."
    fitline compare sales.csv "y ~ ." --ordered --models ols,ridge --save best.json
    """,
    (
        option("models", str, "Only these, such as ols,lasso.", metavar="NAMES"),
        STANDARDIZE,
        *FOLDS,
    ),
)

fit_command(
    "learning-curve",
    "Show whether more rows would help.",
    """
    fitline learning-curve data.csv "y ~ ."
    fitline learning-curve data.csv "y ~ ." --model lasso
    """,
    (option("model", str, "ols (the default), or one of the remedies.", metavar="NAME"), *FOLDS),
)
