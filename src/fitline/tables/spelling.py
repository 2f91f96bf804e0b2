"""How people spell cells. Every pattern here means the same to Python's `re` and to polars."""

import re
from enum import Enum

import polars as pl

# Stands for the point of a number that a workbook stores as a number, so that it is still a
# decimal mark in a column whose text cells use decimal commas.
STORED_POINT = "\u2396"
UNSAVED = "\u2400"  # begins a formula that a workbook holds without its result
SPACES = " \t\r\n\v\f\0\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"

ERROR_CELLS = frozenset(
    "#DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #BUSY! "  # noqa: SIM905
    "#UNKNOWN! #PYTHON! #GETTING_DATA #DATA! #ERROR! "
    # As Excel saves them in German, French, Spanish, Portuguese, Italian and Dutch.
    "#NV #WERT! #BEZUG! #ZAHL! #VALEUR! #NOM? #NOMBRE! #N/D #¡DIV/0! #¡VALOR! #¡REF! #¡NUM! "
    "#¿NOMBRE? #VALOR! #NOME? #NÚM! #VALORE! #RIF! #N/B #DEEL/0! #WAARDE! #VERW! #NAAM? "
    "#GETAL!".split()
)
# What programs write for a gap in text, and nobody calls a category.
MISSING_LABELS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NULL", "\\N", "?"})
# These are categories in text even where they are gaps among numbers.
NEGATIVE_LABELS = frozenset("none nil - -- — —— 无 無".split())  # noqa: SIM905
# Compared in lower case, after `narrow`.
MISSING_VALUES = frozenset(
    "na n/a #n/a n.a. n.a <na> nan -nan nat null (null) none nil missing \\n - -- --- — —— . .. "  # noqa: SIM905
    "... … …… ? ?? ??? / 无 無 空 缺 缺失 暂无 暫無".split()
) | {"", *(cell.lower() for cell in ERROR_CELLS), *("*" * count for count in range(1, 21))}

CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₫฿₪]|USD|EUR|GBP|CNY|RMB|JPY|CHF|HKD|TWD|CAD|AUD|INR|Rs\.?|Rp)"
UNIT = (
    r"(?:[kmµμun]?g|[kcmµμn]?m[23²³]?|[mµμd]?[lL]|K[Gg]|CM|lbs?|oz|in|ft|mi|[mµμn]?s|sec|min|h|"
    r"hrs?|hours?|days?|years?|yrs?|°[CF]?|[℃℉㎡㎏㎝]|[kM]?(?:W|Wh|Hz|Pa|J|cal)|m?V|mA|[KMGT]B|ppm|"
    r"mph|mpg|bpm|mmHg|[a-zµμ]{1,4}/[a-zA-Z]{1,3}[23²³]?|kr|zł|Kč|[万萬亿億千]?[元人吨噸]|[万萬亿億]|"
    r"[千公毫]?克|公?斤|(?:平方|立方)?[千厘毫]?米|公里|公分|毫?升|[岁歲天秒度个個件次亩分]|小时|分钟)"
)

# Not NFKC, which would turn 10² into 102.
_NARROW = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
_NARROW |= dict.fromkeys("\xa0\u2007\u2009\u202f\u3000", " ") | dict.fromkeys("−–‐‑﹣", "-")
_NARROW |= {"’": "'", "￥": "¥", "￡": "£", "﹪": "%"}
_NARROW_TABLE = str.maketrans(_NARROW)

YEAR = "(?:1[89]|20)[0-9]{2}"
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    "sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_VALUE = re.compile(
    rf"[-+(']*(?:{CURRENCY} ?)?-?[.,]?[0-9][0-9.,' {STORED_POINT}]*(?:[eE][-+]?[0-9]+)?"
    rf" ?(?:[%‰]|{CURRENCY}|{UNIT})?[-)]?"
    r"|[0-9]{1,4} ?[-/.年] ?[0-9]{1,2}(?: ?[-/.月] ?[0-9]{0,4}[日号.]?)?(?:[ T].*:.*)?"
    rf"|(?i:(?:[0-9]{{1,2}}[- ]?)?{MONTH}[-., ]*[0-9][-0-9,: ]*|[-+]?inf|true|false)"
)


class Look(Enum):
    """What one cell looks like. It guides the search for the header and for footnotes."""

    EMPTY = 0
    MISSING = 1
    VALUE = 2
    TEXT = 3


def look(cell: str) -> Look:
    if not cell:
        return Look.EMPTY
    cell = narrow_cell(cell)
    if cell.startswith(UNSAVED) or (len(cell) < 64 and _VALUE.fullmatch(cell)):
        return Look.VALUE
    return Look.MISSING if cell.lower() in MISSING_VALUES else Look.TEXT


def is_missing_value(cell: str) -> bool:
    """Whether the cell is a gap in a column of numbers, dates or truth values."""
    return narrow_cell(cell).strip(SPACES).lower() in MISSING_VALUES


def narrow_cell(cell: str) -> str:
    """Full-width characters, typographic minus signs and no-break spaces as plain ASCII."""
    return cell if cell.isascii() else cell.translate(_NARROW_TABLE)


def narrow(text: pl.Series) -> pl.Series:
    """`narrow_cell` on a whole column, stripped."""
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.replace_many(list(_NARROW), list(_NARROW.values()))
    return text.str.strip_chars(SPACES)


def as_text(column: pl.Series) -> pl.Series:
    """A column of raw cells as text. A stored 4.0 reads "4", as a spreadsheet shows it."""
    if not column.dtype.is_float():
        return column.cast(pl.String)
    return column.cast(pl.String).str.strip_suffix(".0").str.replace(r"\.", STORED_POINT)


def shown(cell: str) -> str:
    """A cell as a message quotes it."""
    cell = cell.strip(SPACES + UNSAVED).replace(STORED_POINT, ".")
    return cell if len(cell) <= 60 else cell[:60] + "…"
