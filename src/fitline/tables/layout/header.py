"""Finding the header, and with it the titles above and the table's columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.grid import Layout, Row, RowList
from fitline.tables.layout.comments import names_no_header, split_comments, uncommented
from fitline.tables.layout.stacked import choose_table
from fitline.tables.names import clean_name, name_key
from fitline.tables.spelling import CURRENCY, STORED_POINT, UNIT, YEAR, Look, look, narrow_cell

_MOST_ROWS = 3  # of group names above a header, or of descriptions and units under it
_BARE = re.compile(rf"[-+−－(]?[\d.,．' {STORED_POINT}]+(?:[eE][-+]?\d+)?\)?")
_UNITS = re.compile(
    rf"[(\[].*[)\]]|{UNIT}|{CURRENCY}|[-%/]|(?i:units?|(?:没有|沒有|无|無)?[单單]位):?"
)


def find_layout(top: list[Row], header: int | None, wanted: Sequence[str]) -> Layout:
    """The layout of the table that begins in `top`. `header` is the user's word on the matter."""
    comments, named, rows = split_comments(top, header, wanted)
    rows = [uncommented(named, wanted), *rows] if named else rows
    layout = _Top(choose_table(rows or top, header, wanted)).layout(header, wanted)
    first = min((row.number for row in layout.heading), default=layout.start)
    skipped = {
        "preamble": [row.number for row in comments if not row.is_rule()],
        "above": [row.number for row in rows if row.number < first],
    }
    notes = [
        Message(f"tables.left_{why}", rows=RowList().add(numbers).message())
        for why, numbers in skipped.items()
        if numbers
    ]
    if named and layout.header and layout.header.number == named.number:
        layout = replace(layout, header=named)  # as a later page would repeat it
    return replace(layout, notes=[*layout.notes, *notes], heading=[*comments, *layout.heading])


