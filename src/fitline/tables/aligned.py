"""Columns that are set apart by spaces."""

import re
from collections import Counter
from collections.abc import Iterator
from unicodedata import east_asian_width

import numpy as np

from fitline.tables.records import Record
from fitline.tables.spelling import Look, look

_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_Word = tuple[str, int, int]  # with the screen columns where it starts and ends


class Spacing:
    """How to split the lines of one file, learned from its first lines.

    Where the columns line up, a word's place decides its column. That keeps a name with a space
    in one cell, and keeps an empty cell from shifting the cells after it.
    """

    def __init__(self, lines: list[str]) -> None:
        placed = [words for words in map(_words, lines) if words]
        counts = [len(words) for words in placed if _is_mostly_values(words)]
        self.count = Counter(counts or map(len, placed)).most_common(1)[0][0] if placed else 0
        self.spans = _spans(placed)
        self.is_regular = len(set(counts)) == 1 and len(self.spans) <= self.count
        if self.is_regular and len(self.spans) < self.count:
            self.spans = []

    def records(self, lines: list[str]) -> Iterator[Record]:
        for number, line in enumerate(lines):
            cells = line.split()
            is_plain = '"' not in line and "#" not in line
            if not (is_plain and self.is_regular and len(cells) == self.count):
                cells = self._split(line)
            yield Record(number, cells)

    def _split(self, line: str) -> list[str]:
        words = _words(line)
        if len(words) == self.count + 1 and words[0][0] == "#":
            words = words[1:] if not _is_mostly_values(words) else [(line, 0, 1)]
        if not self.spans or (self.is_regular and len(words) == self.count):
            spaced = re.split(r"\s{2,}|\t", line.strip())
            fits = len(spaced) == self.count != len(words)
            return spaced if fits else [word for word, _, _ in words]
        cells = [""] * len(self.spans)
        for word, start, end in words:
            overlaps = [min(end, right) - max(start, left) for left, right in self.spans]
            column = overlaps.index(max(overlaps))
            cells[column] = f"{cells[column]} {word}".lstrip()
        return cells


def _words(line: str) -> list[_Word]:
    line = line.expandtabs()
    edges = list(range(len(line) + 1))
    if not line.isascii():
        widths = (1 + (east_asian_width(letter) in "WF") for letter in line)
        edges = np.cumsum([0, *widths]).tolist()
    return [
        (_unquoted(found[0]), edges[found.start()], edges[found.end()])
        for found in _WORD.finditer(line)
    ]


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == '"' else word


def _is_mostly_values(words: list[_Word]) -> bool:
    return 2 * sum(look(word) is not Look.TEXT for word, _, _ in words) >= len(words)


def _spans(placed: list[list[_Word]]) -> list[tuple[int, int]]:
    """The stretches of screen columns that the data fills; none if the lines do not line up."""
    data = [words for words in placed if _is_mostly_values(words)]
    if len(data) < 2:
        return []
    ink = np.zeros(max(words[-1][2] for words in data) + 2, dtype=bool)
    for _, start, end in (word for words in data for word in words):
        ink[start + 1 : end + 1] = True
    edges = np.flatnonzero(np.diff(ink)).tolist()
    spans = list(zip(edges[::2], edges[1::2], strict=True))
    # Two numbers in one stretch mean that single spaces, and not places, part the columns.
    for words in data:
        starts = [start for word, start, _ in words if look(word) is Look.VALUE]
        stretches = np.searchsorted(edges, starts, side="right")
        if len(set(stretches.tolist())) < len(starts):
            return []
    return spans if len(spans) > 1 else []
