import contextlib
import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from support import close

from fitline import FitlineError, ols
from fitline.formula.syntax import Misplaced, Node, parse_expression, written
from fitline.results.result import analysis_of

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({name: RNG.uniform(1, 3, 300) for name in "yabc"})
for _name, _levels in (("g", "pqr"), ("h", "uv"), ("k", "klmn")):
    DATA[_name] = RNG.choice(list(_levels), 300)


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ a*b", "Intercept a b a:b"),
        ("y ~ a:b + c + b", "Intercept c b a:b"),
        ("y ~ (a + b + c)^2 - a:b", "Intercept a b c a:c b:c"),
        ("y ~ (a + b)**2 + a**2", "Intercept a b a^2 a:b"),
        (
            "y ~ (a + b + c + a^2)^3 - (a + b + c + a^2)^2",
            "Intercept a:b:c a:b:a^2 a:c:a^2 b:c:a^2",
        ),
        ("y ~ 0 + a", "a"),
        ("y ~ -1 + a + a", "a"),
        ("y ~ a - 1 + 1", "Intercept a"),
        ("y ~ . - g - h - k", "Intercept a b c"),
        ("y ~ a^-1 + log(b)^2", "Intercept a^(-1) log(b)^2"),
        ("y ~ poly(a, 2, raw=TRUE)", "Intercept a a^2"),
        ("y ~ 0 + h + g", "h[u] h[v] g[q] g[r]"),
        ("y ~ a + a:h", "Intercept a a:h[v]"),
        ("y ~ a:h", "Intercept a:h[u] a:h[v]"),
        ("y ~ C(g, ref='r')", "Intercept C(g)[p] C(g)[q]"),
        ("Y ～ A ＋ log（b）＊c", "Intercept a log(b) c log(b):c"),
    ],
)
def test_terms(formula, terms):
    assert list(ols(formula, DATA).coef) == terms.split()


