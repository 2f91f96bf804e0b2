"""The summaries of a comparison of models and of a learning curve."""

from fitline.kinds.compare.model import Ranking
from fitline.kinds.learning.model import LearningErrors
from fitline.messages import Message, say
from fitline.messages.numbers import number, share
from fitline.show import sections
from fitline.show.document import Document, Heading, Paragraph, Points, Table
from fitline.show.views.regularized import note_of


def model_title(name: str) -> Message:
    return Message(f"remedies.model_{name}")


def short_title(name: str) -> str:
    return say("remedies.short_pcr" if name == "pcr" else f"remedies.model_{name}")


def verdict(result: Ranking) -> str:
    best, own = result.entries[0].model, result.recommended
    key = "remedies.recommend_best" if own == best else "remedies.recommend_simpler"
    if result.steadied:
        key = "remedies.recommend_steadier"
    return say(key, model=model_title(own), best=model_title(best))


def comparison(result: Ranking) -> Document:
    held_out = bool(result.provenance.tally.held_out)
    rows = [
        [
            ("* " if row["recommended"] else "  ") + short_title(row["model"]),
            number(row["rmse"], 5),
            number(row["se"], 2),
            share(row["r2"], 3),
            f"{row['predictors']:,}",
            *([number(row["test_rmse"], 5)] if held_out else []),
        ]
        for row in result.rows()
    ]
    headers = [say("remedies.model"), "RMSE", say("columns.se"), say("columns.r2")]
    headers += [say("remedies.predictors"), *([say("remedies.test_rmse")] if held_out else [])]
    how = say(f"remedies.folds_{result.fold_kind}", count=result.folds), say("remedies.nested")
    found = [finding.message.text() for finding in result.findings()]
    findings: Document = [Heading(say("summary.findings")), Points(found, numbered=True)]
    return [
        _title("remedies.comparison", result.formula),
        Paragraph(verdict(result)),
        Paragraph(
            say("summary.equation", equation=sections.shortened(result.best.equation, 700)),
            "equation",
        ),
        Heading(say("remedies.validation")),
        Table(headers, rows),
        note_of(how),
        Heading(say("summary.data")),
        Points(sections.row_account(result.provenance, result.n)),
        *(findings if found else []),
    ]


def learning_verdict(curve: LearningErrors) -> str:
    errors = {"test": curve.test_rmse[-1], "train": curve.train_rmse[-1], "limit": curve.limit}
    key = "remedies.more_helps" if curve.more_data_helps else "remedies.more_does_not_help"
    if curve.more_data_helps and curve.train_rmse[-1] < 0.2 * curve.test_rmse[-1]:
        key = "remedies.more_is_needed"  # so wide a gap says nothing of where the two will meet
    return say(key, **{name: number(float(value), 3) for name, value in errors.items()})


def learning(curve: LearningErrors) -> Document:
    columns = zip(curve.sizes, curve.train_rmse, curve.test_rmse, curve.se, strict=True)
    rows = [[f"{n:,.0f}", number(a, 5), number(b, 5), number(se, 2)] for n, a, b, se in columns]
    headers = [say(f"remedies.{name}") for name in ("training_rows", "train_rmse", "test_rmse")]
    return [
        _title("remedies.learning_curve", curve.formula),
        Paragraph(learning_verdict(curve)),
        Heading(model_title(curve.model).text()),
        Table([*headers, say("columns.se")], rows, labels=0),
        Heading(say("summary.data")),
        Points(sections.row_account(curve.provenance, curve.n)),
    ]


def _title(key: str, formula: str) -> Heading:
    return Heading(
        say("summary.title", title=say(key), formula=sections.shortened(formula, 150)), 1
    )
