"""A prediction interval needs the new row's weight, and no output assumes one."""

import json

import numpy as np
import polars as pl
import pytest
from support import close, run

import fitline
from fitline import FitlineError

BOUNDS = ["prediction_low", "prediction_high"]
NEW = {"x": [40.0, 50.0, 60.0], "g": ["east"] * 3, "w": [2.0, None, 0.0]}


@pytest.mark.parametrize(("formula", "by"), [("y ~ x", None), ("y ~ x", "g"), ("y + z ~ x", None)])
def test_only_rows_with_a_weight_have_prediction_bounds(table, formula, by):
    fit = fitline.ols(formula, table, weights="w", by=by)
    some, none = fit.intervals(NEW), fit.intervals({"x": NEW["x"], "g": NEW["g"]})
    assert np.isnan(none.select(*BOUNDS, "weight").to_numpy()).all()
    known = np.isfinite(some.select(*BOUNDS, "weight").to_numpy())
    assert ([True, False, False] * (len(some) // 3) == known.T).all()
    close(none["confidence_low"], some["confidence_low"])
    assert none["confidence_low"].is_finite().all()
    for bad in (-1.0, np.inf):
        with pytest.raises(FitlineError):
            fit.intervals(NEW, weights=bad)


def test_the_interval_covers_its_level():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 100, 8000)
    y = 2 * x + x * rng.normal(size=8000)
    fit = fitline.ols(x[:4000], y[:4000], weights=x[:4000] ** -2)
    low, high = fit.intervals(x[4000:], weights=x[4000:] ** -2).select(BOUNDS).to_numpy().T
    assert ((low < y[4000:]) & (y[4000:] < high)).mean() == pytest.approx(0.95, abs=0.015)


def test_a_plot_has_no_band_and_only_the_bars_that_have_weights(table):
    fit = fitline.ols("y ~ x", table, weights="w")

    def drawn(**options):
        [ax] = fit.plot(**options).axes
        assert len(ax.lines) == 1
        assert not any("prediction band" in own.get_text() for own in ax.get_legend().get_texts())
        bars = [own for own in ax.collections if type(own).__name__ == "LineCollection"]
        ends = [bar[:, 1] for own in bars for bar in own.get_segments() if len(bar)]
        return ends, any("give w=" in text.get_text() for text in ax.texts)

    assert drawn() == drawn(predict=50) == ([], True)
    wanted = fit.intervals(NEW).select(BOUNDS).to_numpy()[:1]
    for options, is_told in (({"predict": NEW}, True), ({"predict": 40, "weights": 2}, False)):
        ends, told = drawn(**options)
        close(ends, wanted)
        assert told == is_told


def test_the_command_line_says_how_to_give_a_weight(table, tmp_path):
    pl.DataFrame(table).write_csv(tmp_path / "rows.csv")
    pl.DataFrame(NEW).rename({"w": "precision"}).write_csv(tmp_path / "new.csv")
    asked = "--weights w --predict x=40,w=2 --predict x=50 --save m.json"
    text = run("ols", "rows.csv", "y ~ x", *asked.split(), cwd=tmp_path).stdout
    weighted, unweighted = " ".join(text.split()).split("At x = ")[1:]
    assert "95% prediction interval" in weighted and "Give w=" not in weighted
    assert "95% prediction interval" not in unweighted and "Give w=" in unweighted
    found = json.loads(run("predict", "m.json", "new.csv", "--json", cwd=tmp_path).stdout)
    assert [row["prediction_low"] for row in found["predictions"]] == [None] * 3
    assert "--weights" in found["notes"][0]
    done = run("predict", "m.json", "new.csv", "--weights", "precision", cwd=tmp_path)
    wanted = fitline.load(tmp_path / "m.json").intervals(NEW)["prediction_low"]
    close(pl.read_csv(done.stdout.encode())["prediction_low"].to_numpy(), wanted)
    assert "no prediction interval: 2" in " ".join(done.stderr.split())
