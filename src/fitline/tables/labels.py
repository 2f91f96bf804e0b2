"""The words by which a row calls itself a summary. They say what to check, and decide nothing."""

import re
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from fitline.tables.spelling import narrow_cell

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
    "": "cv rsd mode skew skewness kurt kurtosis iqr q1 q3 众数 偏度 峰度 变异系数",
}
_STATISTICS = {
    word: tuple(statistics.split())
    for statistics, words in (*_PLAIN.items(), *_EVERYDAY.items())
    for word in words.split()
}
_PLAIN_WORDS = " ".join(_PLAIN.values()).split()
# Two quick searches that every plain label passes: for a fragment, and for it as a word.
_FRAGMENTS = ["tota", "sum", "som", "gesamt", "aver", "avg", "mean", "mittel", "durchs", "moyen"]
_FRAGMENTS += ["medi", "sd", "s.d", "std", "dev", "того", "сего", "реднее", "全国", "中位"]
_FRAGMENTS += [*"计計总總均差"]
_AS_WORD = "(?i)(?:^|[^a-z])(?:{}|s.d|dev|deviation)(?:[^a-z]|$)|[^ -~]".format(
    "|".join(filter(str.isascii, _PLAIN_WORDS))
)
_LONGEST = 80  # characters; a longer cell is prose


class Label(NamedTuple):
    """Labels that are equal stand or fall together, as "East total" and "West total" do."""

    word: str
    is_whole: bool  # the word is all that the cell says

    @property
    def statistics(self) -> tuple[str, ...]:
        return _STATISTICS[self.word]

    @property
    def is_plain(self) -> bool:
        return self.word in _PLAIN_WORDS

    @property
    def is_total_or_mean(self) -> bool:
        return self.is_plain and "mean" in self.statistics


@lru_cache(1024)
def label_of(cell: str) -> Label | None:
    if len(cell) > _LONGEST:
        return None
    text = narrow_cell(cell).lower()
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=\S) *\(.*\)", "", text))
    if (joined := "".join(words)) in _STATISTICS:
        return Label(joined, True)
    words = re.findall(r"[^\W\d_]+", text)
    # Chinese has no spaces between its words.
    ends = {end for word in words for size in (2, 3) for end in (word[:size], word[-size:])}
    found = (w for w in _PLAIN_WORDS if w in words or (not w.isascii() and w in ends))
    return next((Label(word, False) for word in found), None)


def labels_in(column: pl.Series, everyday: bool) -> dict[str, Label]:
    """The column's cells that are plain labels, or with `everyday` any labels."""
    if column.dtype != pl.String:
        return {}
    cells = column.filter(column.str.contains_any(_FRAGMENTS, ascii_case_insensitive=True))
    if len(cells):
        cells = cells.unique()
        cells = cells.filter(cells.str.contains(_AS_WORD))
    if everyday:
        others = column.unique()
        bare = others.str.to_lowercase().str.replace_all(r"\(.*\)|\W", "")
        cells = pl.concat([cells, others.filter(bare.is_in(list(_STATISTICS)))])
    found = {cell: label_of(cell) for cell in cells}
    return {cell: label for cell, label in found.items() if label and (everyday or label.is_plain)}
