"""A known table, saved with a random mixture of habits, must read as itself."""

import csv
import gzip
import io
import random
from datetime import date, timedelta
from unicodedata import east_asian_width

import openpyxl
import pytest

HEADERS = [
    ["name", "day", "height", "weight"],
    ["Pupil name", "Visit date", "Height (cm)", "Weight, kg"],
    ["姓名", "日期", "身高（厘米）", "体重"],
]
TITLES = [
    [],
    [["Class 3 survey"]],
    [["Survey 2024"], ["Made by: nurse", None, "2024-03-05"], []],
    [["Exported", "2024-03-05"], ["Rows", 12], []],
    [[], []],
]
FOOTNOTES = [
    [],
    [["Source: school nurse"]],
    [[], ["* measured twice, in 2024"], ["Checked by Ann"]],
]
DATES = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"]
WIDE = {code: code + 0xFEE0 for code in b"0123456789.-"}


def make_table(chance):
    count = chance.choice([3, 5, 12, 60])
    names = [chance.choice(["Ann", "Bo Li", "Cy", "Dee"]) + f"{i}x" for i in range(count)]
    days = [date(2024, 1, 13) + timedelta(9 * i) for i in range(count)]
    scale = chance.choice([1, 100])
    numbers = [[(chance.randrange(-99, 9000) * 10 + 5) * scale / 100 for _ in days] for _ in "xy"]
    order = chance.choice([[2, 3], [0, 2, 3], [0, 1, 2, 3], [1, 2, 3], [2, 0, 3], [2, 3, 0]])
    header = chance.choice(HEADERS)
    return {header[i]: [names, days, *numbers][i] for i in order}


def spell(chance, table, is_text, marks):
    """The rows of the table as someone would have typed them. Some cells go missing."""
    style = chance.choice(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:,.2f} €"])
    day = chance.choice(DATES)

    def typed(cell):
        if isinstance(cell, str) or (not is_text and chance.random() < 0.7):
            return cell
        if isinstance(cell, date):
            return cell.strftime(day) if is_text else cell.isoformat()
        text = style.format(cell).translate(str.maketrans(",.", marks))
        return text.translate(WIDE) if chance.random() < 0.05 else text

    rows = [list(map(typed, row)) for row in zip(*table.values(), strict=True)]
    if len(rows) > 3:
        index, position = chance.randrange(len(rows)), chance.randrange(len(table))
        column = list(table.values())[position]
        if isinstance(column[0], float):
            column[index], rows[index][position] = None, chance.choice([None, "NA", "-", "#N/A"])
    if chance.random() < 0.4:
        sums = [
            sum(filter(None, c)) if isinstance(c[0] or c[1], float) else None
            for c in table.values()
        ]
        total = [None if value is None else typed(value) for value in sums]
        total[total.index(None) if None in total else 0] = chance.choice(["Total", "合计"])
        rows.append(total)
    if chance.random() < 0.3:
        rows.insert(chance.randrange(len(rows)), [])
    return rows


def as_workbook(chance, rows):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Data", chance.randrange(2))
    margin = [None] * chance.randrange(3)
    for row in rows:
        sheet.append(margin + row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def as_delimited(chance, rows):
    width = max(map(len, rows)) + chance.randrange(2) if chance.random() < 0.5 else 0
    writer = csv.writer(
        saved := io.StringIO(),
        delimiter=chance.choice(",,;\t|"),
        lineterminator=chance.choice(["\n", "\r\n", "\r"]),
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows(row + [None] * (width - len(row)) for row in rows)
    content = saved.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return gzip.compress(content) if chance.random() < 0.1 else content


def as_aligned(chance, rows):
    def padded(cell):
        text = str(cell or "")
        gap = " " * (28 - sum(1 + (east_asian_width(letter) in "WF") for letter in text))
        return text + gap if is_left else gap + text

    is_left = chance.random() < 0.5
    return "\n".join(
        row[0] if len(row) == 1 else "".join(map(padded, row)) for row in rows
    ).encode()


def make_file(seed):
    chance = random.Random(seed)
    table = make_table(chance)
    save = chance.choice([as_workbook, as_delimited, as_delimited, as_delimited, as_aligned])
    rows = spell(chance, table, save is not as_workbook, chance.choice([",.", ",.", ".,"]))
    rows = [*chance.choice(TITLES), list(table), *rows, *chance.choice(FOOTNOTES)]
    return table, save(chance, rows)


@pytest.mark.parametrize("seed", range(80))
def test_any_mixture_of_habits(read, seed):
    table, content = make_file(seed)
    assert read(content, list(table) if seed % 2 else None).cells == table
