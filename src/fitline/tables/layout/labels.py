"""The words by which a row calls itself a summary. They say what to check, and decide nothing."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from fitline.tables.spelling import UNSAVED, narrow_cell

# Each set of statistics with its words, in lower case and without spaces or punctuation.
_PLAIN = {
    # A row of totals often shows the mean of a column that cannot be added.
    "sum mean": "total totals subtotal subtotals grandtotal grandtotals totale totales totaal sum "
    "summe summa somme suma soma gesamt insgesamt gesamtsumme zwischensumme итого всего "
    "合计 合計 总计 總計 小计 小計 共计 共計 累计 累計 总和 總和 总数 總數 总分 總分 汇总 全国",
    "mean": "average averages avg mean means mittelwert durchschnitt moyenne promedio среднее "
    "平均值 平均数 平均數 平均分 平均 均值",
    "median": "median 中位数 中位數",
    "sd population_sd": "sd std stdev stddev standarddeviation 标准差 標準差",
}
# These are more often names, codes or answers: Max, SE for Sweden, N for no.
_EVERYDAY = {
    "sum mean": "all overall 全部 全体",
    "count": "n count 样本量",
    "min": "min minimum 最小 最小值 最低 最低分",
    "max": "max maximum 最大 最大值 最高 最高分",
    "variance": "var variance samplevariance 方差",
    "se": "se sem stderr stderror standarderror 标准误 標準誤",
    "range": "range 极差",
    "": "cv rsd coefficientofvariation mode skew skewness kurt kurtosis iqr q1 q3 25% 50% 75% ci "
    "95ci 众数 偏度 峰度 变异系数",
}
_STATISTICS = {
    word: tuple(statistics.split())
    for statistics, words in (*_PLAIN.items(), *_EVERYDAY.items())
    for word in words.split()
}
_ANY = ("sum", "mean", "median", "sd", "population_sd", "se", "min", "max")
_PLAIN_WORDS = frozenset(" ".join(_PLAIN.values()).split())
# Two quick searches that every plain label passes: for a fragment, and for it as a word.
_FRAGMENTS = ["tota", "sum", "som", "gesamt", "aver", "avg", "mean", "mittel", "durchs", "moyen"]
_FRAGMENTS += ["medi", "sd", "s.d", "std", "dev", "того", "сего", "реднее", "全国", "中位"]
_FRAGMENTS += [*"计計总總均差"]
_AS_WORD = "(?i)(?:^|[^a-z])(?:{}|s.d|dev|deviation)(?:[^a-z]|$)|[^ -~]".format(
    "|".join(filter(str.isascii, sorted(_PLAIN_WORDS)))
)
_SAMPLE = 1000
_LONGEST = 80  # characters; a longer cell is prose


class Label(NamedTuple):
    """Labels that are equal stand or fall together, as "East total" and "West total" do."""

    word: str
    is_whole: bool  # the word is all that the cell says

    @property
    def statistics(self) -> tuple[str, ...]:
        return _STATISTICS.get(self.word, _ANY)

    @property
    def is_plain(self) -> bool:
        return self.word in _PLAIN_WORDS or not self.is_known

    @property
    def is_known(self) -> bool:
        """If not, the word is a cell that recurs in rows that seem to sum up others."""
        return self.word in _STATISTICS

    @property
    def is_total_or_mean(self) -> bool:
        return self.word in _PLAIN_WORDS and "mean" in self.statistics


@lru_cache(1024)
def label_of(cell: str) -> Label | None:
    # The SUM of a formula that was saved without its result says nothing of its row.
    if len(cell) > _LONGEST or cell.startswith(UNSAVED):
        return None
    text = narrow_cell(cell).lower()
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=\S) *\(.*\)", "", text))
    joined = text.strip() if text.endswith("%") else "".join(words)
    if joined in _STATISTICS:
        return Label(joined, True)
    words = re.findall(r"[^\W\d_]+", text)
    if not text.isascii():  # Chinese has no spaces between its words
        ends = (end for word in words for size in (3, 2) for end in (word[:size], word[-size:]))
        words += [end for end in ends if not end.isascii()]
    return next((Label(word, False) for word in words if word in _PLAIN_WORDS), None)


def plain_labels(column: pl.Series) -> dict[Label, list[str]]:
    """The plain labels in a column of text, each with the cells that spell it."""
    # Where a column repeats itself, finding its distinct cells is quicker than any search.
    if len(column) > _SAMPLE and 2 * column.head(_SAMPLE).n_unique() < _SAMPLE:
        column = column.unique()
    cells = column.filter(column.str.contains_any(_FRAGMENTS, ascii_case_insensitive=True))
    if cells.is_empty():
        return {}
    cells = cells.unique()
    cells = cells.filter(cells.str.contains(_AS_WORD))
    found = defaultdict(list)
    # Without their numbers, "Week 1 total" and all that follow it are looked up once.
    for cell, stem in zip(cells, cells.str.replace_all("[0-9]+", "0"), strict=True):
        if (label := label_of(stem)) and label.is_plain:
            found[label].append(cell)
    return found
