"""`fitline.ols`: least squares with inference."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from fitline.errors import FitlineError
from fitline.fitting.options import Options, bad_option, in_its_language, one_of, whole_number
from fitline.fitting.problem import Problem, prepared
from fitline.fitting.solving import solve
from fitline.inference.covariance import KINDS, CovarianceSpec, covariance
from fitline.inference.residuals import fitted_values
from fitline.kinds.ols.model import OlsModel
from fitline.messages import Message
from fitline.models.responses import fit_each
from fitline.moments.rows import Rows
from fitline.moments.seal import Seal
from fitline.solvers.exact.solution import Solution


@in_its_language
def ols(
    formula: Any,
    data: Any = None,
    *,
    se: str | None = None,
    lags: int | None = None,
    cluster: Any = None,
    correct: bool | None = None,
    by: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Fit `(formula, data)` or `(X, y)` by least squares.

        fit = fitline.ols("weight ~ height", "students.xlsx")
        fit = fitline.ols(X, y)

    data: a path or glob, a dict of columns, a pandas, polars or Arrow table, a polars lazy frame,
        an iterable of tables, or a Dask frame.
    se: "classical" (the default), "hc0" to "hc3", or "hac" for Newey-West with `lags`.
    cluster: one or two columns, by name or as arrays, for clustered standard errors.
    correct: whether to apply the small-sample factor; by default to clusters and not to "hac".
    by: one model for each group of these columns.
    weights: a column name or an array of precision weights.
    head: use only the first rows.
    test: hold out a share (0.2) or a count (3) of the rows: at random by `seed`, or the last ones
        if `shuffle=False`.
    intercept: for `(X, y)`; True by default.
    lang: "en" or "zh"; the locale's by default.
    sheet, encoding, separator, decimal, dates, missing, header, keep_totals: how to read a file.

    Returns a `LeastSquares`. With `by` or several responses, it returns a mapping from each group
    or response to its own.
    """
    choice = _choice(se, lags, cluster is not None, correct)
    own = {"se": se, "lags": lags, "correct": correct}
    with prepared("ols", formula, data, options, own, {"cluster": cluster, "by": by}) as problem:
        if cluster is not None:
            if len(problem.labels["cluster"]) > 2:
                raise FitlineError("inference.too_many_ways")
            choice = replace(choice, cluster=problem.labels["cluster"])
        return fit_each(
            problem, lambda part: fit_all(part, choice), plain=choice.kind == "classical"
        )


def fit_all(problem: Problem, choice: CovarianceSpec) -> list[OlsModel]:
    """One fit for each response, from the same passes."""
    rows, solutions = solve(problem.rows)
    provenance, fits = problem.provenance(rows), []
    for number, solution in enumerate(solutions):
        own = rows if len(solutions) == 1 else Rows(rows.selected, rows.design.of_response(number))
        about = own.design, provenance.of_response(rows.design, number)
        errors = covariance(
            solution, own if own.source.is_at_hand else _sealed(own, solution), choice
        )
        fits.append(OlsModel(*about, solution, errors, rows=own))
    return fits


def _sealed(rows: Rows, solution: Solution) -> Rows:
    """An input that is read anew for each pass may change even while it is being fitted."""
    rss = solution.rss * solution.y_unit * solution.y_unit
    return replace(rows, seal=Seal(partial(fitted_values, solution), solution.moments.n, rss))


_CLASSICAL = CovarianceSpec()


def _choice(
    se: str | None, lags: int | None, clustered: bool, correct: bool | None
) -> CovarianceSpec:
    if se is None and lags is None and correct is None and not clustered:
        return _CLASSICAL
    kind = (
        "classical" if se is None else one_of("se", se, (*KINDS, "cluster") if clustered else KINDS)
    )
    if clustered and kind not in ("classical", "cluster"):
        raise FitlineError("options.conflict", first="cluster", second=f"se={kind!r}")
    if lags is not None and (kind != "hac" or clustered):
        raise FitlineError("options.needs_other", name="lags", other="se='hac'")
    if correct not in (None, True, False):
        raise bad_option("correct", correct, Message("options.needs_truth"))
    if correct is not None and kind != "hac" and not clustered:
        raise FitlineError("options.needs_other", name="correct", other="cluster / se='hac'")
    lags = None if lags is None else whole_number("lags", lags, 0)
    return CovarianceSpec(
        "cluster" if clustered else kind, lags, (), clustered if correct is None else correct
    )
