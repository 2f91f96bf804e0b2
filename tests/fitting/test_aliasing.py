"""Which columns are aliased: those that a categorical absorbs, and those exact to their digits."""

import math
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from support import close, exact_fit

import fitline
from fitline import FitlineError, ols
from fitline.moments.digits import FULL, digits_of


def panel(people=12, years=4):
    rng = np.random.default_rng(people)
    person, year = np.divmod(np.arange(people * years), years)
    data = pd.DataFrame({"person": rng.permutation(people)[person], "year": 1980 + year})
    return data.assign(
        black=person % 3 == 0,
        school=rng.normal(12, 2, people)[person],
        region=np.array(list("NSEW"))[person % 4],
        age=data.year - rng.integers(1940, 1960, people)[person],
        x=rng.normal(size=len(data)),
        wage=rng.normal(size=len(data)),
    )


def assert_without(fit, smaller):
    """The fit is that of the formula without its aliased terms."""
    assert {name for name, p in fit.p.items() if math.isnan(p)} == set(fit.coef) - set(smaller.coef)
    for member in ("coef", "se"):
        own = getattr(fit, member)
        close([own[name] for name in smaller.coef], getattr(smaller, member), rtol=1e-9)
    assert fit.df_resid == smaller.df_resid


def reloaded(fit, folder):
    fit.save(folder / "model.json")
    return fitline.load(folder / "model.json")


@pytest.mark.parametrize("people", [12, 50])
@pytest.mark.parametrize(
    ("absorbed", "rest"),
    [
        ("black", "C(person)"),
        ("school + school^2", "C(person)"),
        ("region", "C(person)"),
        ("black * region * school", "C(person)"),
        ("year", "C(year)"),
        ("age", "C(person) + C(year)"),
    ],
)
def test_a_categorical_absorbs_in_any_order(people, absorbed, rest):
    data = panel(people)
    smaller = ols(f"wage ~ x + {rest}", data)
    for terms in permutations([absorbed, "x", rest]):
        fit = ols("wage ~ " + " + ".join(terms), data)
        assert_without(fit, smaller)
    close(fit.predict(data), smaller.predict(data), atol=1e-12)


def test_cells_and_slopes_absorb_too():
    data = panel().assign(policy=lambda d: (d.region == "N") & (d.year > 1981))
    assert list(ols("wage ~ policy + region * C(year)", data).aliases) == ["policy"]
    assert list(ols("wage ~ x:school + x * C(person)", data).aliases) == ["x:school"]


def test_otherwise_the_later_column_is_aliased():
    data = panel().assign(copy=lambda d: d.x, zone=lambda d: d.region.str.lower())
    assert list(ols("wage ~ copy + x * region", data).aliases) == ["x"]
    assert list(ols("wage ~ age + year + C(person)", data).aliases) == ["year"]
    assert list(ols("wage ~ zone + region", data).aliases) == [f"region[{r}]" for r in "NSW"]


@pytest.mark.parametrize("people", [12, 50])
def test_every_route_aliases_the_absorbed_column(tmp_path, people):
    data, formula = panel(people), "wage ~ black + x + age + C(person) + C(year)"
    plain = "wage ~ x + C(person) + C(year)"
    fit = ols(formula, data)
    for other in (
        ols(formula, (data[at : at + 7] for at in range(0, len(data), 7))),
        ols(formula, data.assign(g=1), by="g")[1],
        reloaded(ols(formula, data[:21]), tmp_path).update(data[21:]),
        reloaded(fit, tmp_path),
    ):
        assert_without(other, ols(plain, data))
        assert other.intervals(data)["estimable"].all()
        assert not other.intervals(data.assign(black=~data.black))["estimable"].any()
    for options in ({"se": "hc1"}, {"cluster": "region"}, {"weights": "school"}):
        close(ols(formula, data, **options).se["x"], ols(plain, data, **options).se["x"], rtol=1e-9)
    assert fit.anova()["term"].to_list() == ["x", "C(person)", "C(year)", "Residuals"]
    assert fit.anova(type=2)["df"][0] == 0
    with pytest.raises(FitlineError, match="aliased"):
        fit.hypothesis("black = 0")


def test_a_long_float32_column_is_absorbed():
    data = panel(30, 10).assign(age=lambda d: (d.age / 7).astype(np.float32))
    data = data.sample(9000, replace=True, random_state=1)
    fit = ols("wage ~ age + x + C(person) + C(year)", data)
    assert list(fit.aliases) == ["age"]
    assert fit.intervals(data)["estimable"].all()


def test_an_update_frees_a_column_that_starts_to_vary():
    data, formula = panel(), "wage ~ school + x + C(person)"
    data.loc[47, "school"] += 1
    first = ols(formula, data[:47])
    assert list(first.aliases) == ["school"]
    assert_without(first.update(data[47:]), ols(formula, data))


