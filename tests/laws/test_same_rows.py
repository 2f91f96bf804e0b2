"""The same rows give the same fit, however they are split, stored or updated."""

from functools import cache

import numpy as np
import pytest
from every_kind import KINDS, each_kind, model_of
from routes import ROUTES, each_route, pieces, table
from support import close

import fitline

FORMULA = "y ~ x + g + day + team"
OPTIONS = {"weights": "w", "test": 0.2}


@cache
def whole(kind):
    return model_of(KINDS[kind](FORMULA, table(), **OPTIONS))


def same_fit(fit, expected):
    assert (list(fit.coef), fit.n) == (list(expected.coef), expected.n)
    close(fit.coef, expected.coef, rtol=1e-6, atol=1e-9)
    close(fit.se, expected.se, rtol=1e-8)


@each_kind
@each_route
def test_every_route_gives_the_same_fit(tmp_path, kind, route):
    fit = model_of(KINDS[kind](FORMULA, ROUTES[route](table(), tmp_path), **OPTIONS))
    same_fit(fit, whole(kind))
    close(dict(fit.test), dict(whole(kind).test), rtol=1e-6)


@each_route
def test_every_route_gives_the_same_groups_and_responses(tmp_path, route):
    def fitted(data):
        return fitline.ols("y + w ~ x + g", data, by="team").table()

    found, expected = fitted(ROUTES[route](table(), tmp_path)), fitted(table())
    assert found["response", "team", "term"].equals(expected["response", "team", "term"])
    close(found["estimate", "se"].to_numpy(), expected["estimate", "se"].to_numpy(), rtol=1e-8)


@each_route
def test_every_route_gives_the_same_predictions_and_score(tmp_path, route):
    rows, fit = table(), fitline.ols(FORMULA, ROUTES["text"](table(), None), weights="w")
    for name, use in {"predict": fit.predict, "score": lambda new: dict(fit.score(new))}.items():
        (tmp_path / name).mkdir()
        close(use(ROUTES[route](rows, tmp_path / name)), use(rows), rtol=1e-10)


@pytest.mark.parametrize("spelling", ["pieces", "text pieces"])
@pytest.mark.parametrize("seed", range(3))
def test_updates_give_the_whole_fit(tmp_path, spelling, seed):
    """The last piece comes first, since it shows how the others are spelled."""
    *rest, first = ROUTES[spelling](table(seed), None)
    fit = fitline.ols(FORMULA, first, weights="w")
    for piece in rest:
        fit.save(tmp_path / "model.json")
        fit = fitline.load(tmp_path / "model.json").update(piece)
    same_fit(fit, fitline.ols(FORMULA, table(seed), weights="w"))


@each_kind
def test_each_response_and_group_is_its_own_fit(kind):
    frame = table().assign(z=lambda f: np.where(f.y.isna() | (f.index < 40), f.x**2, np.nan))
    frame.loc[:40, "y"] = np.nan  # so that the two have no row in common
    both = KINDS[kind]("y + z ~ x + w", frame)
    for name in "yz":
        same_fit(model_of(both[name]), model_of(KINDS[kind](f"{name} ~ x + w", frame)))
    if kind != "compare":
        for team, fit in KINDS[kind]("y ~ x + g", pieces(table()), by="team").items():
            same_fit(fit, KINDS[kind]("y ~ x + g", table()[table().team == team]))
