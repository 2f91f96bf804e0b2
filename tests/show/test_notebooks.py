"""Display in a notebook, and the two example notebooks."""

import nbformat
import polars as pl
import pytest
from nbclient import NotebookClient
from support import ROOT, STUDENTS

import fitline


def test_every_result_displays_as_html(table):
    one = fitline.ols("y ~ x", table)
    for result in (
        one,
        one.explain(),
        fitline.side_by_side(one, one),
        fitline.ols("y + z ~ x", table, by="g"),
        fitline.pcr("y ~ x + z", table),
        fitline.compare("y ~ x + z", table),
        fitline.learning_curve("y ~ x", table),
    ):
        shown = result._repr_html_()
        assert "<table>" in shown and "R-squared" not in shown and "<script" not in shown


def test_names_stay_text_and_the_language_is_the_fits():
    x = pl.DataFrame({"<b>R-squared</b>": STUDENTS["height"]})
    fit = fitline.ols(x, STUDENTS["weight"], lang="zh")
    for shown in (fit._repr_html_(), fit.explain()._repr_html_()):
        assert "&lt;b&gt;R-squared&lt;/b&gt;" in shown and "<b>" not in shown
        assert "决定系数 R²" in shown


def test_a_dark_notebook_keeps_its_own_colours(browser):
    shown = fitline.ols("weight ~ height", STUDENTS)._repr_html_()
    page = browser.new_page()
    page.set_content(f'<body style="background: #111; color: rgb(240, 240, 240)">{shown}')
    every = "[...document.querySelectorAll('.fitline *')].map((e) => getComputedStyle(e).color)"
    assert set(page.evaluate(every)) == {"rgb(240, 240, 240)"}


@pytest.mark.parametrize("name", ["regression-en", "regression-zh"])
def test_the_examples_run(name, tmp_path):
    notebook = nbformat.read(ROOT / "examples" / f"{name}.ipynb", 4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    shown = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in data for data in shown) >= 4
    pages = "".join(data.get("text/html", "") for data in shown)
    assert all(text in pages for text in ("0.848485", "60.227", "92626.5", "<mfrac>"))
    assert list(tmp_path.glob("*.html"))


def workbook_cells(name, own_file=None):
    """The code of the imports and of the workbook's section, with a user's file put in."""
    cells = nbformat.read(ROOT / "examples" / f"{name}.ipynb", 4).cells
    start = next(place for place, cell in enumerate(cells) if cell.source.startswith("## 3."))
    code = "\n".join(cell.source for cell in [cells[1], *cells[start:]] if cell.cell_type == "code")
    assert code.count("workbook = None") == 1
    return code.replace("workbook = None", f"workbook = {own_file!r}")


@pytest.mark.parametrize(
    ("name", "own_file"),
    [("regression-en", "people.xlsx"), ("regression-zh", "made-up.xlsx"), ("regression-en", None)],
)
def test_the_examples_overwrite_no_file(name, own_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = pl.DataFrame({"Height": STUDENTS["height"], "Weight": STUDENTS["weight"]})
    for file in ("people.xlsx", "made-up.xlsx", "people.html", "report-1.html"):
        own.write_excel(tmp_path / file)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    made = {}
    exec(workbook_cells(name, own_file), made)
    assert made["everyone"].n == (8 if own_file else 25_000)
    assert {path: path.read_bytes() for path in before} == before
    assert set(tmp_path.iterdir()) - set(before) == {tmp_path / "report-2.html"}


def test_a_mistyped_name_does_not_get_made_up_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fitline.FitlineError, match=r"poeple\.xlsx"):
        exec(workbook_cells("regression-en", "poeple.xlsx"), {})
    assert not list(tmp_path.iterdir())
