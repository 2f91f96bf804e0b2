"""Which rows of a table are summaries of its other rows.

A row is a summary if its numbers are a statistic of the rows directly above or below it, and that
is too unlikely to be chance. A label makes less evidence enough, and its rows pool theirs.
"""

import math
from collections import Counter, defaultdict
from enum import Enum
from itertools import pairwise

import numpy as np

from fitline.arrays import Bools, Ints
from fitline.tables.layout.arithmetic import Runs
from fitline.tables.layout.outline import TRIALS, Key, Outline

# The chance of an agreement, times the factors below, must be this small to leave a row out,
SURE = 1.5e-6
DOUBTFUL = 3e-5  # and this small to stop and ask.
_LABEL = 1e-3
_SIGN = 1e-3  # a last row that is set apart, or another summary next to the row
_AT_AN_END = 0.01
_INSIDE = 10  # rows without a label, in the middle of the table
WORTH_A_LOOK = 0.02  # an agreement without a label that is likelier than this is not looked into
_ANYWHERE = 1e-4  # the same where many are tried: any row without a label, or a run of any length
_SHORT_RUNS = 30  # such runs are tried up to this length


class RowRole(Enum):
    DATA = 0
    SUMMARY = 1
    DOUBTFUL = 2


class Judge:
    """The `verdicts` on an outline's entries, and the keys that are `proven` to mark summaries."""

    def __init__(self, outline: Outline, tries_all: bool) -> None:
        """Without `tries_all`, a row that has no label is tried only at the table's ends."""
        self.outline, self.keys, self.tries_all = outline, outline.keys, tries_all
        self.last = len(self.keys) - 1 if outline.is_whole else -1
        # The labelled rows that end the table start here.
        self.foot = len(self.keys)
        while outline.is_whole and self.foot and self.keys[self.foot - 1]:
            self.foot -= 1
        self.members: defaultdict[Key, list[int]] = defaultdict(list)
        for index in np.flatnonzero(outline.is_single):
            self.members[self.keys[index]].append(int(index))
        self.verdicts: dict[int, RowRole] = {}
        self.proven: set[Key] = set()
        # A row that agreed by chance was wrongly missing from the sums, so add up once more.
        for _ in range(2):
            self.chances = self._walk()
            self._decide()
            if self.summaries() == {i for i, c in self.chances.items() if c <= 1}:
                break

    def summaries(self) -> set[int]:
        return {index for index, verdict in self.verdicts.items() if verdict is RowRole.SUMMARY}

    def _walk(self) -> dict[int, float]:
        """Each row's chance, from the top down. A row that agrees is no term of later sums."""
        chances: dict[int, float] = {}
        is_term = np.ones(len(self.keys), dtype=bool)
        tried, agreed = Counter[Key](), Counter[Key]()
        is_past_merged = False
        for index, key in enumerate(self.keys):
            is_past_merged |= not self.outline.is_single[index]
            # A label that has had its trials needs no more, unless they are cheap and it passed.
            is_settled = bool(key) and tried[key] >= TRIALS
            is_settled &= is_past_merged or 4 * agreed[key] < tried[key]
            is_term[index] = not is_settled or 2 * agreed[key] <= tried[key]
            is_due = self.outline.is_single[index] and not is_settled and (key or self.tries_all)
            if not (is_due or index in (0, self.last)):
                continue
            chance = self._chance(index, is_term)
            if is_settled and chance > 1:
                continue
            chances[index] = chance
            tried[key] += 1
            agreed[key] += chance <= 1
            has_no_formula = bool(key) and not key[0][1].statistics
            if index in self.verdicts:
                is_term[index] = self.verdicts[index] is RowRole.DATA
            else:
                is_term[index] = is_term[index - 1] if has_no_formula else chance > 1
        return chances

    def _chance(self, index: int, is_term: Bools) -> float:
        key, own = self.keys[index], self.outline.terms[index, 3]
        if key:
            statistics = tuple(name for _, label in key for name in label.statistics)
        else:
            follows = index and not is_term[index - 1]
            statistics = ("sum", "mean", "sd") if follows else ("sum", "mean")
        sides = [np.flatnonzero(is_term[:index])[::-1]]
        if _is_plain(key) or not index:
            below = range(index + 1, len(self.keys))
            sides.append(np.array([i for i in below if not _is_plain(self.keys[i])], dtype=int))
        best = math.inf
        for side in filter(len, sides):
            bounded = self._bounded_runs(index, side, is_term)
            lengths = np.union1d(bounded, np.arange(1, min(len(side), _SHORT_RUNS) + 1))
            runs = Runs(self.outline.terms[side], lengths)
            chances = runs.chances(own, statistics, bool(key))
            is_bounded = np.isin(lengths, bounded)
            chances = np.where(is_bounded, chances * len(bounded), chances * len(lengths))
            if statistics in (("min",), ("max",)) and (runs.terms[:, 3] == own).all(axis=1).any():
                chances[np.isfinite(chances)] = 1  # a copy of one row says nothing of the others
            counts = np.isfinite(chances) & (is_bounded | (chances < _ANYWHERE))
            counts &= bool(key) | (runs.count.max(axis=1) > 2)  # two rows add up too easily
            if counts.any():
                best = min(best, chances[counts].min(), 1)
            elif _is_plain(key) and "sum" in statistics:
                is_near = Runs(runs.terms, bounded).is_near_sum(own)
                best = min(best, 1 if is_near else math.inf)
        limit = WORTH_A_LOOK if index in (0, self.last) else _ANYWHERE
        return best if key or best < limit else math.inf

    def _bounded_runs(self, index: int, side: Ints, is_term: Bools) -> Ints:
        """The lengths of the runs up to a summary, a label, a blank row or the table's edge."""
        key, nearest = self.keys[index], int(side[0])
        beyond = range(nearest - 1, -1, -1) if nearest < index else range(nearest, len(self.keys))
        apart = self.outline.is_apart
        edges = [
            next((i for i in beyond if not is_term[i] or _is_plain(self.keys[i])), None),
            next((i for i in beyond if not is_term[i]), None),
            next((i for i in beyond if self.keys[i] == key), None) if key else None,
            next((i for i in beyond if i > nearest - len(side) and apart[i + (i < index)]), None),
        ]
        reach = np.abs(side - index)
        lengths = {int(np.sum(reach < abs(edge - index))) for edge in edges if edge is not None}
        return np.array(sorted((lengths | {len(side)}) - {0}))

    def _decide(self) -> None:
        self.verdicts = dict.fromkeys(self.chances, RowRole.DATA)
        self.proven = set()
        for key, members in self.members.items():
            tried = [index for index in members if index in self.chances]
            if key:
                self._decide_label(key, tried)
            else:
                self._decide_unlabelled([i for i in tried if self.chances[i] <= 1])
        # Not every statistic can be checked: a skewness under each mean, or a mean of the means.
        summaries = self.summaries()
        for key, members in self.members.items():
            may_follow = len(members) > 1 and not any(label.is_total_or_mean for _, label in key)
            is_closing = members[0] >= self.foot
            if key in self.proven:
                members = [
                    index for index in members if index >= self.foot and index not in summaries
                ]
            elif not (key and (may_follow or is_closing)):
                continue
            if all(index - 1 in summaries for index in members):
                self.verdicts |= dict.fromkeys(members, RowRole.SUMMARY)
                self.proven.add(key)
                summaries.update(members)

    def _decide_unlabelled(self, agreeing: list[int]) -> None:
        inside, ends = [], []
        for previous, index in pairwise([-1, *agreeing]):
            if index in (0, self.last):
                ends.append(min(1, self.chances[index] * self._place(index)))
            else:  # each row since the previous one had its try
                inside.append(min(1, self.chances[index] * (index - previous)))
        alone = math.prod(inside) * _INSIDE if inside else 1
        verdict = _verdict(alone * math.prod(ends))
        # A true total at the end is no reason to leave out a row above it. And in a long table
        # more summaries will follow, where they cannot be told from data.
        is_long = len(inside) > 1 and not all(self.outline.is_single)
        if verdict is RowRole.SUMMARY and inside and (alone > DOUBTFUL or is_long):
            verdict = RowRole.DOUBTFUL
        self.verdicts |= dict.fromkeys(agreeing, verdict)

    def _decide_label(self, key: Key, tried: list[int]) -> None:
        is_named = any(label.is_total_or_mean for _, label in key)
        is_whole = any(label.is_total_or_mean and label.is_whole for _, label in key)
        voters = [index for index in tried if self.outline.terms[index, 0].any()]
        agreeing = [index for index in voters if self.chances[index] <= 1]
        if len(tried) == 1 and tried[0] >= self.foot > 0 and is_named:
            # The table's one total or average, where it belongs.
            stands_out = any(self.outline.is_apart[self.foot : tried[0] + 1]) or not voters
            if agreeing or stands_out:
                self.verdicts[tried[0]] = RowRole.SUMMARY
            elif is_whole and self.foot > 1:
                self.verdicts[tried[0]] = RowRole.DOUBTFUL
        elif 2 * len(agreeing) > len(voters):
            odds = math.prod(self.chances[index] for index in agreeing)
            odds *= math.comb(len(voters), len(agreeing)) * min(map(self._place, agreeing))
            verdict = _verdict(odds * (_LABEL if key[0][1].is_known else _INSIDE))
            self.verdicts |= dict.fromkeys(tried, verdict)
            if verdict is RowRole.SUMMARY:
                self.verdicts |= dict.fromkeys({*voters} - {*agreeing}, RowRole.DOUBTFUL)
                self.proven.add(key)
        else:
            # The label is a category's, but a table that lists the firm Total may have a total.
            for index in agreeing:
                place = _AT_AN_END if index == self.last else _INSIDE
                self.verdicts[index] = _verdict(self.chances[index] * len(voters) * place)

    def _place(self, index: int) -> float:
        """The factor for where the row stands."""
        key = self.keys[index]
        neighbours = (i for i in (index - 1, index + 1) if self.chances.get(i, math.inf) <= 1)
        if key and any(self.keys[i] not in ((), key) for i in neighbours):
            return _SIGN
        if index == self.last and (self.outline.is_apart[index] or self.outline.ends_bare):
            return _SIGN
        if key:
            return _AT_AN_END if index >= self.foot and _is_plain(key) else 1
        return _AT_AN_END if index in (0, self.last) else 1


def _is_plain(key: Key) -> bool:
    return bool(key) and key[0][1].is_plain


def _verdict(odds: float) -> RowRole:
    if odds <= SURE:
        return RowRole.SUMMARY
    return RowRole.DOUBTFUL if odds <= DOUBTFUL else RowRole.DATA
