"""Rows are summaries because of their numbers, and data whatever they are called."""

from collections import Counter

import numpy as np
import pytest

from fitline.errors import FitlineError

STATISTICS = {
    "sum": lambda group: group.sum(axis=0),
    "mean": lambda group: group.mean(axis=0),
    "sd": lambda group: group.std(axis=0, ddof=1),
    "population sd": lambda group: group.std(axis=0),
    "se": lambda group: group.std(axis=0, ddof=1) / len(group) ** 0.5,
    "median": lambda group: np.median(group, axis=0),
    "min": lambda group: group.min(axis=0),
    "max": lambda group: group.max(axis=0),
    "count": lambda group: np.full(2, len(group)),
    "other": lambda group: group.std(axis=0) / 3,
}


def row(label, values):
    return ",".join([label, *(f"{value:.2f}" for value in values)]) + "\n"


def groups(seed, sizes=(6, 4, 7)):
    rng = np.random.default_rng(seed)
    return [rng.normal([170, 60], [8, 6], (size, 2)).round(1) for size in sizes]


def table(parts, summaries, above=False):
    content = "name,x,y\n"
    for at, group in enumerate(parts):
        data = "".join(row(f"p{at}{i}x", values) for i, values in enumerate(group))
        extra = "".join(
            row(label.format(at), STATISTICS[name](group)) for label, name in summaries.items()
        )
        content += extra + data if above else data + extra
    return content


def x_of(parts):
    return np.concatenate(parts)[:, 0].tolist()


@pytest.mark.parametrize(
    "summaries",
    [
        {"Average": "mean", "SD": "sd"},
        {"Class {} mean": "mean", "St. dev.": "population sd"},
        {"平均值": "mean", "标准差": "sd", "小计": "sum"},
        {"n": "count", "Mean": "mean", "SE": "se", "Skewness": "other"},
        {"Median": "median"},
        {"Min": "min", "Max": "max"},
        {"Total": "mean"},
        {"Keskiarvo": "mean", "Hajonta": "sd"},
        {"": "sum"},
        {"Class {}": "sum"},
    ],
    ids=lambda summaries: " ".join(summaries.values()),
)
def test_summaries_under_each_group_are_left_out(read, summaries):
    parts = groups(1)
    found = read(table(parts, summaries))
    assert found.cells["x"] == x_of(parts)
    assert "keep_totals" in found.notes
    assert len(read(table(parts, summaries), keep_totals=True).rows) == 17 + 3 * len(summaries)


def test_summaries_above_each_group(read):
    parts = groups(2)
    assert read(table(parts, {"Total": "sum"}, above=True)).cells["x"] == x_of(parts)
    assert read(table(parts[:1], {"Finland": "sum"}, above=True)).cells["x"] == x_of(parts[:1])


def test_a_group_of_one_and_a_mean_of_the_means(read):
    parts = groups(3, sizes=(5, 1, 6, 3))
    means = np.mean([group.mean(axis=0) for group in parts], axis=0)
    content = table(parts, {"Average": "mean"}) + row("Average", means)
    assert read(content).cells["x"] == x_of(parts)


def test_a_description_as_pandas_writes_it(read):
    names = ["count", "mean", "std", "min", "25%", "50%", "75%", "max"]
    kinds = ["count", "mean", "sd", "min", "other", "median", "other", "max"]
    parts = groups(4, sizes=[9])
    assert read(table(parts, dict(zip(names, kinds, strict=True)))).cells["x"] == x_of(parts)


def test_a_subtotal_that_is_wrong_is_asked_about(read):
    parts = groups(5)
    content = table(parts, {"Subtotal": "sum"}).replace(
        row("Subtotal", parts[1].sum(axis=0)), "Subtotal,171,58\n"
    )
    with pytest.raises(FitlineError, match=r'Row 13 is labelled "Subtotal".*keep_totals'):
        read(content)


@pytest.mark.parametrize("label", ["Totals", "Total", "Subtotal", "Average", "合计", "SD", "Max"])
def test_a_category_is_data_whatever_it_is_called(read, label):
    rows = (
        f"{['a', 'b', label][i % 3]},{10 + i},{(10 + i) * [1, 1, 3][i % 3] + i % 2}\n"
        for i in range(30)
    )
    assert len(read("market,x,y\n" + "".join(rows)).rows) == 30


@pytest.mark.parametrize(
    "rows",
    [
        "10,20\n20,40\n30,60\n40,80\n100,200\n",
        "".join(f"{2**i},{3 * 2**i}\n" for i in range(14)),
        "150,10\n170,10\n150,30\n170,30\n160,20\n",
    ],
    ids=["standards", "doubling", "centre point"],
)
def test_designs_that_add_up_are_data(read, rows):
    assert len(read("x,y\n" + rows).rows) == rows.count("\n")


def test_small_whole_numbers_lose_no_rows_by_chance(read):
    outcomes = Counter()
    for seed in range(120):
        rng = np.random.default_rng(seed)
        values = rng.integers(1, 6, (rng.integers(9, 40), rng.integers(1, 4)))
        labels = rng.permutation(
            np.resize(["a", "b", ["c", "Total", "Average"][seed % 3]], len(values))
        )
        header = ",".join(["g", *"xyz"[: values.shape[1]]])
        try:
            found = read(header + "\n" + "".join(map(row, labels, values)))
            outcomes["whole" if len(found.rows) == len(values) else "lost"] += 1
        except FitlineError:
            outcomes["asked"] += 1
    assert not outcomes["lost"]
    assert outcomes["asked"] <= 2
