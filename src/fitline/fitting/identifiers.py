"""Columns that name the rows, which `.` leaves out of a model."""

import re
from collections.abc import Sequence

import numpy as np

from fitline.sources.chunk import Chunk, Column, Days, Labels, is_truth
from fitline.sources.data import Data

# What R, pandas, polars and readr call a column that was saved without a name.
_UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_0__|\.\.\.1|_UNNAMED_0|(?i:row.?names?)")
# Whole numbers under these names are keys, in whatever order they come.
_KEY = re.compile(r"(?i:^id$|[ _.-]id$|^id[ _.-])|[a-z]I[dD]$|[序编編学學工行单單][号號]$")
# These may be counters, but NO is also a gas and an index also a price.
_COUNTER = re.compile(
    r"(?i:(^|[ _.-])(index|idx|no|nr|num|number)\.?$|"
    r"^(#|№|key|n°|s\.?/?n|sr|sl|serial|seq|level_0)$|"
    r"^(obs|observation|row|record|case|sample|subject|patient|respondent|participant)$)|^X$|^V1$"
)
# Text is a name if it differs in more than this share of the rows.
_DISTINCT_TEXT = 0.7
_DISTINCT_KEYS = 0.9  # the same for whole numbers, where a few rows may have been entered twice
_LEAST_ROWS = 3  # any two values are distinct, so fewer rows show nothing


def identifiers(data: Data, names: Sequence[str], head: int | None) -> list[str]:
    """Those of `names` that name or count the rows, judged by the first rows."""
    numeric = data.numeric_names()
    first, *others = data.names
    # In a file with no header every column is V1, V2 and so on.
    is_headed = not any(re.fullmatch(r"V\d+", name) for name in others[:1])
    unnamed = {n for n in names if _UNNAMED.fullmatch(n) or (n == first == "V1" and is_headed)}
    suspects = [
        name
        for name in names
        if name not in numeric or name in unnamed or _KEY.search(name) or _COUNTER.search(name)
    ]
    # X is R's name for row numbers, but beside no other predictor it is the predictor.
    if len(names) == 1 and names[0] in ("X", "V1") and not unnamed:
        return []

    def judged(chunk: Chunk) -> list[str]:
        return [
            name
            for name in suspects
            if _identifies(name, chunk[name], name in unnamed, name == first)
        ]

    return data.look(suspects, head, judged) if suspects else []


def _identifies(name: str, column: Column, is_unnamed: bool, is_first: bool) -> bool:
    if isinstance(column, Days) or is_truth(column):
        return False
    if isinstance(column, Labels):
        is_named_so = is_unnamed or bool(_KEY.search(name) or _COUNTER.search(name))
        return not column.ordered and _are_names(column, is_named_so)
    values = np.asarray(column[~np.isnan(column)], np.float64)
    if len(values) < _LEAST_ROWS or (values != np.floor(values)).any():
        return False
    distinct = np.unique(values)
    are_keys = len(distinct) >= _DISTINCT_KEYS * len(values)
    # Rows may have been deleted, or shuffled, since they were numbered.
    mostly_steps = 2 * np.count_nonzero(np.diff(values) == 1) >= len(values)
    starts_count = distinct[0] in (0, 1)
    is_shuffled = starts_count and distinct[-1] - distinct[0] + 1 == len(values)
    if is_unnamed:
        return bool(are_keys or mostly_steps)
    if _KEY.search(name):
        return are_keys
    if name in ("X", "V1"):
        return bool(is_first and starts_count and (np.diff(values) == 1).all())
    return bool(_COUNTER.search(name) and are_keys and (mostly_steps or is_shuffled))


def _are_names(labels: Labels, is_named_so: bool) -> bool:
    counts = np.bincount(labels.codes[labels.codes >= 0])
    distinct, rows = np.count_nonzero(counts), counts.sum()
    # Mostly numbers is a numeric column with a typo, which the real read will name.
    numbers = sum(bool(re.fullmatch(r"[-+$]?[\d.,]+%?", level)) for level in labels.levels)
    is_text = 2 * numbers < distinct or is_named_so
    return bool(rows >= _LEAST_ROWS and distinct > _DISTINCT_TEXT * rows and is_text)
