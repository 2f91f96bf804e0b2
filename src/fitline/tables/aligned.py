"""Columns that are set apart by spaces."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple
from unicodedata import east_asian_width

import numpy as np

from fitline.tables.records import Record
from fitline.tables.spelling import Look, look

_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_GAP = re.compile(r"\s{2,}|\t")


class _Word(NamedTuple):
    text: str
    start: int  # in screen columns
    end: int


class Spacing:
    """How to split the lines of one file, learned from its first lines.

    Where the columns line up, a word's place decides its column. That keeps a name with a space
    in one cell, and keeps an empty cell from shifting the cells after it.
    """

    def __init__(self, lines: list[str]) -> None:
        lines = [line for line in lines if line.strip()]
        data = [line for line in lines if _is_data(_words(line))] or lines
        self.spans = _spans([_words(line) for line in data])
        by_word = Counter(len(_words(line)) for line in data)
        by_gap = Counter(len(_phrases(line)) for line in data)
        has_wide_gaps = len(by_gap) == 1 and all(map(_has_one_value_a_phrase, data))
        counts = by_gap if has_wide_gaps else by_word
        self.count = counts.most_common(1)[0][0] if counts else 0
        self.is_regular = len(counts) == 1 and len(self.spans) <= self.count
        if len(self.spans) < self.count and (self.is_regular or len(self.spans) < min(counts)):
            self.spans = []

    def records(self, lines: list[str]) -> Iterator[Record]:
        for number, line in enumerate(lines):
            cells = line.split()
            is_plain = '"' not in line and "#" not in line
            if not (is_plain and self.is_regular and len(cells) == self.count):
                cells = self._split(line)
            yield Record(number, cells)

    def _split(self, line: str) -> list[str]:
        words, phrases = _words(line), _phrases(line)
        texts = [word.text for word in words]
        width = len(self.spans) or self.count
        if texts[:1] == ["#"]:
            return texts[1:] if len(texts) == width + 1 and not _is_data(words) else [line]
        if self.is_regular or not self.spans:
            if len(texts) == width:
                return texts
            if line.count('"') == 2 * len(texts) == 2 * (width - 1):
                return ["", *texts]  # R writes no name above its row names
        if len(phrases) == width and _has_one_value_a_phrase(line):
            return phrases
        if len(phrases) == 1 and len(texts) != width and not _is_data(words):
            return phrases  # a title or a footnote
        if not self.spans:
            return texts
        cells = [""] * width
        for text, start, end in words:
            overlaps = [min(end, right) - max(start, left) for left, right in self.spans]
            column = overlaps.index(max(overlaps))
            if look(cells[column]) is look(text) is Look.VALUE:
                return texts  # out of line, and "12 500" must not become one number
            cells[column] = f"{cells[column]} {text}".lstrip()
        return cells


def _words(line: str) -> list[_Word]:
    line = line.expandtabs()
    edges = list(range(len(line) + 1))
    if not line.isascii():
        widths = (1 + (east_asian_width(letter) in "WF") for letter in line)
        edges = np.cumsum([0, *widths]).tolist()
    found = _WORD.finditer(line)
    return [_Word(_unquoted(word[0]), edges[word.start()], edges[word.end()]) for word in found]


def _phrases(line: str) -> list[str]:
    return [_unquoted(phrase) for phrase in _GAP.split(line.strip())]


def _unquoted(word: str) -> str:
    return word[1:-1] if re.fullmatch('"[^"]*"', word) else word


def _has_one_value_a_phrase(line: str) -> bool:
    """Whether no number stands a single space from the word before it, as in a tight table."""
    phrases = _phrases(line)
    inner = [word for phrase in phrases[1:] for word in phrase.split()[1:]]
    return (
        len(phrases) > 1
        and not any(look(word) is Look.VALUE for word in inner)
        and (sum(look(word) is Look.VALUE for word in phrases[0].split()) < 2)
    )


def _is_data(words: list[_Word]) -> bool:
    """Whether the line is mostly values, or has one set apart, unlike a title or a header."""
    is_value = [look(word.text) is not Look.TEXT for word in words]
    is_apart = [after.start - before.end > 1 for before, after in pairwise(words)]
    return 2 * sum(is_value) >= len(words) or any(
        map(all, zip(is_value[1:], is_apart, strict=True))
    )


def _spans(data: list[list[_Word]]) -> list[tuple[int, int]]:
    """The stretches of screen columns that the data fills; none if the lines do not line up."""
    if len(data) < 2:
        return []
    ink = np.zeros(max(words[-1].end for words in data) + 2, dtype=bool)
    for words in data:
        for before, word in zip([None, *words], words, strict=False):
            # The words of a name such as "New York" are one stretch.
            is_joined = (
                before is not None
                and word.start - before.end == 1
                and look(before.text) is look(word.text) is Look.TEXT
            )
            ink[word.start + 1 - is_joined : word.end + 1] = True
    edges = np.flatnonzero(np.diff(ink)).tolist()
    # Two numbers in one stretch mean that single spaces, and not places, part the columns.
    for words in data:
        starts = [word.start for word in words if look(word.text) is Look.VALUE]
        if len(set(np.searchsorted(edges, starts, side="right").tolist())) < len(starts):
            return []
    return list(zip(edges[::2], edges[1::2], strict=True)) if len(edges) > 2 else []
