"""`fitline ols`, with its tests and diagnostics."""

from dataclasses import asdict
from typing import Any

import fitline
from fitline.cli.app import flag, option
from fitline.cli.fitting import Run, fit_command
from fitline.errors import FitlineError
from fitline.messages import say
from fitline.messages.numbers import number

MOST_INFLUENTIAL = 10

BY = option(
    "by", list[str], "Fit one model for each group of this column; may repeat.", metavar="NAME"
)
ERRORS = (
    option("se", str, "Standard errors: classical, hc0, hc1, hc2, hc3 or hac.", metavar="KIND"),
    option("lags", int, "The lags of --se hac. The default is Newey and West's rule.", metavar="N"),
    option(
        "cluster",
        list[str],
        "Cluster the errors by this column; twice for two ways.",
        metavar="NAME",
    ),
    option(
        "correct", bool, "The small-sample factor of clusters or hac.", "--correct/--no-correct"
    ),
)
EXTRAS = (
    flag("anova", "Add the ANOVA table."),
    option("anova_type", int, "1 (terms in order, the default) or 2.", metavar="1|2"),
    option(
        "hypothesis",
        list[str],
        'Test "a = b", or jointly "a = 0, b = 1"; may repeat.',
        metavar="TEXT",
    ),
    option(
        "against",
        list[str],
        "Set another formula beside this one, and test if nested.",
        metavar="FORMULA",
    ),
    option("table", str, "Write the coefficient table as .md or .tex.", metavar="FILE"),
    flag("vif", "Add variance inflation factors."),
    flag("influence", "Add the most influential rows; with --json, all rows."),
    flag("squares", "Add the test of each numeric predictor's square."),
    flag("box_cox", "Add the Box-Cox power of the response."),
)


def _add_extras(run: Run) -> None:
    from fitline.kinds.ols.model import OlsModel
    from fitline.show.document import Heading
    from fitline.show.sections import frame_table

    asked = [
        f"--{p.name.replace('_', '-')}"
        for p in EXTRAS
        if run.given[p.name] not in (None, False, [])
    ]
    if (level := run.given["level"]) != 0.95:
        table = run.result.table(level).drop("se", "t", "p", "status", strict=False)
        heading = Heading(say("cli.intervals", level=f"{100 * level:.12g}%"))
        run.document += [heading, *frame_table(table, len(table.columns) - 3)]
        run.members |= {"level": level, "table": run.result.table(level).to_dicts()}
        if isinstance(run.result, OlsModel):
            run.members["low"], run.members["high"] = run.result.bounds(level)
    if not asked:
        return
    if isinstance(run.result, OlsModel):
        run.members |= _tests(run, run.result)
    elif run.given["against"]:
        raise FitlineError("cli.needs_one_fit", name="--against")
    else:
        run.members["tests"] = {}
        for name, fit in run.result.items() if asked != ["--table"] else ():
            if not isinstance(fit, OlsModel):
                raise FitlineError("cli.needs_one_fit", name=asked[0])
            run.document.append(Heading(str(name), 1))
            run.members["tests"][name] = _tests(run, fit)
    _compare(run)


def _tests(run: Run, fit: Any) -> dict[str, Any]:
    import polars as pl

    from fitline.show.document import Heading, Paragraph
    from fitline.show.sections import frame_table

    given, members = run.given, dict[str, Any]()

    def add(
        name: str, heading: str, table: pl.DataFrame, shown: pl.DataFrame | None = None
    ) -> None:
        members[name] = table.to_dicts()
        run.document += [Heading(heading), *frame_table(table if shown is None else shown)]

    if given["anova"] or given["anova_type"] is not None:
        kind = 1 if given["anova_type"] is None else given["anova_type"]
        add(
            "anova",
            say("cli.anova", type="I" * kind if kind in (1, 2) else ""),
            fit.anova(type=kind),
        )
    if given["hypothesis"]:
        add(
            "hypothesis", say("cli.hypotheses"), pl.concat(map(fit.hypothesis, given["hypothesis"]))
        )
    if given["vif"]:
        add("vif", say("cli.vif"), fit.vif())
    if given["squares"]:
        rows = [(term, *test) for term, test in fit.diagnostics.squares.items()]
        add("squares", say("cli.squares"), pl.DataFrame(rows, ["term", "f", "p"], orient="row"))
    if given["influence"]:
        table = fit.influence()
        top = (
            table.drop("standardized")
            .sort(pl.col("cooks_d").fill_nan(None), descending=True)
            .head(MOST_INFLUENTIAL)
        )
        add("influence", say("cli.influence"), table if given["json"] else top, top)
    if given["box_cox"]:
        members["box_cox"] = found = asdict(fit.box_cox())
        numbers = {name: number(found[name], 3) for name in ("power", "low", "high")}
        advice = (
            say("cli.keep_response")
            if found["suggested"] == 1
            else say("findings.try_formula", formula=found["formula"])
        )
        run.document += [
            Heading("Box-Cox"),
            Paragraph(say("cli.box_cox", **numbers, advice=advice)),
        ]
    return members


def _compare(run: Run) -> None:
    from fitline.show.document import Heading, Paragraph
    from fitline.show.sections import frame_table

    others = [run.fit(formula) for formula in run.given["against"] or ()]
    if run.given["table"]:
        fitline.side_by_side(run.result, *others).save(run.given["table"])
    if not others:
        return
    run.document += [
        Heading(say("cli.against")),
        *fitline.side_by_side(run.result, *others).document(),
    ]
    run.members["against"] = [fit.to_dict() for fit in others]
    try:
        table = fitline.anova(run.result, *others)
    except FitlineError as error:
        run.document.append(Paragraph(say("cli.no_f_test", why=error.message)))
        run.members["nested"] = None
    else:
        run.document += frame_table(table)
        run.members["nested"] = table.to_dicts()


fit_command(
    "ols",
    "Least squares, with inference and findings.",
    """
    fitline ols people.xlsx
    fitline ols people.xlsx "Weight ~ Height" --head 20 --predict Height=70
    fitline ols houses.csv "log(price) ~ 'floor area' + district" --se hc3
    fitline ols houses.csv -y price -x "floor area" --save model.json
    fitline ols "sales-*.parquet" "units ~ price" --by store
    """,
    (*ERRORS, BY),
    EXTRAS,
    _add_extras,
)
