"""Whether a row's numbers are a statistic of other rows, and how easily that could be chance."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Bools, Floats, Ints

_SPREADS = ("sd", "population_sd", "variance", "se", "range")

_SAMPLE = 50  # so many terms show how round the columns are, and how they go together
_NOISE = 1e-9  # relative: what adding in another order, or saving ten digits, may change
_ROUNDED_TERMS = 1e-3  # relative: how far a sum of rounded numbers may be from the rounded sum
_NEAR = 0.2  # relative: how far off a total may be that was typed, or not kept up to date
_NO_EVIDENCE = 0.5  # a column that agrees this easily, such as a constant, has no vote
_DECISIVE = 0.02  # one column that agrees this well outvotes years, ranks and rates
_SCALING_ROUNDING = 1e-13  # of a decimal times a power of ten, as a share of it
_SAME = 1e-6  # two values that differ by less than this share are taken as one
# Common steps are found in whole millionths, which fit in 64 bits for numbers below _COUNTABLE.
_MILLION, _COUNTABLE = 1e6, 1e12


def as_terms(values: Floats, starts: Ints) -> Floats:
    """The rows from each start to the next as one term: (terms, 5, columns).

    A term is a count, a sum, a sum of squares, a minimum and a maximum.
    """
    columns = np.ascontiguousarray(values.T)
    is_known = ~np.isnan(columns)
    filled = columns if is_known.all() else np.where(is_known, columns, 0)
    parts = [
        np.add.reduceat(part, starts, axis=1, dtype=float) for part in (is_known, filled, filled**2)
    ]
    parts += [extreme.reduceat(columns, starts, axis=1) for extreme in (np.fmin, np.fmax)]
    return np.stack(parts).transpose(2, 0, 1)


def come_close(values: Floats) -> Bools:
    """A quick test that each row passes if it is the sum or the mean of all the rows above it."""
    is_known, filled = ~np.isnan(values), np.nan_to_num(values)
    sums, counts = np.cumsum(filled, axis=0) - filled, np.cumsum(is_known, axis=0) - is_known
    miss = np.fmin(np.abs(values - sums), np.abs(values - sums / np.maximum(counts, 1)))
    is_close = miss <= _last_digit(values, 3) / 2 + _NOISE * np.abs(values)
    return np.asarray(2 * is_close.sum(axis=1) > is_known.sum(axis=1))


class Runs:
    """The statistics of the first so many terms, for several lengths: each (lengths, columns)."""

    def __init__(self, terms: Floats, lengths: Ints) -> None:
        self.terms, self.lengths = terms, lengths
        self.count, self.sum, squares = np.cumsum(terms[:, :3], axis=0)[lengths - 1].swapaxes(0, 1)
        self.min = np.fmin.accumulate(terms[:, 3])[lengths - 1]
        self.max = np.fmax.accumulate(terms[:, 4])[lengths - 1]
        self.range = self.max - self.min
        with np.errstate(all="ignore"):
            self.mean = self.sum / self.count
            deviations = np.maximum(squares - self.sum * self.mean, 0)
            self.variance = deviations / (self.count - 1)
            self.sd, self.population_sd = np.sqrt([self.variance, deviations / self.count])
            self.se = self.sd / np.sqrt(self.count)

    @property
    def median(self) -> Floats:
        """Not known where terms were merged."""
        columns = np.arange(self.terms.shape[2])
        medians = np.full(self.count.shape, np.nan)
        for at, (length, count) in enumerate(
            zip(self.lengths, self.count.astype(int), strict=True)
        ):
            if self.terms[:length, 0].max() <= 1:
                ordered = np.sort(self.terms[:length, 3], axis=0)
                medians[at] = ordered[[(count - 1) // 2, count // 2], columns].mean(axis=0)
        return medians

    def chances(self, own: Floats, statistics: Sequence[str], is_labelled: bool) -> Floats:
        """For each run, the chance that a row of data would agree with it as well as `own` does.

        Infinite where most columns are none of the statistics, to the digits written. `own` is
        one row, or a row for each run.
        """
        sample = self.terms[:_SAMPLE, 3]
        steps = _steps(sample, own)
        # Without a label, 100 among numbers such as 12.5 is not taken to be rounded.
        digit = _last_digit(own) if is_labelled else np.minimum(_last_digit(own), steps)
        # Decimals may have been cut off, or worked out from longer ones.
        allowed = np.where(is_labelled & (digit < 1), digit, digit / 2) + _NOISE * np.abs(own)
        miss = np.full(self.count.shape, np.inf)
        is_spread = np.zeros(self.count.shape, dtype=bool)
        for name in statistics:
            off = np.abs(own - getattr(self, name))
            slack = _ROUNDED_TERMS * np.abs(own) if is_labelled and name == "sum" else 0
            miss = np.where(off <= allowed + slack, np.minimum(miss, off), miss)
            is_spread |= (miss == off) & (name in _SPREADS)
        agrees = np.isfinite(miss)
        window = np.maximum(np.where(agrees, 2 * miss, 0), np.maximum(steps, _NOISE * np.abs(own)))
        # Data may scatter as the run does, or as the longest run does.
        by_column = np.maximum(
            _share(own, window, self.mean, self.sd),
            _share(own, window, self.mean[-1], self.sd[-1]),
        )
        # Any small number is some spread to one digit.
        by_column = np.maximum(by_column, is_spread * window / np.fmax(np.abs(own), window))
        # A row that is ordinary in one column is likely to be so in those that go with it.
        by_column /= np.where((own >= self.min) & (own <= self.max), _independence(sample), 1)
        # A mean often has more decimals than any of its terms, which data seldom has.
        by_column /= np.where(digit < _last_digit(sample).min(axis=0), self.count + 1, 1)
        by_column = np.where(agrees & (own != 0), np.minimum(by_column, 1), 1)
        against = (~agrees & ~np.isnan(own) & (self.count > 0)).sum(axis=1)
        holds = ((by_column < _NO_EVIDENCE).sum(axis=1) > against) | (against == 0)
        holds |= is_labelled & (by_column.min(axis=1) * (1 + against) < _DECISIVE)
        # Columns in proportion to one another have the same chance, and are one piece of evidence.
        by_column.sort(axis=1)
        by_column[:, 1:][by_column[:, 1:] <= by_column[:, :-1] * (1 + _SAME)] = 1
        chance = np.minimum(by_column.prod(axis=1) * (1 + against) ** 2, 1)
        return np.where(holds & agrees.any(axis=1), chance, np.inf)

    def is_near_sum(self, own: Floats) -> bool:
        """Whether most of the numbers tower over some run's terms, and are roughly their sum."""
        towers = (np.abs(own) > 1.5 * np.fmax(self.max, -self.min)) & (self.count > 2)
        is_near = towers & (np.abs(own - self.sum) < _NEAR * np.abs(self.sum))
        return bool(2 * is_near.sum(axis=1).max() > np.count_nonzero(~np.isnan(own)))


