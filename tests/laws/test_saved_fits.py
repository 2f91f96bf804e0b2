"""Every fit that saves, loads, and then predicts and summarises the same."""

import pytest
from every_kind import KINDS, each_kind, model_of
from routes import ROUTES, table
from support import close

import fitline

CALLS = {
    "learned terms": ("y ~ x + poly(w, 2) + scale(I(x^3)) + center(day) + team", {}),
    "weights and a hold-out": ("log(y) ~ x * team + g", {"weights": "w", "test": 5}),
    "a missing code": ("y ~ x + code", {}),
    "responses": ("y + w ~ x + g", {"lang": "zh"}),
    "groups": ("y ~ x + scale(day)", {"by": "team"}),
}


@each_kind
@pytest.mark.parametrize("call", CALLS)
def test_a_loaded_model_is_the_one_saved(tmp_path, kind, call):
    formula, options = CALLS[call]
    if kind == "compare" and "by" in options:
        pytest.skip("compare has no by=")
    rows = table().assign(y=lambda f: f.y + 5, code=lambda f: f.w.where(f.index != 50, -999))
    data = ROUTES["tsv glob"](rows, tmp_path)
    result = KINDS[kind](formula, data, **options)
    result.save(tmp_path / "model.json")
    loaded = fitline.load(tmp_path / "model.json")
    # These cells read two ways, unless the model remembers its reading.
    new = ROUTES["text"](rows, None)[:3]
    close(loaded.predict(new), result.predict(rows[:3]), rtol=1e-10)
    pairs = (
        zip(loaded.values(), result.values(), strict=True)
        if call == "responses"
        else [(loaded, result)]
    )
    for own, saved in pairs:
        for lang in ("en", "zh"):
            assert own.summary(lang) == model_of(saved).summary(lang)
    loaded.save(tmp_path / "again.json")
    close(fitline.load(tmp_path / "again.json").predict(new), loaded.predict(new), rtol=1e-12)
