"""No result mixes a fit with rows that changed after it, and nothing changes a fit."""

from contextlib import suppress

import numpy as np
import pytest
from every_kind import KINDS, each_kind, model_of

import fitline
from fitline import FitlineError
from fitline.results.result import analysis_of

ROWS = 40_000  # too many to be copied


def columns():
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=ROWS) for name in "xz"}
    data |= {"w": rng.uniform(1, 2, ROWS), "g": rng.integers(0, 3, ROWS)}
    return data | {"y": 2 * data["x"] + data["z"] + rng.normal(size=ROWS)}


def _reversed(data):
    for column in data.values():
        column[:] = column[::-1].copy()


CHANGES = {
    "scaled": lambda data: data["x"].__imul__(10),
    "one cell": lambda data: data["y"].__setitem__(5, 3.0),
    "a gap": lambda data: data["x"].__setitem__(5, np.nan),
    "a weight": lambda data: data["w"].__setitem__(5, 50.0),
    "reordered": _reversed,
}
LATE = {
    "residuals": lambda fit, _: fit.residuals,
    "train": lambda fit, _: fit.train,
    "summary": lambda fit, _: fit.summary(),
    "intervals": lambda fit, _: analysis_of(fit).ranges,
    "save": lambda fit, folder: fit.save(folder / "model.json"),
    "plot": lambda fit, _: fit.plot("residuals"),
    "explain": lambda fit, _: fit.explain(),
    "report": lambda fit, folder: fit.report(folder / "report.html"),
}


@each_kind
@pytest.mark.parametrize("change", CHANGES)
def test_late_results_are_refused(tmp_path, kind, change):
    data = columns()
    fit = model_of(KINDS[kind]("y ~ x + z", data, weights="w"))
    CHANGES[change](data)
    for late in LATE.values():
        with pytest.raises(FitlineError, match="changed"):
            late(fit, tmp_path)
    for shown in (repr(fit), fit._repr_html_()):
        assert f"{fit.coef['x']:.6g}" in shown
        assert "changed since the fit" in shown


@each_kind
def test_held_out_rows_are_those_of_the_fit(kind):
    data, untouched = columns(), model_of(KINDS[kind]("y ~ x + z", columns(), test=0.2))
    fit = model_of(KINDS[kind]("y ~ x + z", data, test=0.2))
    data["y"][untouched.test_rows()["row"][7]] += 5
    assert fit.test == untouched.test
    for late in (fit.test_rows, lambda: fit.plot("actual")):
        with pytest.raises(FitlineError, match="changed"):
            late()


@pytest.mark.parametrize("change", [*CHANGES, "regrouped"])
def test_groups_that_are_fitted_late_are_refused(tmp_path, change):
    data = columns()
    groups, own = fitline.ols("y ~ x + z", data, by="g", weights="w"), int(data["g"][5])
    before = groups.table()
    CHANGES.get(change, lambda data: data["g"].__setitem__(5, (own + 1) % 3))(data)
    for late in (lambda: groups[own], lambda: groups.save(tmp_path / "model.json")):
        with pytest.raises(FitlineError, match="changed"):
            late()
    assert groups.table().equals(before)


def scribble(value, depth=0):
    """Try to change whatever a result hands out."""
    with suppress(ValueError, TypeError, AttributeError):
        if isinstance(value, np.ndarray):
            value[...] = 99
        elif isinstance(value, list | dict):
            value.clear()
    for name in ("tuning", "path", "diagnostics", "line", "squares", "slopes", "mse", "alphas"):
        if depth < 2 and hasattr(value, name):
            scribble(getattr(value, name), depth + 1)


@each_kind
def test_a_fit_cannot_be_changed(kind):
    data = {name: column[:50] for name, column in columns().items()}
    fit = model_of(KINDS[kind]("y ~ x + z", data))

    def state():
        path = fit.path.table().to_dicts() if hasattr(fit, "path") else None
        return repr(
            (
                fit.to_dict(),
                fit.summary(),
                fit.predict(data).tolist(),
                analysis_of(fit).ranges,
                path,
            )
        )

    before = state()
    for name in dir(fit):
        if not name.startswith("_"):
            scribble(getattr(fit, name))
    assert state() == before
