"""The summary of one model for each group."""

import numpy as np
import polars as pl

from fitline.kinds.ols.model import OlsModel
from fitline.messages import Message, say
from fitline.models.groups import GroupSet
from fitline.show import sections
from fitline.show.document import Document, Heading, Points


def summary(groups: GroupSet) -> Document:
    count, statistics = len(groups.by), groups.statistics()
    title = say(
        "groups.title", kind=groups.provenance.call.function, count=len(groups), by=groups.by
    )
    marks = {mark: say(f"groups.{mark}_mark") for mark in statistics["status"].unique()}
    points = sections.row_account(groups.provenance, int(groups.sizes.sum()))
    options = groups.provenance.call.options
    if "test" in options:
        points.append(say("groups.held_out", size=options["test"]))
    own = groups.outcomes(np.flatnonzero(~groups.is_quick).tolist())
    choice = next((fit.covariance.spec for fit in own if isinstance(fit, OlsModel)), None)
    if choice is not None and choice.kind != "classical":
        clustered = say("nested.clustered", names=choice.cluster)
        points.append(
            say("groups.errors", kind=clustered if choice.cluster else choice.kind.upper())
        )
    for mark in sorted(set(marks) - {"ok"}):
        places = (statistics["status"] == mark).arg_true()
        names = ["/".join(groups.labels[place]) for place in places[:5]] + ["..."] * (
            len(places) > 5
        )
        [first] = groups.outcomes([places[0]])
        points.append(
            say(
                f"groups.{mark}_note",
                count=len(places),
                names=names,
                why=first if isinstance(first, Message) else "",
            )
        )
    points.append(say("groups.own_fit", example=repr(next(iter(groups)))))
    coefficients = groups.table().drop("t", "low", "high", "status")
    return [
        *sections.titled(title, str(groups.design.formula)),
        Heading(say("summary.fit")),
        *sections.frame_table(statistics.with_columns(pl.col("status").replace(marks)), count),
        Heading(say("summary.coefficients")),
        *sections.frame_table(coefficients, count + 1),
        Heading(say("summary.data")),
        Points(points),
    ]
