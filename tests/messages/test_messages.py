"""The two catalogues stay in step with each other and with the code."""

import re
from pathlib import Path
from string import Formatter

import pytest

import fitline
from fitline.messages import catalogue, kind_names

PACKAGE = Path(fitline.__file__).parent
AREAS = sorted({*kind_names(), *(path.stem for path in (PACKAGE / "messages").glob("*/*.toml"))})
SOURCE = "\n".join(
    path.read_text("utf-8") for path in PACKAGE.rglob("*") if path.suffix in (".py", ".html", ".js")
)


def fields(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


@pytest.mark.parametrize("area", AREAS)
def test_both_languages_have_the_same_keys_and_fields(area):
    english, chinese = catalogue("en", area), catalogue("zh", area)
    assert {key: fields(text) for key, text in english.items()} == {
        key: fields(text) for key, text in chinese.items()
    }
    untranslated = [
        key for key, text in chinese.items() if re.search(r"[a-z]{3,} [a-z]{3,} [a-z]{3,}", text)
    ]
    assert [key for key in untranslated if not key.startswith("examples_")] == []


def test_every_key_in_the_code_exists():
    used = re.findall(
        r'(?:say|Message|FitlineError|Misplaced)\(\s*(?:[\w.\[\]]+,\s*)?"(\w+)\.(\w+)"', SOURCE
    )
    assert len(used) > 200
    assert [(area, key) for area, key in used if key not in catalogue("en", area)] == []


def test_the_locale_chooses_the_language(monkeypatch):
    monkeypatch.setenv("LC_ALL", "zh_CN.UTF-8")
    fit = fitline.ols([1, 2, 3, 4], [1, 3, 2, 5])
    for word in ("回归方程", "斜率", "截距", "残差", "标准误", "相关系数", "决定系数"):
        assert word in fit.summary()
    assert "Coefficients" in fit.summary("en")
    assert (
        fit.to_dict().keys() == fitline.ols([1, 2, 3, 4], [1, 3, 2, 5], lang="en").to_dict().keys()
    )
