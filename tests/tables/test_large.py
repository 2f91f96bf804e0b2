"""Files of many blocks, which must read as they would in one."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from fitline.errors import FitlineError
from fitline.tables.formats import parquet
from fitline.tables.options import ReadOptions
from fitline.tables.reader import open_table

pytestmark = pytest.mark.usefixtures("small_pieces")
N = 4000


def lines(pattern, count=N):
    return "".join(pattern.format(i=i, k=i % 7 + 1) + "\n" for i in range(count))


@pytest.mark.parametrize(
    ("first", "late", "value"),
    [
        ("{k}", "2.5", 2.5),
        ("{k}", "2,5", 2.5),
        ("{k}", "1,204.5", 1204.5),
        ("{k}", "NA", None),
        ("{k}", "nan", None),
        ("", "2.5", 2.5),
        ("NA", "word", "word"),
        ("", "2024-01-05", datetime(2024, 1, 5)),
        ("2024-01-05", "2024-01-05 10:30", datetime(2024, 1, 5, 10, 30)),
        ("word", "007", "007"),
    ],
)
def test_what_first_appears_late(read, first, late, value):
    found = read("x\ty\n" + lines("{i}\t" + first) + f"1\t{late}\n")
    assert found.cells["y"][-1] == value
    assert found.rows == list(range(2, N + 3))


def test_a_late_decimal_comma_holds_for_the_rest(read):
    content = "x\ty\n" + lines("{i}\t{k}") + "1\t2,5\n" + lines("{i}\t{k}") + "1\t1.204\n"
    assert read(content + lines("{i}\t{k}")).cells["y"][2 * N + 1] == 1204


def test_late_cells_settle_early_ones(read):
    dates = read("d,y\n" + lines("01/02/2024,{i}") + "01/13/2024,1\n").cells["d"]
    assert dates[0] == datetime(2024, 1, 2)
    assert read("x\ty\n" + lines("{i}\t1,204") + "1\t2,5\n").cells["y"][0] == 1.204


def test_a_late_typo_has_its_row(read):
    content = "Title\n\nn,y\n" + lines('"a\nb",{i}') + "\nc,5O\n" + lines("d,{i}")
    with pytest.raises(FitlineError, match=f"Row {2 * N + 5}, column"):
        read(content)


@pytest.mark.parametrize("mess", ["1,5O", "1,2,3", '1,"2', "Total,3"])
@pytest.mark.parametrize("head", [5, 1500])
def test_head_stops_before_a_mess(read, mess, head):
    content = "x,y\n" + lines("{i},{k}", head) + f"{mess}\n" + lines("{i},{k}")
    found = read(content, head=head)
    assert found.cells["x"] == list(range(head))
    assert "Left out" not in found.notes


def test_head_does_not_read_to_the_end(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + lines("{i},{k}", 100_000))
    table = open_table(tmp_path / "a.csv", ReadOptions())
    next(table.batches(["x"], head=20))
    assert 0 < table.progress() < 0.05


@pytest.mark.parametrize("count", range(1960, 2480, 40))
@pytest.mark.parametrize("label", ["Total", ""])
def test_a_footer_wherever_the_blocks_end(read, count, label):
    sums = f"{count * (count - 1) // 2},{sum(i % 7 + 1 for i in range(count))}"
    footer = f"{label},{sums}\n\n" + "Note: some words about the table\n" * 9 + ",,\n" * 3000
    assert len(read("g,x,y\n" + lines("a,{i},{k}", count) + footer).rows) == count


def test_subtotals_across_blocks(read):
    group = lines("a,{k},2", 1400) + "Total,5600,2800\n"
    assert len(read("g,x,y\n" + group * 4).rows) == 5600


def test_legacy_text_that_first_appears_late(read):
    content = "city,y\n" + lines("none,{i}", 9000) + lines("北京市朝阳区,{i}")
    found = read(content.encode("gbk"))
    assert set(found.cells["city"]) == {"none", "北京市朝阳区"}
    assert "gb18030" in found.notes


def test_passes_agree_and_notes_cover_only_what_was_asked(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,secret\n" + lines("{i},NA,5%") + "1,2,5%\n")
    table = open_table(tmp_path / "a.csv", ReadOptions())
    passes = [pl.concat(batch.frame for batch in table.batches(["x", "y"])) for _ in range(2)]
    assert passes[0].equals(passes[1])
    notes = " ".join(map(str, table.notes()))
    assert '"NA" (4,000)' in notes
    assert "secret" not in notes
    assert "NA" not in " ".join(map(str, table.fresh().notes()))


def test_lenient_columns_have_one_type_throughout(read):
    found = read("a,b,c,d\n" + lines("{i},{i},{i},{i}") + "5O,007,2.5,3\n", lenient=True)
    assert found.frame.dtypes == [pl.String, pl.String, pl.Float64, pl.Int64]
    assert found.frame.row(-1) == ("5O", "007", 2.5, 3)


def test_parquet_keeps_types_and_cleans_text(read, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1)
    frame = pl.DataFrame(
        {
            "f": pl.Series([1.5, float("nan")] * 1500, dtype=pl.Float32),
            "i": range(3000),
            "*": ["1,200"] * 2999 + ["2.5"],
            "typo": ["1"] * 2999 + ["5O"],
            "list": [[1]] * 3000,
        }
    )
    frame.write_parquet(path := tmp_path / "a[1].parquet")
    found = read(path, ["f", "i", "*"])
    assert found.frame.dtypes == [pl.Float32, pl.Int64, pl.Float64]
    assert found.frame.row(-1) == (None, 2999, 2.5)
    assert read(path, ["i"], text=["i"], head=2).cells == {"i": ["0", "1"]}
    assert read(path, lenient=True).frame.row(-1)[3:] == ("5O", [1])
    for column, said in [("typo", "Row 3000"), ("list", "List")]:
        with pytest.raises(FitlineError, match=said):
            read(path, [column])


@pytest.mark.parametrize("count", range(683, 703))
def test_a_second_table_wherever_the_blocks_end(read, count):
    first = "x,y\n" + lines("{i},{k}", count)
    for second in ("\nYearly\n\nx,y\n", "Yearly\na,b\n"):
        assert len(read(first + second + lines("{i},{k}", 900)).rows) == count
    assert len(read(first + "\nx,y\n" + lines("{i},{k}", 900)).rows) == count + 900


def test_a_late_doubled_tab(read):
    found = read("x\ty\n" + lines("{i}\t{k}") + "5\t\t9\n" + lines("{i}\t{k}"))
    assert (found.cells["x"][N], found.cells["y"][N]) == (5, 9)


@pytest.mark.parametrize("labels", [("Average", "Max"), ("Keskiarvo", "Suurin")])
def test_summaries_under_each_of_many_groups(read, labels):
    values = np.random.default_rng(0).integers(100, 999, (400, 6, 2))
    content = "name,x,y\n" + "".join(
        "".join(f"a,{x},{y}\n" for x, y in group)
        + "{},{:.2f},{:.2f}\n".format(labels[0], *group.mean(axis=0))
        + "{},{},{}\n".format(labels[1], *group.max(axis=0))
        for group in values
    )
    total = "Total,{},{}\n".format(*values.sum(axis=(0, 1)))
    assert read(content + total).cells["x"] == values[..., 0].ravel().tolist()


def test_a_category_called_total_above_a_real_total(read):
    rows = "".join(f"{['a', 'Total', 'b'][i % 3]},{i},{i % 7 + 1}\n" for i in range(N))
    total = f"Total,{N * (N - 1) // 2},{sum(i % 7 + 1 for i in range(N))}\n"
    assert read("g,x,y\n" + rows + total).cells["x"] == list(range(N))


def test_many_summaries_with_no_label_in_common_are_asked_about(read):
    values = np.random.default_rng(0).integers(100, 999, (200, 6, 2))
    content = "name,x,y\n" + "".join(
        "".join(f"a,{x},{y}\n" for x, y in group) + "g{},{},{}\n".format(at, *group.sum(axis=0))
        for at, group in enumerate(values)
    )
    with pytest.raises(FitlineError, match=r"Row 8 may be a summary.*keep_totals"):
        read(content)
