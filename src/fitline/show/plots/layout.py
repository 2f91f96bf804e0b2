"""The layout of a figure, under which its edge never cuts a number."""

from collections.abc import Iterator
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Annotation, Text

from fitline.show.plots.lettering import breadth, clipped

PAD = 0.1  # inches around each panel
CLEARANCE = 2.0  # points between the figure's edge and text that had to be moved


class FigureLayout(ConstrainedLayoutEngine):
    """Matplotlib's layout, and then text that crosses the edge is moved in or shortened.

    What still has a digit beyond the edge is hidden. It runs at every drawing, so it first undoes
    its last changes: the figure may have another size by then.
    """

    def __init__(self) -> None:
        super().__init__(w_pad=PAD, h_pad=PAD)
        self._changes: list[tuple[Artist, str, Any, Any]] = []

    def execute(self, fig: Figure) -> Any:
        for artist, name, before, after in reversed(self._changes):
            # The user may have set it since.
            if getattr(artist, f"get_{name}")() == after:
                artist.set(**{name: before})
        self._changes.clear()
        grids = super().execute(fig)
        for ax in fig.axes:
            self._move_heading(ax, fig)
            for text in ax.texts:
                if isinstance(text, Annotation) and text.anncoords == "offset points":
                    self._move(text, *_overhang(text, fig))
            for text in (ax.title, ax.xaxis.label, ax.yaxis.label):
                self._shorten(text, fig)
            if (legend := ax.get_legend()) is not None and any(_overhang(legend, fig)):
                self._change(legend, "visible", False)
        for text in _texts(fig):
            if _has_digit(text) and any(_overhang(text, fig)):
                self._change(text, "visible", False)
        return grids

    def _change(self, artist: Artist, name: str, value: Any) -> None:
        self._changes.append((artist, name, getattr(artist, f"get_{name}")(), value))
        artist.set(**{name: value})

    def _move(self, note: Annotation, across: float, up: float) -> None:
        if across or up:
            x, y = note.get_position()
            self._change(note, "position", (x - across, y - up))

    def _move_heading(self, ax: Axes, fig: Figure) -> None:
        """Long names beside the axes leave it little room. Its lines move together."""
        lines = [t for t in ax.texts if isinstance(t, Annotation) and t.xycoords == "axes fraction"]
        across = max(_overhang(text, fig)[0] for text in (ax.title, *lines))
        across = min(across, ax.bbox.x0 * 72 / fig.dpi - CLEARANCE)
        if across > 0:
            x, y = ax.title.get_position()
            self._change(ax.title, "position", (x - across * fig.dpi / 72 / ax.bbox.width, y))
            for line in lines:
                self._move(line, across, 0.0)

    def _shorten(self, text: Text, fig: Figure) -> None:
        whole, along = text.get_text(), int(text.get_rotation() == 90)
        for tenths in range(9, 0, -1):
            if "\n" in whole or not _overhang(text, fig)[along]:
                return
            self._change(text, "text", clipped(whole, breadth(whole) * tenths / 10))


def _overhang(artist: Artist, fig: Figure) -> tuple[float, float]:
    """The points by which to move it left and down, to be inside. Zeros if it is."""
    if not artist.get_visible() or (isinstance(artist, Text) and not artist.get_text()):
        return 0.0, 0.0
    (left, bottom), (right, top) = artist.get_window_extent().get_points() * 72 / fig.dpi
    across, up = fig.get_size_inches() * 72

    def beyond(low: float, high: float, size: float) -> float:
        return low - CLEARANCE if low < 0 else high - size + CLEARANCE if high > size else 0.0

    return beyond(left, right, across), beyond(bottom, top, up)


def _has_digit(text: Text) -> bool:
    return any(map(str.isdigit, text.get_text()))


def _texts(fig: Figure) -> Iterator[Text]:
    yield from fig.texts
    for ax in (own for panel in fig.axes for own in (panel, *panel.child_axes)):
        yield from (ax.title, *ax.texts)
        for along, axis in enumerate((ax.xaxis, ax.yaxis)):
            if _has_digit(axis.label):
                axis.get_tightbbox()  # measuring puts the label where the layout leaves it
                yield axis.label
            # Ticks beyond the limits are not drawn.
            low, high = sorted(axis.get_view_interval())
            ticks = axis.get_majorticklabels()
            yield from (tick for tick in ticks if low <= tick.get_position()[along] <= high)