def test_the_note_names_what_absorbs():
    fit = ols("wage ~ black + region + year + age + C(person) + C(year)", panel())
    text = " ".join(fit.summary().split())
    assert "black does not vary within person" in text
    assert "region does not vary within person" in text
    assert "year does not vary within C(year)" in text
    assert "from theirs: person, year" in text


def saved(values, style):
    return np.array([float(format(value, style)) for value in values.ravel()]).reshape(values.shape)


def parts_and_total(seed, style, rows=40, size=1e4):
    rng = np.random.default_rng(seed)
    parts = rng.uniform(0.5, 6, (rows, 3)) * [size, size / 3, size / 20]
    x = saved(np.column_stack([parts, parts.sum(axis=1)]), style)
    return x, parts[:, 0] / size + rng.normal(size=rows)


@pytest.mark.parametrize("style", [".9g", ".10g", ".12g", ".14g", ".15g", ".4f", ".6f", ".10f"])
def test_a_total_that_is_exact_to_its_digits_is_aliased(tmp_path, style):
    x, y = parts_and_total(1, style)
    data = pd.DataFrame(x, columns=["x1", "x2", "x3", "x4"]).assign(y=y)
    data.to_csv(tmp_path / "data.csv", index=False)
    by_rows = ols(x[:1], y[:1])
    for at in range(1, 8):
        by_rows = reloaded(by_rows.update(x[at : at + 1], y[at : at + 1]), tmp_path)
    for fit in (
        ols(x, y),
        ols("y ~ .", tmp_path / "data.csv"),
        ols("y ~ .", (data[at : at + 3] for at in range(0, 40, 3))),
        by_rows.update(x[8:], y[8:]),
        reloaded(ols(x, y), tmp_path),
    ):
        assert_without(fit, ols(x[:, :3], y))
        close(fit.aliases["x4"], [1, 1, 1], rtol=1e-6)
        assert fit.intervals(parts_and_total(2, style)[0])["estimable"].all()
        assert not fit.intervals(x + np.array([0, 0, 0, 1]))["estimable"].any()


@pytest.mark.parametrize("size", [1e-12, 1e-3, 1e7])
def test_saved_digits_count_in_any_units(size):
    assert list(ols(*parts_and_total(3, ".11g", size=size)).aliases) == ["x4"]


def test_a_column_that_is_constant_to_its_digits_is_aliased_in_each_group():
    rng = np.random.default_rng(4)
    data = {"one": 1 + rng.integers(-1, 2, 60) / 1e9, "g": np.arange(60) % 2, "y": rng.random(60)}
    assert ols("y ~ one", data, by="g").statistics()["status"].to_list() == ["singular"] * 2


@pytest.mark.parametrize(
    ("style", "size", "gap"), [(".0f", 1e11, 1), (".17g", 1, 1e-11), (".13g", 1, 1e-9)]
)
def test_a_difference_that_the_digits_show_is_kept(style, size, gap):
    x, y = parts_and_total(5, style, size=size)
    x[:, 3] = saved(x[:, 3] + gap * np.random.default_rng(5).integers(-1, 2, 40), style)
    close(ols(x, y).coef, exact_fit([np.ones(40), *x.T], y)[0], rtol=1e-10)


def test_powers_of_a_saved_column_are_not_its_rounding():
    rng = np.random.default_rng(6)
    data = {"t": saved(2000 + np.arange(120) / 12, ".10g"), "y": rng.normal(size=120)}
    assert not ols("y ~ poly(t, 4, raw=True)", data).aliases


@pytest.mark.parametrize(
    ("values", "significant", "decimals"),
    [
        ([1200.0, 0.0, -35.0], 2, 0),
        ([0.001, 1000.0, 12.5], 3, 3),
        ([1.23456789e-30, 5e-31], 9, 38),
        ([0.5] * 40 + [123456.789012345], 15, 9),
        ([0.5] * 40 + [0.1 + 0.2, 2 / 3], FULL, 0),
    ],
)
def test_counting_digits(values, significant, decimals):
    assert digits_of(np.array(values))[:2] == (significant, decimals)


def test_a_relation_that_holds_to_coarser_rounding_is_stated():
    rng = np.random.default_rng(7)
    shares, y = (100 * rng.dirichlet([3, 3, 3], 50)).round(1), rng.normal(size=50)
    miss = math.sqrt(np.mean((shares.sum(axis=1) - 100) ** 2))
    costs = rng.uniform(100, 900, (50, 2))
    billed = np.column_stack([costs, (costs @ [1.08, 1] + 7).round(2)])
    for x, words in (
        (shares, f"x3 = 100 - x1 - x2 nearly holds: it misses by {miss:.2g} "),
        (billed, "x3 = 7 + 1.08 * x1 + x2 nearly holds"),
    ):
        fit = ols(x, y)
        assert not fit.aliases
        assert any(found.kind == "collinearity" and words in found.text for found in fit.findings())
