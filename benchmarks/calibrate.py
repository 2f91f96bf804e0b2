"""How often each finding is made: python -m benchmarks.calibrate [REPEATS]. All of it is seeded."""

import sys
from collections import Counter

import numpy as np

import fitline

# These state facts about the design, so they are no false alarm on sound data.
FACTS = {"overfit", "collinearity", "few_clusters"}


def sound(rng, n, design):
    """Data that meet every assumption."""
    p = 1 if design == "one predictor" else 5 if design == "five correlated" else 2
    x = rng.normal(size=(n, p)) + (design == "five correlated") * rng.normal(size=(n, 1))
    x = np.exp(x) if design == "skewed predictors" else x
    weights = rng.uniform(0.2, 5, n) if design == "weights and levels" else np.ones(n)
    y = x.sum(axis=1) + rng.normal(size=n) / np.sqrt(weights)
    data = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": y}
    if design == "weights and levels":
        return fitline.ols("y ~ . + C(g) - g", data | {"g": np.arange(n) % 3}, weights=weights)
    order = {"sorted by y": np.argsort(y), "sorted by x": np.argsort(x[:, 0])}.get(
        design, slice(None)
    )
    return fitline.ols("y ~ .", {name: column[order] for name, column in data.items()})


def faulty(rng, n, fault):
    """Data with one fault that is plain to see in a plot."""
    a, b, noise = rng.uniform(0, 4, n), rng.normal(size=n), rng.normal(size=n)
    if fault == "curvature: a square":
        noise += 0.5 * (a - 2) ** 2
    elif fault == "curvature: an S":
        noise += 0.6 * (a - 2) ** 3
    elif fault == "curvature: an S in a weak predictor":
        noise += 1.5 * np.sin(2 * b) - b
    elif fault == "unequal_variance: a fan":
        noise *= 0.5 + 0.5 * a
    elif fault == "unequal_variance: a bow tie":
        noise *= 0.3 + np.abs(b)
    elif fault == "influential_rows: one far row":
        a[7], noise[7] = 12, -12
    elif fault == "influential_rows: a typo in y":
        noise[7] = 10
    elif fault == "influential_rows: three together":
        a[:3], noise[:3] = 12, -12
    elif fault == "autocorrelation: 0.5":
        for row in range(1, n):
            noise[row] += 0.5 * noise[row - 1]
    elif fault == "autocorrelation: under a steep trend":
        a = 3.0 * np.arange(n)
        noise = np.convolve(noise, np.ones(4), "same") / 2
    elif fault == "non_normal: exponential":
        noise = rng.exponential(size=n)
    elif fault == "non_normal: t on 3 df":
        noise = rng.standard_t(3, n)
    elif fault == "collinearity: r = 0.98":
        b = a + 0.23 * b
    return fitline.ols("y ~ a + b", {"a": a, "b": b, "y": 2 * a + b + noise})


DESIGNS = (
    "one predictor",
    "five correlated",
    "skewed predictors",
    "weights and levels",
    "sorted by y",
    "sorted by x",
)
FAULTS = (
    "curvature: a square",
    "curvature: an S",
    "curvature: an S in a weak predictor",
    "unequal_variance: a fan",
    "unequal_variance: a bow tie",
    "influential_rows: one far row",
    "influential_rows: a typo in y",
    "influential_rows: three together",
    "autocorrelation: 0.5",
    "autocorrelation: under a steep trend",
    "non_normal: exponential",
    "non_normal: t on 3 df",
    "collinearity: r = 0.98",
)


def kinds(fit):
    return {finding.kind for finding in fit.findings()}


def false_alarms(design, n, repeats):
    rng = np.random.default_rng([n, DESIGNS.index(design)])
    return sum(bool(kinds(sound(rng, n, design)) - FACTS) for _ in range(repeats)) / repeats


def detections(fault, repeats):
    rng = np.random.default_rng(FAULTS.index(fault))
    found = Counter(kind for _ in range(repeats) for kind in kinds(faulty(rng, 200, fault)))
    return found[fault.partition(":")[0]] / repeats


def main(repeats):
    sizes = {20: repeats, 50: repeats, 200: repeats, 2000: repeats, 10**6: max(1, repeats // 50)}
    print("| Sound data |", " | ".join(f"{n:,} rows" for n in sizes), "|")
    print("| --- " * (len(sizes) + 1) + "|")
    for design in DESIGNS:
        print(
            f"| {design} |",
            " | ".join(f"{false_alarms(design, *size):.1%}" for size in sizes.items()),
            "|",
        )
    print("\n| Fault, at 200 rows | Found |\n| --- | --- |")
    for fault in FAULTS:
        print(f"| {fault} | {detections(fault, repeats):.1%} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