@settings(max_examples=80)
@given(
    st.lists(st.sets(st.sampled_from("abghk"), min_size=1, max_size=3), min_size=1, max_size=4),
    st.booleans(),
)
def test_coding_is_full_rank_and_spans_what_formulaic_does(terms, intercept):
    formula = f"y ~ {int(intercept)} + " + " + ".join(":".join(sorted(term)) for term in terms)
    fit, matrix = ols(formula, DATA), formulaic.model_matrix(formula, DATA).rhs.to_numpy(float)
    assert len(fit.coef) == analysis_of(fit).rank == np.linalg.matrix_rank(matrix)
    close(fit.fitted, matrix @ np.linalg.lstsq(matrix, DATA.y)[0])


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("I(-a^2 + b/c*2)", -(DATA.a**2) + DATA.b / DATA.c * 2),
        ("I(a - (b - c))", DATA.a - (DATA.b - DATA.c)),
        ("I(2^a^2)", 2 ** (DATA.a**2)),
        ("I(a > 2)", DATA.a > 2),
        ("I(g == 'q')", DATA.g == "q"),
        ("np.sqrt(abs(a - 2))", abs(DATA.a - 2) ** 0.5),
    ],
)
def test_arithmetic(expression, values):
    close(ols(f"y ~ {expression}", DATA).coef, ols(values.to_numpy(float), DATA.y).coef)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + * b", r"Unexpected \* .*position 9\)\n  y ~ a \+ \* b\n {10}\^"),
        ("y ~ log(a", "not closed"),
        ("y ~ `a", "quote ` is not closed"),
        ("y = a", "needs a ~"),
        ("~ a", "needs a response"),
        ("y ~ a +", "ends too early"),
        ("y ~ a / b", r"use I\(\)"),
        ("y ~ 2 * a", r"use I\(\)"),
        ("y ~ lgo(a)", "no function lgo.*log"),
        ("y ~ aa", "Did you mean a"),
        ("y ~ y + a", "both sides"),
        ("y ~ log(g)", "Column g must hold numbers"),
        ("g ~ a", "Column g must hold numbers"),
        ("y ~ poly(I(a > 2), 2)", "at least 3 distinct"),
        ("y ~ log(a - a)", r"log\(a - a\) is undefined or infinite in row 0"),
        ("y ~ I(__import__('os').system('x'))", "position"),
        ("y ~ " + "(" * 5000 + "a" + ")" * 5000, "nested more deeply"),
        ("y ~ a" + "*a" * 5000, "nested more deeply"),
        ("y ~ a" + " + a" * 60_000, "longer than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_their_cause(formula, message):
    with pytest.raises(FitlineError, match=message):
        ols(formula, DATA)


def test_a_name_that_needs_quotes_gets_a_hint():
    with pytest.raises(FitlineError, match=r"in quotes: '身高\(cm\)'"):
        ols("y ~ 身高(cm)", {"y": [1, 2], "身高(cm)": [1, 3]})


def test_the_dot_passes_over_names_and_ids_and_says_so():
    data = DATA[["y", "a", "g"]].assign(
        name=[f"n{i}" for i in range(300)], ID=range(300), day=range(300)
    )
    fit = ols("y ~ .", data)
    assert list(fit.coef) == ["Intercept", "a", "g[q]", "g[r]", "day"]
    assert "name or an ID: name, ID" in fit.summary()
    assert "ID" in ols("y ~ . + ID - day", data).coef


CAPPED = """
import resource, numpy as np, fitline
data = {f"x{j}": np.arange(20_000.0) % (j + 2) for j in range(60)} | {"y": np.arange(20_000.0)}
fitline.ols("y ~ x1", data)
with open("/proc/self/statm") as pages:
    room = int(pages.read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (room, room))
repeated = "+".join([".^2"] * 9000)
for right in (".^9", ".^3", "C(y)", "C(y):C(x59)", repeated, "poly(y, 30)*C(x9)*C(y)"):
    try:
        fitline.ols("x0 ~ " + right, data)
    except fitline.FitlineError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc")
def test_limits_refuse_under_a_memory_cap():
    done = subprocess.run(
        [sys.executable, "-c", CAPPED], capture_output=True, text=True, check=True
    )
    assert ["the limit of" in line for line in done.stdout.splitlines()] == [True] * 6


PIECES = [
    *"yabg.01+-*/:^(),~`'= ",
    "**",
    "2",
    "0.5",
    "1e999",
    "==",
    "log(",
    "I(",
    "C(",
    "poly(",
    "scale(",
    ",2)",
    "raw=T",
    "ref=",
    "身",
]


@settings(max_examples=600)
@given(
    st.lists(st.sampled_from(PIECES), max_size=9).map("".join) | st.text(max_size=8),
    st.sampled_from(["y ~ ", "y ~ I(a", "", "a ~ g*"]),
)
def test_any_text_gives_a_fit_or_a_clear_error(text, start):
    try:
        assert ols(start + text, DATA[:40]).summary()
    except FitlineError as error:
        assert str(error)


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.text(min_size=1))
def test_written_trees_parse_back(text, name):
    assert parse_expression(written(Node("name", name))) == Node("name", name)
    with contextlib.suppress(Misplaced):
        tree = parse_expression(text)
        if all(node.kind != "dot" for node in tree.walk()):
            assert parse_expression(written(tree)) == tree


@pytest.mark.parametrize("right", ["t", "0 + t", "a:t", "g:t", "a * t", "g * t + a:t"])
@pytest.mark.parametrize("gaps", [False, True])
def test_truth_values_span_what_a_factor_does(right, gaps):
    data = DATA.assign(t=(DATA.b > 2).astype("boolean").where(DATA.index >= gaps))
    fit = ols(f"y ~ {right}", data)
    close(fit.fitted, ols(f"y ~ {right.replace('t', 'C(t)')}", data).fitted)
    close(
        fit.fitted,
        ols(
            f"y ~ {right.replace('t', 'I(b > 2)')}", data.assign(b=data.b.where(data.t.notna()))
        ).fitted,
    )
    spelled = [fit.predict({"a": 1, "g": "p", "t": [t]})[0] for t in (True, "TRUE", 1)]
    assert len(set(spelled)) == 1
