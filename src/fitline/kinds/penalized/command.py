"""`--path`, which the penalised fits' commands can add."""

import numpy as np

from fitline.calls.options import Option
from fitline.errors import FitlineError
from fitline.kinds.command import Run
from fitline.kinds.penalized.api import Penalized
from fitline.messages import say
from fitline.show.document import Heading
from fitline.show.sections import frame_table

EXTRAS = {"path": Option(flag=bool)}
SHOWN_PENALTIES = 12
SHOWN_COLUMNS = 30


def add_extras(run: Run) -> None:
    if not run.given["path"]:
        return
    if not isinstance(run.result, Penalized):
        raise FitlineError("cli.needs_one_fit", name="--path")
    path = run.result.path
    table = path.table()
    run.members["path"] = table.to_dict(as_series=False)
    rows = np.unique(np.linspace(0, len(table) - 1, SHOWN_PENALTIES).astype(int))
    # The columns that enter first.
    order = np.argsort(-np.count_nonzero(path.slopes, axis=0), kind="stable")[:SHOWN_COLUMNS]
    shown = table[rows, [0, 1, *(np.sort(order) + 2).tolist()]]
    run.document += [Heading(say("remedies.path")), *frame_table(shown)]
