"""Value labels: the words that Stata and SPSS files attach to a column's codes."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

import polars as pl

from fitline.messages import Message

Code = float | str
MOST_CODES = 10_000  # a column with more distinct values is not named by its labels
MOST_NAMED = 6  # labelled values in a note


class Coding:
    """How one labelled column reads: as categories named by its labels, or as its codes.

    `codes` are its distinct values. `listed` are the codes and labels that the user calls missing.
    With `wants_labels` None, the codes and the labels decide.
    """

    def __init__(
        self,
        labels: Mapping[Code, str],
        codes: Collection[Code],
        listed: Collection[str],
        wants_labels: bool | None,
    ) -> None:
        self.listed = {
            code
            for code in {*labels, *codes}
            if spelled(code) in listed or labels.get(code, spelled(code)).strip() in listed
        }
        self.labels = {code: labels[code].strip() for code in labels.keys() - self.listed}
        self.codes = set(codes) - self.listed
        if wants_labels is None:
            wants_labels = self._are_categories()
        self.levels = self._levels() if wants_labels and len(codes) <= MOST_CODES else None

    def applied(self, cells: pl.Series, missing: Counter[str]) -> pl.Series:
        cells = as_codes(cells)
        for code in self.listed:
            is_listed = (cells == code).fill_null(False)
            missing[spelled(code)] += int(is_listed.sum())
            cells = cells.set(is_listed, None)
        if self.levels is None:
            return cells
        kind = pl.Enum(self.levels.values())
        return cells.replace_strict(self.levels, default=None, return_dtype=kind)

    def notes(self, column: str) -> list[Message]:
        if self.levels is not None:
            return [Message("formats.read_labels", column=column)]
        used = sorted(self._named() & self.codes)
        named = [f"{spelled(code)} = {self.labels[code]}" for code in used[:MOST_NAMED]]
        named += ["…"] * (len(used) > MOST_NAMED)
        return [Message("formats.read_codes", column=column, labels=named)] if used else []

    def _named(self) -> set[Code]:
        return {code for code, label in self.labels.items() if not _is_code(label, code)}

    def _are_categories(self) -> bool:
        """An amount often has a few labels: 99 is "99 or more", or the ends of a scale are named.

        So most of the codes must have a label that says more than the code itself.
        """
        named = self._named()
        return len(named) > 1 and (2 * len(named & self.codes) > len(self.codes) or not self.codes)

    def _levels(self) -> dict[Code, str]:
        """Each code's level, in the order of the codes. Codes that share a label stay apart."""
        codes = sorted(self.codes.union(self.labels))
        levels = {code: self.labels.get(code) or spelled(code) for code in codes}
        while len(uses := Counter(levels.values())) < len(levels):
            levels = {
                code: level if uses[level] == 1 else f"{level} ({spelled(code)})"
                for code, level in levels.items()
            }
        return levels


def as_codes(cells: pl.Series) -> pl.Series:
    return cells if cells.dtype == pl.String else cells.cast(pl.Float64)


def spelled(code: Code) -> str:
    return code if isinstance(code, str) else repr(float(code)).removesuffix(".0")


def _is_code(label: str, code: Code) -> bool:
    """Whether a label only repeats its code, as "7", "07" and "7." do."""
    if isinstance(code, str) or not re.fullmatch(r"\s*[-+]?\d+\.?\d*\s*", label):
        return label.strip() in ("", code)
    return float(label) == code
