"""The # comments above a table, one of which may be its header."""

import re
from collections.abc import Sequence
from itertools import takewhile

from fitline.tables.grid import Row
from fitline.tables.names import name_key
from fitline.tables.spelling import Look, look

_PROSE = re.compile(r"[.:：。](?: |$)|(?i:\b(?:the|and|are|were|was|is|of|from|with)\b)")


def split_comments(
    top: list[Row], header: int | None, wanted: Sequence[str]
) -> tuple[list[Row], Row | None, list[Row]]:
    """The opening comments, the one that is the header, and the rows that are no comments."""
    comments = list(takewhile(_may_open_as_comment, top))
    comments = comments if len(comments) < len(top) else []
    rows = [row for row in top[len(comments) :] if not row.is_remark() or row.number == header]
    named = _commented_header(comments, rows, header, wanted)
    return [row for row in comments if row is not named], named, rows


def _may_open_as_comment(row: Row) -> bool:
    """At the top of a file any row after a # is a comment, but for #7, #N/A and a colour."""
    text = row.first()[1]
    is_value = look(text) is Look.MISSING or re.match(r"#(?:\d|(?i:[0-9a-f]{6})$)", text)
    return row.is_rule() or (text.startswith("#") and not is_value)


def _commented_header(
    comments: list[Row], rows: list[Row], given: int | None, wanted: Sequence[str]
) -> Row | None:
    """The comment above the table that names its columns, as in "# x y", if there is one."""
    comments = [row for row in reversed(comments) if not row.is_rule()]
    if given is not None or not (comments and rows) or names_no_header(wanted):
        return next((row for row in comments if row.number == given), None)
    keys = set(map(name_key, wanted))

    def matches(row: Row) -> int:
        return len(keys.intersection(name_key(cell.lstrip("#")) for cell in row.cells))

    width = max(row.filled() for row in rows[:5])
    fitting = [row for row in comments if row.filled() == width]
    best = max(fitting, key=matches, default=None)
    if best and matches(best) > max(map(matches, rows)):
        return best
    last = comments[0]
    has_header = not rows[0].has_value() and rows[0].filled() == width
    if has_header and (last.is_comment() or len(comments) > 1):
        return None
    if not last.is_comment():  # "#,name,x" or "# of rooms,price", but not "#Station,5"
        return None if last.filled() == 2 and look(last.cells[-1]) is Look.VALUE else last
    is_prose = _PROSE.search(" ".join(last.cells)) or last.has_value()
    return last if last in fitting and not is_prose else None


def uncommented(row: Row, wanted: Sequence[str]) -> Row:
    """The header without its #, unless that is part of a name such as "# of rooms"."""
    position, text = row.first()
    name = text.lstrip("# ")
    if row.is_comment() or name_key(name) in map(name_key, wanted):
        return Row(row.number, [*row.cells[:position], name, *row.cells[position + 1 :]])
    return row


def names_no_header(wanted: Sequence[str]) -> bool:
    """Whether the formula has only the names V1, V2 and so on."""
    return bool(wanted) and all(re.fullmatch(r"[Vv]\d+", name) for name in wanted)
