"""Groups' labels as text, and as the values that users gave."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.sources.chunk import as_labels
from fitline.sources.columns import to_column


def label_of(value: object) -> str:
    """The label that a value has in a column: text as it is, a number or a date by its value."""
    if isinstance(value, str):
        return value
    try:
        codes, levels, _ = as_labels(
            to_column(value if isinstance(value, np.generic) else [value], "by")
        )
    except FitlineError:
        return str(value)
    return levels[codes[0]] if len(codes) == 1 and codes[0] >= 0 else str(value)


def typed_labels(labels: Sequence[str]) -> list[Any]:
    if set(labels) <= {"True", "False"}:
        return [label == "True" for label in labels]
    for kind in (int, float):
        try:
            values = list(map(kind, labels))
        except ValueError:
            continue
        # Codes such as 007 stay as they were written.
        same = all(
            str(v).removesuffix(".0") == label for v, label in zip(values, labels, strict=True)
        )
        return values if same and max(map(abs, values)) < 2**63 else list(labels)
    return list(labels)
