"""Ticks: numbers in full, dates in digits, and names."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis

from fitline.messages.numbers import number
from fitline.show.plots.lettering import clipped, lettering

_STEPS = [1, 2, 5, 10]


def _labels(values: Sequence[float]) -> list[str]:
    """With no offset or factor off in a corner, which readers miss."""
    step = abs(values[1] - values[0]) if len(values) > 1 else 0.0
    size = max(map(abs, values), default=0.0)
    if not 0 < step < math.inf:
        return [number(value) for value in values]
    last = math.floor(math.log10(step) + 0.05)  # the place of the last digit that differs
    digits = min(16, math.floor(math.log10(size)) - last + 1)
    if size < 1e-4 or size >= 1e15 or (size >= 1e9 and digits < 6):
        texts = (f"{v:.{max(digits, 1)}g}" if abs(v) > step / 2 else "0" for v in values)
        texts = (text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-") for text in texts)
    else:
        form = f"z{',' if size >= 1e4 else ''}.{max(0, -last)}f"
        texts = (format(value, form) for value in values)
    return [text.replace("-", "−") for text in texts]


class _Plain(ticker.Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return number(x)

    def format_ticks(self, values: Any) -> list[str]:
        # After the user sets a log scale or ticks of their own, the steps are no longer even.
        gaps = np.diff(values)
        is_even = len(gaps) and np.allclose(gaps, gaps[0], rtol=0.01, atol=0)
        return _labels(values) if is_even else [self(value) for value in values]


class _Roomy(ticker.MaxNLocator):
    """As many round values as there is room to write."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        assert isinstance(self.axis, Axis)
        space = self.axis.get_tick_space()  # in threes of the font's size, or twos if upright
        for count in range(min(8, max(space, 2)), 0, -1):
            self.set_params(nbins=count)
            values = super().tick_values(vmin, vmax)
            longest = max(map(len, _labels(list(values))), default=0)
            step = abs(values[1] - values[0]) / abs(vmax - vmin) if vmax != vmin else 1.0
            if not isinstance(self.axis, XAxis) or 0.64 * longest + 1.2 <= 3 * space * step:
                break
        return values


def plain(axis: Axis) -> None:
    axis.set_major_locator(_Roomy(steps=_STEPS))
    axis.set_major_formatter(_Plain())


def whole(axis: Axis) -> None:
    axis.set_major_locator(_Roomy(steps=_STEPS, integer=True, min_n_ticks=1))


def named(axis: Axis, names: Iterable[str], most: int, **more: Any) -> None:
    shown = [clipped(name, most) for name in names]
    axis.set_ticks(range(len(shown)), shown, **lettering(9.5, **more))
    axis.grid(False)


def logarithmic(ax: Axes) -> None:
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high < 100 * low:
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(lambda value, _: number(value, 4))
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def dated(axis: Axis) -> None:
    """In digits, which read alike in every language. Matplotlib too counts days from 1970."""
    most = 4 if isinstance(axis, XAxis) and axis.get_tick_space() < 10 else 6
    locator = dates.AutoDateLocator(minticks=2, maxticks=most)  # type: ignore[no-untyped-call]
    formatter = dates.AutoDateFormatter(locator)  # type: ignore[no-untyped-call]
    formatter.scaled = {365.0: "%Y", 30.0: "%Y-%m", 1.0: "%Y-%m-%d", 1 / 24: "%m-%d %H:%M"}
    formatter.scaled |= {1 / 1440: "%H:%M", 1 / 86_400: "%H:%M:%S"}
    axis.set_major_locator(locator)
    axis.set_major_formatter(formatter)
