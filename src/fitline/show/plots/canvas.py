"""Figures, colours, titles and legends. No global setting is left changed."""

import io
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.transforms import offset_copy

from fitline.atomic import atomic_path
from fitline.show.plots import ticks
from fitline.show.plots.layout import FigureLayout
from fitline.show.plots.lettering import NARROW, breadth, clipped, fonts, lettering, wrapped
from fitline.show.plots.request import picture_format
from fitline.show.text import width

# Okabe and Ito's colours, which stay apart in every kind of colour blindness. Each series also
# has its own marker and dashes, for a page printed in grey.
BLUE, RED, GREEN, AMBER = "#0072b2", "#d55e00", "#009e73", "#e69f00"
COLOURS = (BLUE, RED, GREEN, "#cc79a7", AMBER, "#56b4e9", "#1d2433", "#8b93a1")
MARKERS = "os^DvPX*"
DASHES: tuple[Any, ...] = ("-", (0, (5, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (1.5, 1.2))) * 2
INK, SOFT, GREY, FAINT = "#1d2433", "#566072", "#9aa3b1", "#e7eaef"
LINE, LEGEND_ROW, MARGIN = 15, 15, 61  # points
# Points of a panel's height for its title, its horizontal axis, and the least plot worth drawing.
FIXED_HEIGHT = 125
NARROW_PANEL = 270  # points: below this, as in one column of a journal, the lettering is smaller


class Picture(Figure):
    """A figure that pyplot does not keep, yet that a notebook shows and `show()` opens."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=160, facecolor="auto")
        return buffer.getvalue(), {"width": round(self.get_figwidth() * 92)}

    def show(self, warn: bool = True) -> None:
        from matplotlib import pyplot

        canvas = pyplot.figure(figsize=self.get_size_inches(), dpi=self.dpi).canvas
        canvas.figure = self
        self.set_canvas(canvas)
        pyplot.show()


@contextmanager
def own_style() -> Iterator[None]:
    """For new figures, whatever style the user has set for their own."""
    defaults = {
        name: value
        for name, value in matplotlib.rcParamsDefault.items()
        if name.startswith(("axes.", "lines.", "legend.", "text.", "xtick.", "ytick.", "patch."))
    }
    own = {"font.family": fonts(), "text.color": INK, "axes.labelcolor": INK}
    with matplotlib.rc_context(defaults | own):  # type: ignore[arg-type]
        yield


def new_axes(count: int, columns: int, size: tuple[float, float]) -> list[Axes]:
    figure = Picture(size, dpi=110, facecolor="white", layout=FigureLayout())
    grid = figure.add_gridspec(-(-count // columns), columns)
    made = [figure.add_subplot(grid[divmod(at, columns)]) for at in range(count)]
    for ax in made:
        ax.spines[["top", "right", "left"]].set_visible(False)
        ax.spines["bottom"].set_color(GREY)
        ax.tick_params(length=0, pad=5, labelsize=9.5, labelcolor=SOFT, labelfontfamily=fonts())
        ax.grid(color=FAINT, linewidth=0.8)
        ax.set_axisbelow(True)
        ticks.plain(ax.xaxis)
        ticks.plain(ax.yaxis)
    return made


def is_own(ax: Axes) -> bool:
    return isinstance(ax.figure, Picture)


def _cell(ax: Axes) -> tuple[float, float]:
    """The points across and up that a panel has, with its margins."""
    across, up = (pixels / ax.figure.dpi * 72 for pixels in ax.figure.bbox.size)
    spec = ax.get_subplotspec()
    if spec is None or not is_own(ax):
        return across * ax.get_position().width + MARGIN, up * ax.get_position().height + MARGIN
    rows, columns, *_ = spec.get_geometry()
    return across / columns, up / rows


def _scale(ax: Axes) -> float:
    return 0.8 if _cell(ax)[0] < NARROW_PANEL else 1.0


def room(ax: Axes, size: float) -> int:
    """About how many average letters of this size fit across the axes."""
    return max(12, int((_cell(ax)[0] - MARGIN) / (NARROW * size)))


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(clipped(x, room(ax, 10.5)), **lettering(10.5), labelpad=6)
    ax.set_ylabel(clipped(y, int(0.55 * room(ax, 10.5)) + 12), **lettering(10.5), labelpad=6)


def heading(ax: Axes, title: str, lines: Sequence[str], below: float) -> None:
    """A title at the left, with lines of smaller text between it and the plot.

    `below` is the height of the legend. The last lines are left out if there is no room for them.
    """
    size, step = 9.5 * _scale(ax), LINE * _scale(ax)
    count = max(3, int((_cell(ax)[1] - FIXED_HEIGHT - below) / step))
    shown: list[str] = []
    for line in lines:
        shown += wrapped(line, room(ax, size), count - len(shown))
    # The user's own figure has a margin for only one; the rest go just inside.
    above = len(shown) if is_own(ax) else min(len(shown), 1)
    ax.set_title(title, x=0, ha="left", pad=8 + step * above, **lettering(12))
    for at, line in enumerate(shown):
        rise = step * (above - at) - step
        offset = (0, rise + 8) if at < above else (5, rise + 1)
        style = lettering(size, alpha=0.78, in_layout=False)
        ax.annotate(line, (0, 1), offset, "axes fraction", "offset points", **style)


def note(ax: Axes, text: str, x: float, y: float, dx: float, dy: float) -> Annotation:
    """Small text beside a point."""
    sides = {"ha": "left" if dx > 0 else "right" if dx else "center", "va": "center"}
    made = ax.annotate(
        text, (x, y), (dx, dy), textcoords="offset points", **lettering(8.5, **sides)
    )
    made.set_in_layout(False)
    return made


def margin_note(ax: Axes, value: str, y: float) -> None:
    """A number to the right of the plot, level with its point."""
    where, style = ("axes fraction", "data"), lettering(9, va="center", alpha=0.78)
    ax.annotate(value.replace("-", "−"), (1, y), (8, 0), where, "offset points", **style)


def legend(ax: Axes, entries: Sequence[tuple[Any, str]]) -> float:
    """Under the plot, where it hides nothing; on the user's own axes, inside.

    Returns the points of height that it takes from the plot.
    """
    if not entries:
        return 0.0
    height, size = 0.0, 9 * _scale(ax)
    labels = [clipped(label, room(ax, size) - 6) for _, label in entries]
    place: dict[str, Any] = {"loc": "best", "framealpha": 0.85}
    if is_own(ax):
        columns = next(c for c in (5, 4, 3, 2, 1) if c == 1 or _across(labels, c) <= room(ax, size))
        # Names that are turned on end push the axis's label down, and the legend with it.
        names = (
            ax.xaxis.get_majorticklabels() if ax.xaxis.majorTicks[0].label1.get_rotation() else []
        )
        turned = (width(n.get_text()) * math.sin(math.radians(n.get_rotation())) for n in names)
        drop = 37 + 5.2 * max(turned, default=0)
        height = drop - 37 + LEGEND_ROW * _scale(ax) * math.ceil(len(labels) / columns)
        if height > _cell(ax)[1] - FIXED_HEIGHT:
            return 0.0  # it would leave no plot
        place = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "bbox_transform": offset_copy(ax.transAxes, ax.figure, y=-drop, units="points"),  # type: ignore[arg-type]
            "ncols": math.ceil(len(labels) / math.ceil(len(labels) / columns)),
            "frameon": False,
        }
    # The words go in afterwards: Matplotlib drops a label that starts with an underscore.
    handles, blanks = [handle for handle, _ in entries], ["-"] * len(entries)
    made = ax.legend(handles, blanks, handletextpad=0.5, columnspacing=1.4, fontsize=size, **place)
    for text, label in zip(made.get_texts(), labels, strict=True):
        text.set(text=label, **lettering(size))
    return height


def _across(labels: Sequence[str], columns: int) -> float:
    each = math.ceil(len(labels) / columns)
    return sum(max(map(breadth, labels[at : at + each])) + 6 for at in range(0, len(labels), each))


def save(figure: Figure, path: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    kind = picture_format(path)
    # Letters go into an SVG as outlines, so that its reader needs no font.
    settings: Any = {"svg.fonttype": "path", "svg.hashsalt": "fitline"}
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with atomic_path(path, inputs) as scratch, matplotlib.rc_context(settings):
        figure.savefig(scratch, format=kind, dpi=200, metadata=undated, facecolor="auto")
