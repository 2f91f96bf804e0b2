"""`fitline demo`: a first fit that needs no file."""

from typing import Any

import fitline
from fitline.cli.app import JSON, command
from fitline.cli.fitting import Run, finish
from fitline.messages import say

HEIGHTS = [165, 165, 157, 170, 175, 165, 155, 170]
WEIGHTS = [48, 57, 50, 54, 64, 61, 43, 59]


@command(
    "demo",
    "Fit weight to height for eight students, and predict at 172 cm.",
    "fitline demo\nfitline demo --lang zh",
    JSON,
)
def demo(given: dict[str, Any]) -> None:
    from fitline.show.text import wrap

    height, weight = say("cli.height"), say("cli.weight")

    def fit(formula: str) -> Any:
        return fitline.ols(formula, {height: HEIGHTS, weight: WEIGHTS}, lang=given["lang"])

    if not given["json"]:
        print(*wrap(say("cli.demo")), "", sep="\n")
    asked = {"predict": [f"{height}=172"], "level": 0.95, "scale": "model", "save": None}
    finish(Run(asked | given, fit, fit(f"{weight} ~ {height}")))
    if not given["json"]:
        print("", say("cli.next"), "  fitline ols FILE", sep="\n")
