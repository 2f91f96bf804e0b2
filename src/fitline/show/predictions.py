"""Predictions for a few typed rows, in words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fitline.messages import say
from fitline.messages.numbers import number
from fitline.show.document import Document, Heading, Paragraph


def section(
    model: Any, rows: Sequence[Mapping[str, str]], values: Sequence[Mapping[str, Any]], level: float
) -> Document:
    document: Document = [Heading(say("predict.heading"))]
    for row, found in zip(rows, values, strict=True):
        at, response = (
            [f"{name} = {value}" for name, value in row.items()],
            found.get("scale", model.response),
        )
        if math.isnan(found["prediction"]):
            key = "predict.no_value" if found.get("estimable", True) else "predict.inestimable"
            document.append(Paragraph(say(key, at=at)))
            continue
        half = found.get("confidence_high", math.nan) - found["prediction"]
        # Enough digits to tell the bounds from the prediction.
        ratio = abs(found["prediction"]) / half if half > 0 else 1.0
        digits = min(15, max(6, 3 + math.ceil(math.log10(max(ratio, 1.0)))))
        lines = [
            say(
                "predict.value", at=at, response=response, value=number(found["prediction"], digits)
            )
        ]
        for kind in ("confidence", "prediction") if half == half else ():
            low, high = (number(found[f"{kind}_{side}"], digits) for side in ("low", "high"))
            lines.append(say(f"predict.{kind}", level=f"{100 * level:g}%", low=low, high=high))
        if "weight" in found:
            key = "predict.weight" if model.account.weights in row else "predict.mean_weight"
            lines.append(say(key, weight=number(found["weight"]), name=model.account.weights))
        if "scale" in found:
            lines.append(
                say(
                    "predict.model_scale" if response == model.response else "predict.smeared",
                    response=model.response,
                )
            )
        if found["outside"]:
            lines.append(say("predict.outside"))
        document += [Paragraph(lines[0]), *(Paragraph(line, "note") for line in lines[1:])]
    return document