class _Top:
    """The first rows, and what their cells look like."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        width = max(len(row.cells) for row in rows)
        self.looks = [[*row.looks(), *[Look.EMPTY] * (width - len(row.cells))] for row in rows]
        self._describe([looks for looks in self.looks if Look.VALUE in looks] or self.looks)
        self.anchor = self._first_data()

    def _describe(self, body: list[list[Look]]) -> None:
        columns = list(zip(*body, strict=True))
        self.numeric = [
            i for i, c in enumerate(columns) if c.count(Look.VALUE) > c.count(Look.TEXT)
        ]
        self.used = [i for i, c in enumerate(columns) if 2 * c.count(Look.EMPTY) < len(c)]
        self.used = self.used or [i for i, c in enumerate(columns) if set(c) != {Look.EMPTY}]

    def layout(self, given: int | None, wanted: Sequence[str]) -> Layout:
        if given is None:
            at = self._named_by(wanted, self._guess(wanted))
        elif given:
            at = next((i for i, row in enumerate(self.rows) if row.number == given), None)
            if at is None:
                raise FitlineError("tables.empty_header", row=given)
        else:
            at = None
        first = self._headless_start() if at is None else at + 1
        above = self.rows[: first if at is None else at]
        notes = [Message("tables.no_header")] if at is None else []
        if above:
            titles = RowList().add([row.number for row in above]).message()
            notes.append(Message("tables.left_titles", rows=titles))
        if at is not None and (count := self._subheaders(at)):
            units = RowList().add([row.number for row in self.rows[first : first + count]])
            notes.append(Message("tables.left_units", rows=units.message()))
            first += count
        if first < len(self.rows):
            self._describe(self.looks[first:])
            start = self.rows[first].number
        else:
            start = self.rows[-1].number + 1
        header = None if at is None else self.rows[at]
        names = self._columns(at)
        numeric = frozenset(self.numeric).intersection(names)
        return Layout(header, start, names, numeric, self.rows[first:], notes, self.rows[:first])

    def _count(self, index: int, kind: Look) -> int:
        """How many of the row's cells in numeric columns have this look."""
        looks = self.looks[index]
        return [looks[position] for position in self.numeric].count(kind)

    def _is_wide(self, cells: Sequence[str]) -> bool:
        """Whether the cells span the table, unlike a title."""
        filled = [position < len(cells) and bool(cells[position]) for position in self.used]
        return 2 * sum(filled) + (not filled[0]) > len(filled)

    def _adjoins(self, index: int) -> bool:
        """Whether the row lies directly under another."""
        return 0 < index < len(self.rows) and (
            self.rows[index].number == self.rows[index - 1].number + 1
        )

    def _first_data(self) -> int:
        """Where the first run of ordinary rows begins. Lines such as "Rows,12" make no run."""

        def is_ordinary(index: int) -> bool:
            has_values = self._count(index, Look.VALUE) and not self._count(index, Look.TEXT)
            return bool(has_values) and self._is_wide(self.rows[index].cells)

        groups = groupby(range(len(self.rows)), is_ordinary)
        runs = [list(run) for ordinary, run in groups if ordinary]
        if not runs:
            return len(self.rows)
        return max(runs, key=lambda run: min(len(run), 3))[0]

    def _guess(self, wanted: Sequence[str]) -> int | None:
        if not self.numeric or self.anchor == len(self.rows):
            filled = [sum(map(bool, row.cells)) for row in self.rows]
            usual = Counter(filled).most_common(1)[0][0]
            return next(i for i, count in enumerate(filled) if count >= usual)
        expects_none = names_no_header(wanted)
        candidates = [i for i in range(self.anchor) if self._may_be_header(i, expects_none)]
        if candidates:
            return max(candidates, key=self._merit)
        is_header = self._is_numbered(self.anchor) or self._is_measured(self.anchor)
        return self.anchor if is_header and not expects_none else None

    def _may_be_header(self, index: int, expects_none: bool) -> bool:
        cells = self._names(index)
        words = [cells[p] for p in self.numeric if self.looks[index][p] is Look.TEXT]
        if not words or not self._is_wide(cells):
            return False
        if self._count(index, Look.VALUE) < len(words):
            return True
        # Partly numbers: "octane,900,902" is a header, but "5O,48.2" is data with a typo.
        is_typo = expects_none or any(word[:1].isdigit() for word in words)
        return self._adjoins(index + 1) and not is_typo

    def _merit(self, index: int) -> tuple[int, ...]:
        cells = self._names(index)
        names = {cells[p] for p in self.used if look(cells[p]) is Look.TEXT}
        worded = sum(not name[0].isdigit() for name in names)
        is_units = self._is_units(index) and self._is_wide(self.rows[index - 1].cells)
        # Of two equal rows the lower is the header, unless it describes the names above it.
        is_described = False
        if self._adjoins(index + 1) and (count := self._subheaders(index)):
            upper, lower = (" ".join(row.cells) for row in self.rows[index : index + 2])
            is_longer = len(names) > 2 and (len(lower.split()) > len(upper.split()) or count > 1)
            is_described = is_longer or (upper.isascii() and not lower.isascii())
        return not is_units, len(names), worded, is_described, -index if is_described else index

    def _is_numbered(self, index: int) -> bool:
        """Whether a row that looks like data is a header of years, or of 0, 1, 2 and so on."""
        cells = [self.rows[index].cell(position) for position in self.numeric]
        below = [row.cell(p) for row in self.rows[index + 1 :] for p in self.numeric]
        named = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 5]
        if len(named) < max(2, len(cells) - cells.count("")) or not below:
            return False
        if named == list(range(len(named))):
            return 2 * sum(map(str.isdecimal, below)) < len(below)
        year = re.compile(YEAR)
        in_steps = len({after - before for before, after in pairwise(named)} - {0}) == 1
        are_years = all(year.fullmatch(str(cell)) for cell in named)
        return (
            in_steps and are_years and 4 * sum(map(bool, map(year.fullmatch, below))) < len(below)
        )

    def _is_measured(self, index: int) -> bool:
        """Whether the row has only dates or amounts such as 10 mg, above bare numbers."""
        cells, *below = (
            [row.cell(p) for p in self.numeric if looks[p] is Look.VALUE]
            for row, looks in zip(self.rows[index:], self.looks[index:], strict=True)
        )
        is_named = not any(_BARE.fullmatch(cell) or re.search(CURRENCY, cell) for cell in cells)
        are_bare = all(_BARE.fullmatch(cell) for row in below for cell in row)
        return is_named and are_bare and len(set(cells)) > 1 and len(below) > 1

    def _named_by(self, wanted: Sequence[str], guess: int | None) -> int | None:
        """The row that holds more of the wanted names than the guess does, if there is one."""
        keys = set(map(name_key, wanted))

        def matches(index: int) -> int:
            return len(keys.intersection(map(name_key, self._names(index))))

        least = 0 if guess is None else matches(guess)
        if least == len(keys):
            return guess
        best = max(range(len(self.rows)), key=matches)
        is_placed = (best <= self.anchor or not self._adjoins(best)) and self._is_wide(
            self._names(best)
        )
        return best if matches(best) > least and (is_placed or matches(best) > 1) else guess

    def _headless_start(self) -> int:
        index = self.anchor if self.anchor < len(self.rows) else 0
        for earlier in range(index - 1, -1, -1):
            cells = self.rows[earlier].cells
            is_prose = any(len(cells[p].split()) > 1 for p in self.numeric if p < len(cells))
            has_value = self._count(earlier, Look.VALUE) or self._count(earlier, Look.MISSING)
            is_lone_typo = (
                len(self.used) == 1 and self.rows[earlier].cell(self.used[0])[:1].isdigit()
            )
            if (has_value or is_lone_typo) and not is_prose:
                index = earlier
        return index

    def _is_units(self, index: int) -> bool:
        cells = [narrow_cell(self.rows[index].cell(position)) for position in self.numeric]
        return self._adjoins(index) and all(_UNITS.fullmatch(cell) for cell in cells if cell)

    def _subheaders(self, header: int) -> int:
        """How many rows under the header give descriptions or units instead of data."""
        count = 0
        for index in range(header + 1, min(self.anchor, header + 1 + _MOST_ROWS)):
            if self._count(index, Look.VALUE) > self._count(index, Look.TEXT) * bool(count):
                break
            cells = [
                self.rows[index].cell(p) for p in self.numeric if self.looks[index][p] is Look.TEXT
            ]
            # One word throughout, beside a name, is a row of data: "Ann,absent,absent".
            names = {self.rows[index].cell(p) for p in self.used if p not in self.numeric}
            is_varied = len(set(cells)) > 1 or names <= {"", *cells}
            is_full = len(cells) == len(self.numeric) > 1 and not any(c[0].isdigit() for c in cells)
            is_third = count and (is_varied or not self._is_units(index - 1))
            if cells and (self._is_units(index) or (is_varied and is_full) or is_third):
                count = index - header
            elif len(cells) < len(self.numeric):
                break
        return count

    def _names(self, index: int) -> list[str]:
        """The row's cells as names, completed from the rows of group names directly above."""

        def cleaned(row: Row) -> list[str]:
            cells = (row.cell(position) for position in range(len(self.looks[0])))
            return [clean_name(cell.replace(STORED_POINT, ".")) for cell in cells]

        names = cleaned(self.rows[index])
        for upper in range(index - 1, index - 1 - _MOST_ROWS, -1):
            if not self._adjoins(upper + 1) or index > self.anchor or self.rows[upper].filled() < 2:
                break
            groups = cleaned(self.rows[upper])
            names = _grouped(names, groups)
            names = [name or group for name, group in zip(names, groups, strict=True)]
            if len(set(filter(None, names))) == sum(map(bool, names)):
                break
        return names

    def _columns(self, at: int | None) -> dict[int, str]:
        """Names by position. A column with data and no name is called V1, V2 and so on."""
        if at is None:
            body = self.rows[self._headless_start() :]
            usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
            filled = [p for row in body for p, cell in enumerate(row.cells[:usual]) if cell]
            first, last = min(filled, default=0), max(filled, default=0)
            return {position: f"V{position - first + 1}" for position in range(first, last + 1)}
        cells = self._names(at)
        names = {position: name for position, name in enumerate(cells) if name}
        unnamed = [p for p in self.used if p not in names and p < len(self.rows[at].cells)]
        first = min([*names, *unnamed], default=0)
        for position in unnamed or ([] if names else [0]):
            name = f"V{position - first + 1}"
            while name in cells:
                name += "_"
            names[position] = name
        return dict(sorted(names.items()))