def _share(own: Floats, window: Floats, mean: Floats, sd: Floats) -> Floats:
    """Roughly the share of data within a window around `own`, with the long tails of t(3)."""
    spread = np.fmax(sd, window)
    share: Floats = window / spread / (1 + ((own - mean) / spread) ** 2 / 3) ** 2
    return share


def _independence(values: Floats) -> Floats:
    """The share of each column's scatter that is not explained by the columns before it."""
    shares = np.ones(values.shape[1])
    is_known = ~np.isnan(values)
    means = np.nansum(values, axis=0) / np.maximum(is_known.sum(axis=0), 1)
    centred = np.where(is_known, values - means, 0)
    sizes = np.linalg.norm(centred, axis=0)
    # With few rows, any column is explained by the others.
    at = np.flatnonzero(sizes)[: max(0, len(values) - 2)]
    if len(at) > 1:
        shares[at] = np.abs(np.diag(np.linalg.qr(centred[:, at] / sizes[at]).R))
    return np.maximum(shares, _NOISE)


def _last_digit(values: Floats, most_decimals: int = 10) -> Floats:
    """The place of each number's last digit: 0.01 for 1.25, and 1 for 300."""
    scaled = np.multiply.outer(10.0 ** np.arange(most_decimals), values)
    is_longer = np.abs(scaled - np.round(scaled)) > _SCALING_ROUNDING * np.abs(scaled)
    digit: Floats = 10.0 ** -is_longer.sum(axis=0)
    return digit


def _steps(values: Floats, own: Floats) -> Floats:
    """What each column and `own` are multiples of: 10, 20, 30 and 60 add up rather easily."""

    def in_millionths(numbers: Floats) -> Ints:
        # Beyond 1e12 they would overflow, and count as having every digit.
        return np.round(np.where(np.abs(numbers) < _COUNTABLE, numbers, 0) * _MILLION).astype(
            np.int64
        )

    common = np.gcd(np.gcd.reduce(in_millionths(values)), in_millionths(own)) / _MILLION
    digit = _last_digit(own)
    return np.where((digit < 1 / _MILLION) | (common == 0), digit, common)
