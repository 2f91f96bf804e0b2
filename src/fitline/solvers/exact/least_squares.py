"""Least squares from moments, taken again in a better basis until the answer can be trusted.

Each round factorises the cross-products of Z, estimates the digits that rounding has cost, and
either stops or orthogonalises Z further. docs/accuracy.md gives the reasoning.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from fitline import accurate
from fitline.arrays import EPS, Bools, Floats, Ints
from fitline.moments.basis import Basis
from fitline.moments.record import Moments
from fitline.solvers.exact.rank import sweep
from fitline.solvers.exact.solution import EXACT, Solution, column_sizes

TOLERANCE = 2e-11
# Small problems can afford all the digits that their data hold.
SMALL_TOLERANCE = 5e-13
TINY_CELLS, TINY_TOLERANCE = 200, 2e-14
MAX_ROUNDS = 12
SURPLUS_COLUMNS = 1000
# A column of Z within this factor of its rounding gives what is left of it to 11 digits of that.
REDUCED = 100


@dataclass(frozen=True)
class ColumnLayout:
    """What the solver must know about the columns [1 X Y] beyond their moments."""

    intercept: bool
    predictors: int
    eps: Floats  # the relative rounding of each column's stored values
    rounded: Ints  # products, which only a basis with depth evaluates exactly
    small: bool = False
    carried: bool = False  # some rows are known only by their moments, which cannot be polished
    aliased: tuple[int, ...] = ()  # columns that give way even to later ones


class RowSample(Protocol):
    """Cheap looks at some of the rows of a long input, which can save whole passes."""

    def moments(self, basis: Basis) -> Moments | None: ...

    def repeats(self) -> Floats:
        """For each column, the share of rows that have its commonest value."""


def least_squares(
    take: Callable[[Basis], Moments],
    basis: Basis,
    moments: Moments,
    plain: Moments,
    layout: ColumnLayout,
    sample: RowSample | None = None,
) -> list[Solution]:
    """One solution for each response. `take` makes a pass; `moments` is the one made in `basis`."""
    attempt = _Attempt(basis, moments, plain, layout, sample)
    for number in range(MAX_ROUNDS):
        if attempt.trusted:
            break
        basis = attempt.better_basis(thorough=number > 1)
        if sample is not None and number == 0 and not attempt.resolved.all():
            basis = _rehearsed(attempt, basis, sample)
        attempt = _Attempt(basis, take(basis), plain, layout, sample)
    return attempt.solutions()


def _rehearsed(first: "_Attempt", basis: Basis, sample: RowSample) -> Basis:
    """Where one round cannot even see how ill conditioned X is, run the next ones on the sample."""
    plain = first.plain
    for _ in range(3):
        taken = sample.moments(basis)
        if taken is None or taken.n < 2 * len(taken.gram):
            break
        moments = Moments(plain.n, basis.shift, taken.gram * (plain.weight / taken.weight))
        trial = _Attempt(basis, moments, plain, first.layout, sample)
        if trial.trusted or trial.dropped > first.dropped:
            break
        basis = trial.better_basis(thorough=False)
    return basis


def conditioning(whiten: Floats) -> Any:
    """Roughly the norm of the inverse of the unit-scaled cross-products, from its root."""
    squares = np.concatenate([np.vecdot(whiten, whiten), np.vecdot(whiten.mT, whiten.mT)], -1)
    return 2 * np.maximum.reduce(squares, -1, keepdims=True)


def rounding_errors(condition: Any, slopes: Floats, left: Floats, n: Any, pull: Any = None) -> Any:
    """The relative error that rounding in unit-scaled cross-products leaves in the answers.

    It covers the standard errors, the RSS, and each coefficient relative to its standard error.
    `slopes` regress the responses on the columns and `left` is the share of each that remains.
    `pull` is the largest sum of squared terms in one normal equation, if it has been worked out.
    """
    size = np.vecdot(slopes.mT, slopes.mT)
    # Rounding in a long sum averages out; only that of the finished sum grows with n.
    short = min(n, 10_000) if isinstance(n, int) else np.minimum(n, 10_000)
    noise = short**0.5 + np.sqrt((size if pull is None else pull) * n)
    return EPS * np.maximum(
        np.maximum(condition, (2 + 2 * size) / left), np.sqrt(condition / left) * noise / 2
    )


def trusted_groups(
    moments: Moments, layout: ColumnLayout
) -> tuple[Bools, Floats, Floats, Floats, Floats]:
    """Many one-response fits at once: which can be trusted, their closeness to being aliased, their
    coefficients, the diagonal of (XᵀWX)⁻¹ and the RSS. The others need `least_squares`."""
    first = 0 if layout.intercept else 1
    sizes = column_sizes(moments.gram)
    # Groups run along the last axis, so each step of the elimination is one long vector operation.
    unit = np.ascontiguousarray(
        (moments.gram / sizes[:, None] / sizes[:, :, None]).T[first:, first:]
    )
    rank = len(unit) - 1
    combos = np.zeros_like(unit)
    combos[np.arange(rank + 1), np.arange(rank + 1)] = 1.0
    with np.errstate(all="ignore"):
        for j in range(rank):
            root = np.sqrt(unit[j, j])
            combos[:, j] /= root
            along = unit[j, j + 1 :] / root
            combos[: j + 1, j + 1 :] -= combos[: j + 1, j, None] * along
            unit[j + 1 :, j + 1 :] -= along[:, None] * along
        left = unit[rank, rank]
        stack = combos.transpose(2, 0, 1)
        errors = rounding_errors(
            conditioning(stack[:, :-1, :-1]), stack[:, :-1, -1:], left[:, None], moments.n[:, None]
        )
        raw = np.zeros((len(sizes), rank + 1 + first, rank + 1))
        raw[:, first:] = stack / sizes[:, first:, None]
        raw[:, 0] -= np.einsum("gi,gij->gj", moments.shift, raw[:, 1:])
        danger = np.einsum("gi,gij->gj", _noise(moments, layout), np.abs(raw[:, :, :-1]))
        closeness = danger.max(axis=1, initial=0.0)
        trusted = (errors[:, 0] <= TOLERANCE) & (closeness < 1) & (moments.n > rank)
        variances = (raw[:, :-1, :-1] ** 2).sum(axis=2)
        coef = -raw[:, :-1, -1] * sizes[:, -1:]
        return trusted, closeness, coef, variances, left * sizes[:, -1] ** 2


def _noise(plain: Moments, layout: ColumnLayout) -> Floats:
    """Four times the rounding of each stored column, in norm: the yardstick of aliasing."""
    squares = plain.gram.diagonal(0, -2, -1).copy()
    squares[..., 1:] += plain.shift * (2 * plain.gram[..., 0, 1:] + plain.shift * squares[..., :1])
    noise: Floats = 4 * layout.eps * np.sqrt(np.abs(squares))
    return noise


class _Attempt:
    """The factorisation of one pass, and the verdict on it."""

    def __init__(
        self,
        basis: Basis,
        moments: Moments,
        plain: Moments,
        layout: ColumnLayout,
        sample: RowSample | None,
    ) -> None:
        self.sample = sample
        self.basis, self.moments, self.plain, self.layout = basis, moments, plain, layout
        self.sizes = sizes = column_sizes(moments.gram)
        self.noise = _noise(plain, layout)
        self.norms = np.sqrt(plain.gram.diagonal())
        small = TINY_TOLERANCE if moments.n * len(sizes) <= TINY_CELLS else SMALL_TOLERANCE
        self.tolerance = small if layout.small and not layout.carried else TOLERANCE
        unit = moments.gram / sizes
        unit /= sizes[:, None]
        last = layout.predictors + 1
        places = np.arange(0 if layout.intercept else 1, last)
        free = np.setdiff1d(places, layout.aliased) if layout.aliased else places
        self.kept, self.unit_whiten = sweep(unit, free, rows=moments.n)
        self.whiten = self.unit_whiten / sizes[:, None]
        root = basis.mix(self.whiten)
        self.closeness = float(self._thresholds(root).max(initial=0.0))
        if self.closeness >= 1:
            self.kept, self.unit_whiten = sweep(
                unit,
                free,
                lambda q: self._thresholds(basis.mix(q / sizes[:, None])) >= 1,
                moments.n,
            )
            self.whiten = self.unit_whiten / sizes[:, None]
            root = basis.mix(self.whiten)
            self.closeness = float(self._thresholds(root).max(initial=0.0))

        # Everything else, dependent predictors and then responses, is regressed on what was kept.
        self.dropped = len(places) - len(self.kept)
        self.rest = np.arange(last, len(sizes))
        if self.dropped:
            self.rest = np.concatenate([np.setdiff1d(places, self.kept), self.rest])
        # Once there are as many columns as rows, every later one is aliased. Working out what
        # is left of each serves only updates, and takes too long for very many.
        is_full = len(self.kept) == moments.n and layout.predictors > SURPLUS_COLUMNS
        self.surplus = self.rest > (self.kept[-1] if is_full else len(sizes))
        along = self.unit_whiten.T @ unit[:, self.rest]
        if self.dropped:
            along *= (self.kept[:, None] < self.rest) | np.isin(self.rest, layout.aliased)
        self.slopes = self.unit_whiten @ along
        self.whole = unit.diagonal()[self.rest]
        self.left = np.maximum(self.whole - np.vecdot(along.T, along.T), 1e-100)
        self.remainders = self.slopes * -sizes[self.rest] / sizes[:, None]
        self.remainders[self.rest, np.arange(len(self.rest))] = 1.0
        self._judge(unit, root)

    def _thresholds(self, combinations: Floats) -> Floats:
        """For combinations of the shifted columns, the norm below which they count as zero."""
        constant = combinations[0] - self.basis.shift @ combinations[1:]
        thresholds: Floats = self.noise[1:] @ np.abs(combinations[1:]) + self.noise[0] * np.abs(
            constant
        )
        return thresholds

    def _judge(self, unit: Floats, root: Floats) -> None:
        """Set `trusted`, and what `better_basis` needs to know if it is false."""
        basis, n, dropped = self.basis, self.moments.n, self.dropped
        reach = self.norms
        if len(self.layout.rounded) and not basis.depth:
            reach = reach.copy()
            reach[self.layout.rounded] += (self.noise / (4 * self.layout.eps))[self.layout.rounded]
        mixed = basis.mix(self.remainders)
        terms = reach @ np.abs(mixed)
        residuals = np.sqrt(self.left) * self.sizes[self.rest]
        # Cancellation: how much larger the terms of a column are than what is left of it. Rounding
        # in y's terms can be the same in many rows, so it need not average out.
        in_x = 2 * float((reach @ np.abs(root)).max(initial=0.0))
        in_y = max(2, math.sqrt(n) / 30) * (terms / residuals)[dropped:]
        rounding = accurate.rounding(basis.depth, len(reach))
        condition, slopes, left = (
            conditioning(self.unit_whiten),
            self.slopes[:, dropped:],
            self.left[dropped:],
        )
        errors = rounding_errors(condition, slopes, left, n)
        self.exact = np.zeros(len(errors), bool)
        self.trusted = max(errors.max(), rounding * in_x, rounding * in_y.max()) <= self.tolerance
        if self.trusted and not dropped and not basis.depth:
            return

        # Those were quick, pessimistic estimates. Before paying for a pass, look closer.
        errors = rounding_errors(condition, slopes, left, n, (unit * unit @ slopes**2).max(axis=0))
        if self.sample is not None and rounding * in_y.max() > self.tolerance:
            alike = np.maximum(2, np.sqrt(n * self.sample.repeats()) / 30)
            in_y = (np.linalg.norm((reach * alike)[:, None] * mixed, axis=0) / residuals)[dropped:]
        doubt = 8 * EPS * math.sqrt(len(reach)) * (self.whole + (self.slopes**2).sum(0))
        at_most = np.sqrt(self.left * (self.whole > 0) + doubt) * self.sizes[self.rest]
        at_most += rounding * terms
        thresholds = self._thresholds(mixed)
        self.resolved = ((at_most <= thresholds) | self.surplus)[:dropped]
        self.exact = (at_most <= EXACT * terms)[dropped:]
        inexact = ~self.exact
        self.cancellation = max(in_x, in_y[inexact].max(initial=0.0))
        # The error that would be left if only y's column were made again.
        self.x_error = float(rounding_errors(condition, 0 * slopes[:, :1], np.ones(1), n)[0])
        error = max(self.x_error, errors[inexact].max(initial=0.0), rounding * self.cancellation)
        if (left < 100 * doubt[dropped:])[inexact].any():
            self.cancellation = max(self.cancellation, 1e16)  # the residual is too small to see yet
        # Small problems go on until the last correction is too small to need rounding.
        is_polished = self.layout.small and basis.depth and not self.layout.carried
        settled = not is_polished or ((slopes**2).sum(0) <= 1e-16 * left)[inexact].all()
        aliased = self.rest[:dropped]
        varying = ((self.whole > 0) & ~self.surplus)[:dropped]
        if self.layout.aliased:
            # Only the basis records that a relation reaches to later columns.
            settled = settled and np.isin(aliased[varying], basis.refined).all()
        if self.layout.small:
            # An update may bring an aliased column back, and need the digits of what is left of it.
            is_reduced = self.sizes[aliased] <= REDUCED * thresholds[:dropped]
            settled = settled and is_reduced[varying].all()
        leans = (
            len(basis.refined)
            and (basis.u_high[aliased] * (aliased[:, None] != basis.refined)).any()
        )
        self.trusted = error <= self.tolerance and settled and self.resolved.all() and not leans

    def better_basis(self, thorough: bool) -> Basis:
        basis, layout, dropped = self.basis, self.layout, self.dropped
        need = min(self.cancellation, 1e18)
        depth = basis.depth
        while (
            depth < accurate.MAX_DEPTH
            and accurate.rounding(depth, len(self.sizes)) * need > self.tolerance
        ):
            depth += 1
        # An update may bring an aliased column back, and will then need what little is left of it.
        if layout.small and (depth or dropped):
            depth, thorough = accurate.MAX_DEPTH, True

        most = 1.5 if thorough else 30 if 4 * self.x_error > self.tolerance else math.inf
        squares = np.einsum("ij,ij->j", self.unit_whiten, self.unit_whiten)
        redo = (squares > most) | np.isin(self.kept, basis.refined)
        rest = ((self.whole > 0) & ~self.surplus) | np.isin(self.rest, basis.refined)
        rest[dropped:] = True
        steps = np.hstack(
            [
                self.whiten[:, redo] / self.whiten[self.kept, np.arange(len(self.kept))][redo],
                self.remainders[:, rest],
            ]
        )
        refined = np.concatenate([self.kept[redo], self.rest[rest]])
        refined, steps = np.sort(refined), steps[:, np.argsort(refined)]
        balance = np.ldexp(1.0, -np.frexp(self.norms)[1])
        high, low = self._composed(steps, balance) if depth else (basis.mix(steps), 0 * steps)
        high[refined, np.arange(len(refined))], low[refined, np.arange(len(refined))] = 1.0, 0.0

        # No column may lean on an aliased one: put that one's relation in its place.
        for place in self.rest[:dropped][self.resolved][::-1]:
            later = np.flatnonzero((refined > place) & (high[place] != 0))
            if place in refined:
                high[:, later] -= np.outer(
                    high[:, np.searchsorted(refined, place)], high[place, later]
                )
            high[place, later] = low[place, later] = 0.0
        return replace(basis, refined=refined, u_high=high, u_low=low, depth=depth, balance=balance)

    def _composed(self, steps: Floats, balance: Floats) -> tuple[Floats, Floats]:
        """U times `steps`, as a pair."""
        basis = self.basis
        if not len(basis.refined):
            return steps, 0 * steps
        easy = steps.copy()
        easy[basis.refined] = 0.0
        inner = np.ldexp(1.0, np.frexp(np.abs(basis.u_high / balance[:, None]).max(axis=0))[1])
        high, low = accurate.product(
            basis.u_high / inner,
            steps[basis.refined] * inner[:, None],
            basis.u_low / inner if basis.depth else None,
        )
        high, lost = accurate.two_sum(high, easy)
        return accurate.two_sum(high, low + lost)

    def solutions(self) -> list[Solution]:
        last, found = self.layout.predictors + 1, []
        for number, place in enumerate(self.rest[self.dropped :].tolist()):
            at = self.dropped + number
            rss = 0.0 if self.exact[number] else float(self.left[at] * self.sizes[place] ** 2)
            parts = (
                self.basis,
                self.moments,
                self.plain,
                self.kept,
                self.whiten,
                self.remainders[:, at],
            )
            if len(self.exact) > 1:
                own = np.append(np.arange(last), place)
                moments = self.moments.keeping(own), self.plain.keeping(own)
                parts = (
                    self.basis.keeping(own),
                    *moments,
                    self.kept,
                    self.whiten[own],
                    parts[-1][own],
                )
            eps = self.layout.eps[: last + 1]
            found.append(Solution(*parts, rss, eps, self.closeness, bool(self.trusted)))
        return found
