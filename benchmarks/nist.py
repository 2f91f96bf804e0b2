"""Correct digits on NIST's certified problems: python -m benchmarks.nist"""

import json
import math
from decimal import Decimal
from pathlib import Path

import fitline

FOLDER = Path(__file__).parents[2] / "shared/reference/nist"


def digits(values, certified):
    """In the worst value: relative, or absolute where the certified one is 0. At most 15."""
    pairs = zip(map(Decimal, values), map(Decimal, certified), strict=True)
    return -math.log10(max(Decimal("1e-15"), *(abs(v - c) / (abs(c) or 1) for v, c in pairs)))


def main():
    print("| Problem | Coefficients | Standard errors |\n| --- | --- | --- |")
    for name, problem in json.loads((FOLDER / "certified.json").read_text()).items():
        model = problem["model"]
        right = f"poly(x, {model['degree']}, raw=True)" if model["predictors"] == ["x"] else "."
        fit = fitline.ols(f"y ~ {int(model['intercept'])} + {right}", FOLDER / problem["file"])
        found = (
            digits(fit.coef.values(), problem["coefficients"]),
            digits(fit.se.values(), problem["standard_errors"]),
        )
        print(f"| {name.title()} | {found[0]:.1f} | {found[1]:.1f} |")


if __name__ == "__main__":
    main()
