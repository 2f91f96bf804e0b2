"""Worked solutions: that each route is computed, and that the working adds up."""

import json
import math
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from support import ELEVEN, STUDENTS, close, run

import fitline
from fitline import FitlineError
from fitline.show.mathml import Math, mathml
from fitline.show.text import width


def test_the_eight_students_by_five_routes():
    working = fitline.ols("weight ~ height", STUDENTS).explain()
    assert list(working.routes) == ["sums", "deviations", "normal", "projection", "likelihood"]
    for found in working.routes.values():
        close(found, [-85.71212121212122, 28 / 33], rtol=1e-10)
    assert re.search(r"Sum +1322 +436 +218774 +72315 +24116", working)
    assert all(text in working for text in ("= 2128 / 2508", "= 0.798475", "loglik = -22.451"))
    assert "loses digits" not in working


@pytest.mark.parametrize(
    ("method", "formula", "options"),
    [
        ("ols", "y ~ z", {}),
        ("ols", "I(-y) ~ I(z - 3)", {"weights": "w"}),
        ("ols", "y ~ 0 + x", {"weights": "w"}),
        ("ols", "y ~ x * g + z + I(2 * z)", {"weights": "w", "test": 10}),
        ("select", "y ~ x + z + k", {}),
        ("ridge", "y ~ x + z + g", {"weights": "w"}),
        ("ridge", "y ~ 0 + x + z", {"alpha": 5}),
        ("lasso", "y ~ x + z + g + k", {"alpha": 0.5}),
        ("elastic_net", "y ~ x + z + g + k", {"alpha": 0.5, "weights": "w", "standardize": False}),
        ("pcr", "y ~ x + z + g + k", {"components": 2}),
    ],
)
def test_routes_reach_the_fit_and_the_arithmetic_is_right(table, method, formula, options):
    fit = getattr(fitline, method)(formula, table, **options)
    working = fit.explain()
    for found in working.routes.values():
        close(found, [fit.coef[name] for name in found], rtol=1e-7)
    assert "agrees with the fit" in working and " no\n" not in working
    # Every side of a chain that is only numbers must have the same value.
    for chain in re.findall(
        r"^  \S.* = .*", re.sub(r"\n {3,}(?=[-=/+] )", " ", working), re.MULTILINE
    ):
        sides = [s for s in chain.split(" = ") if re.fullmatch(r"([-+*/^(). \de]|sqrt)+", s)]
        values = [eval(side.replace("^", "**"), {"sqrt": math.sqrt}) for side in sides]
        close(values, values[:1] * len(values), rtol=5e-4)


def test_ridge_as_the_textbook_writes_it():
    working = fitline.ridge("y ~ 0 + .", ELEVEN, alpha=10, standardize=False).explain()
    assert "b = (X^T*X + lambda*I)^-1*X^T*y" in working
    close(working.routes["ridge"], [4128.284820, -2681.146098, -3211.136293, 17530.144082])


def test_lost_digits_are_shown_and_explained():
    clock = 1.7e9 + np.arange(30.0)
    fit = fitline.ols("y ~ t", {"t": clock, "y": np.sin(clock) + 0.3 * (clock - clock[0])})
    working = fit.explain()
    assert not abs(working.routes["sums"]["t"] / fit.coef["t"] - 1) < 1e-3
    close(working.routes["deviations"], fit.coef, rtol=1e-12)
    text = " ".join(working.split())
    assert "far from zero compared with their spread" in text and "condition number" in text
    assert "agrees with the fit" not in text


def test_long_tables_are_abridged_but_the_sums_are_whole(table_of):
    table = table_of(50_000)
    working = fitline.ols("y ~ k", table).explain()
    assert len(working.splitlines()) < 220 and "all 50,000" in working
    assert re.search(rf"Sum +{table['k'].sum()} ", working)


@pytest.mark.parametrize(("lang", "console"), [("en", "ascii"), ("zh", "gbk")])
def test_text_suits_any_console(table, lang, console):
    for fit in (fitline.ols("y ~ x", table), fitline.elastic_net("y ~ x + z", table)):
        working = fit.explain(lang)
        working.encode(console)
        assert max(map(width, working.splitlines())) <= 80


def test_groups_and_responses_are_worked_one_by_one(table):
    fit = fitline.ols("y + z ~ x", table, by="g")
    close(fit.explain().routes["z, g = north"]["sums"], fit["z"]["north"].coef)


def test_what_cannot_be_worked_says_why(table):
    with pytest.raises(FitlineError, match="training rows"):
        fitline.ols("y ~ x", table).update(table).explain()
    with pytest.raises(FitlineError, match="not a model"):
        fitline.learning_curve("y ~ x", table).explain()


@pytest.mark.parametrize(
    ("formula", "reads"),
    [
        ("sum(x)^2 - sum((x - mean(x))^2)", "(∑x)2−∑(x−x¯)2"),
        ("2*(-3) - (-1e-07)", "2×(−3)−(−1×10−7)"),
        ("(X^T*X + lambda*I)^-1*y", "(XTX+λI)−1y"),
    ],
)
def test_typesetting_keeps_the_brackets_that_matter(formula, reads):
    assert "".join(ElementTree.fromstring(mathml(Math(formula))).itertext()) == reads


def test_the_command_line(tmp_path):
    pl.DataFrame(ELEVEN, strict=False).write_csv(tmp_path / "e.csv")
    shown = run("explain", "e.csv", "y ~ x1", "--lang", "zh", cwd=tmp_path).stdout
    assert all(words in shown for words in ("回归方程", "相关系数 r", "决定系数", "正规方程"))
    asked = ("explain", "e.csv", "y ~ .", "--alpha", "3000", "--json")
    found = json.loads(run(*asked, "--method", "lasso", cwd=tmp_path).stdout)
    close(found["routes"]["active"]["x4"], found["coef"]["x4"])
    assert "--alpha does not apply to --method ols" in run(*asked, cwd=tmp_path).stderr
