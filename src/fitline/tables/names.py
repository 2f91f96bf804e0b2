"""Matching the name that a user typed to a column's name."""

import unicodedata
from collections.abc import Sequence

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u2060\ufeff"))


def find_name(name: str, names: Sequence[str]) -> str | None:
    """The exact match, else the only match ignoring spacing and width, and then letter case."""
    if name in names:
        return name
    for key in (_unspaced, name_key):
        wanted = key(name)
        matches = {candidate for candidate in names if key(candidate) == wanted}
        if len(matches) == 1:
            return matches.pop()
    return None


def name_key(name: str) -> str:
    """What is left of a name without letter case, spacing (underscores too) and width."""
    return _unspaced(name).replace("_", "").casefold() or name


def clean_name(cell: str) -> str:
    """A header cell on one line, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())


def _unspaced(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).translate(_INVISIBLE).split())