def _grouped(names: list[str], groups: list[str]) -> list[str]:
    """The names that repeat, each after the name of its group, if the groups are clear.

    The names show where the blocks are: one ends where a name comes round again. A group's name
    stands anywhere over its block, or else at or before the block's start.
    """
    counts = Counter(filter(None, names))
    if sum(count > 1 for count in counts.values()) < 2:
        return names
    blocks: list[dict[str, int]] = []
    for position, name in enumerate(names):
        if counts[name] > 1:
            if not blocks or name in blocks[-1]:
                blocks.append({})
            blocks[-1][name] = position
    spans = [range(min(block.values()), max(block.values()) + 1) for block in blocks]
    over = [{groups[position] for position in span} - {""} for span in spans]
    if all(len(found) == 1 for found in over):
        owners = {p: min(found) for span, found in zip(spans, over, strict=True) for p in span}
    elif all(groups[span[0]] or not found for span, found in zip(spans, over, strict=True)):
        owners = {}
        for position, group in enumerate(groups):
            owners[position] = group or owners.get(position - 1, "")
    else:
        return names
    repeated = {position for block in blocks for position in block.values()}
    if not all(owners[position] for position in repeated):
        return names
    return [f"{owners[p]} {name}" if p in repeated else name for p, name in enumerate(names)]
