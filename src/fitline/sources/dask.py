"""Dask frames and arrays. Work goes to the partitions and is merged as a tree; rows stay put."""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any, TypeVar

import dask
import numpy as np

from fitline.errors import FitlineError
from fitline.sources.agreement import sampled_cells, settled_style
from fitline.sources.chunk import Chunk, Column, length, rows_of
from fitline.sources.data import PREVIEW_ROWS, Data, Frame, in_memory, numbered
from fitline.sources.source import Source, copied
from fitline.tables.cells.style import JUDGED_CELLS, UNSETTLED, CellKind, Style
from fitline.tables.options import ReadOptions

Result = TypeVar("Result")

BRANCHES = 8


def is_collection(value: Any) -> bool:
    return hasattr(value, "__dask_graph__")


class Distributed(Data):
    remote = True

    def __init__(self, collection: Any, options: ReadOptions) -> None:
        self.options, self.is_array = options, hasattr(collection, "rechunk")
        self.settled: dict[str, Style] = {}
        if not self.is_array and not hasattr(collection, "map_partitions"):
            raise FitlineError("data.not_a_table", name="data", kind=type(collection).__name__)
        if self.is_array:
            collection = collection[:, None] if collection.ndim == 1 else collection
            self.collection = collection.rechunk({1: -1})
            self.names = numbered("x", collection.shape[1])[0]
        else:
            self.collection = collection.to_frame() if collection.ndim == 1 else collection
            self.keys = {str(key): key for key in self.collection.columns}
            self.names = tuple(self.keys)

    @property
    def styles(self) -> Mapping[str, Style]:
        return self.settled

    def styled(self, styles: Mapping[str, Style]) -> "Distributed":
        other = copy.copy(self)
        other.settled = dict(styles)
        return other

    def settle(self, names: Sequence[str], text: Collection[str]) -> None:
        """Decide how each column of text reads, before the partitions are read side by side."""
        for name in () if self.is_array else names:
            dtype = self.collection.dtypes[self.keys[name]]
            is_text = dtype.kind in "OUS" and dtype.name != "category"
            is_open = self.settled.get(name, UNSETTLED).kind is None
            if is_text and is_open and name not in text and not dtype.name.startswith("period"):
                self.settled[name] = self._style_of(name)

    def _style_of(self, name: str) -> Style:
        samples = [dask.delayed(_sample)(part, name, self.options) for part in self.parts([name])]
        given = self.settled.get(name, UNSETTLED)
        settle = dask.delayed(partial(settled_style, name, options=self.options, style=given))
        style: Style
        style, count = dask.compute(settle(samples[:1]), dask.delayed(len)(samples[0]))
        # Many labels in the first partition spare a pass over the others.
        if len(samples) > 1 and not (style.kind is CellKind.LABEL and 2 * count >= JUDGED_CELLS):
            style = settle(samples).compute()
        # What no sampled cell shows must not be left for each partition to decide.
        return replace(style, kind=style.kind or CellKind.LABEL, mark=style.mark or ".")

    def parts(self, names: Sequence[str]) -> list[Any]:
        """The partitions, with only the columns used, so that Parquet reads no others."""
        chosen = (
            self.collection if self.is_array else self.collection[[self.keys[n] for n in names]]
        )
        # Dask would join Parquet files in a way that depends on the columns chosen.
        with dask.config.set({"optimization.tune.active": False}):
            return _partitions(chosen)

    def sizes(self, names: Sequence[str], parts: list[Any]) -> list[int]:
        if self.is_array and not np.isnan(self.collection.chunks[0]).any():
            return list(self.collection.chunks[0])
        narrow = self.parts(names[:1])
        is_alike = len(narrow) == len(parts) == self.collection.npartitions
        return list(dask.compute(*map(dask.delayed(len), narrow if is_alike else parts)))

    def join(self, name: str, column: Any) -> None:
        """Make a Dask series one of the frame's columns, so that Dask aligns their rows."""
        try:
            self.collection = self.collection.assign(**{name: column})
        except (ValueError, AssertionError) as error:
            raise FitlineError("data.partitions_differ", name=name) from error
        self.keys[name] = name

    def read(
        self, names: Sequence[str], text: Collection[str], head: int | None
    ) -> Iterator[Chunk]:
        self.settle(names, text)
        start = 0
        for part in self.parts(names):
            data = in_memory(part.compute(), self.options, "X", start).styled(self.settled)
            chunk = next(data.read(names, text, None))
            start += chunk.size
            yield chunk

    def look(
        self, names: Sequence[str], head: int | None, work: Callable[[Chunk], list[str]]
    ) -> list[str]:
        options = self.options
        task = dask.delayed(lambda part: in_memory(part, options, "X").look(names, head, work))
        return task(self.parts(names)[0]).compute()  # type: ignore[no-any-return]

    def column_beside(self, values: Any, name: str) -> Column:
        return values if is_collection(values) else super().column_beside(values, name)

    def responses_beside(self, y: Any, options: ReadOptions) -> dict[str, Column]:
        if not is_collection(y):
            return super().responses_beside(y, options)
        if y.ndim == 2 and not hasattr(y, "rechunk"):
            return {str(name): y[name] for name in y.columns}
        if y.ndim == 2 and y.shape[1] > 1:
            return {name: y[:, place] for place, name in enumerate(numbered("y", y.shape[1])[0])}
        return {"y" if hasattr(y, "rechunk") or y.name is None else str(y.name): y}


class ClusterSource(Source):
    """Runs on the current Dask scheduler. Tasks have no side effects, so they can be redone."""

    data: Distributed

    def _load(self) -> None:
        names, apart = list(self.names), {}
        for name, column in self.beside.items():
            if is_collection(column) and not hasattr(column, "rechunk") and not self.data.is_array:
                self.data.join(name, column)
                names.append(name)
            else:
                apart[name] = column
        self.data.settle(names, self.text)
        parts = self.data.parts(names)
        sizes = self.data.sizes(names, parts)
        starts = [0, *accumulate(sizes)]
        beside = [self._parts_beside(name, column, starts) for name, column in apart.items()]
        self.tasks = []
        for part, start, size, *own in zip(parts, starts, sizes, *beside, strict=False):
            wanted = min(size, (self.head or starts[-1]) - start)
            if wanted > 0:
                piece = _Piece(
                    self.data.options,
                    self.data.settled,
                    names,
                    self.text,
                    list(apart),
                    start,
                    size,
                    wanted,
                )
                self.tasks.append(dask.delayed(piece.chunk)(part, *own))
        if not self.tasks:
            raise FitlineError("data.no_rows")
        self.top = dask.delayed(_top)(self.tasks[0]).persist()

    def _parts_beside(self, name: str, column: Any, starts: list[int]) -> list[Any]:
        sizes = np.diff(starts).tolist()
        if is_collection(column) and not hasattr(column, "rechunk"):
            column = column.to_dask_array(lengths=True)
        if is_collection(column) and np.isnan(column.shape[0]):
            column = column.copy().compute_chunk_sizes()
        if length(column) != starts[-1]:
            raise FitlineError(
                "data.length_differs", name=name, other=length(column), size=starts[-1]
            )
        if is_collection(column):
            return _partitions(column.rechunk({0: tuple(sizes)}))
        return [
            dask.delayed(partial(tuple, [rows_of(column, slice(a, a + n))]))()
            for a, n in zip(starts, sizes, strict=False)
        ]

    def chunks(self, rows: int) -> Iterator[Chunk]:
        for task in self.tasks:
            yield from _cut(task.compute(), rows)

    def reduce(
        self, rows: int, work: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        level = list(map(dask.delayed(partial(_reduced, rows, work, merge)), self.tasks))
        join = dask.delayed(partial(_merged, merge))
        while len(level) > 1:
            level = [
                join(*level[first : first + BRANCHES]) for first in range(0, len(level), BRANCHES)
            ]
        return level[0].compute()  # type: ignore[no-any-return]

    def peek(self, work: Callable[[Chunk], Result]) -> Result:
        return dask.delayed(work)(self.top).compute()  # type: ignore[no-any-return]


def _partitions(collection: Any) -> list[Any]:
    parts = collection.to_delayed()
    return parts.ravel().tolist() if isinstance(parts, np.ndarray) else list(parts)


@dataclass(frozen=True)
class _Piece:
    """How a worker turns one partition, and the arrays beside it, into a chunk."""

    options: ReadOptions
    styles: Mapping[str, Style]
    names: Sequence[str]
    text: Collection[str]
    apart: Sequence[str]
    start: int
    size: int
    wanted: int

    def chunk(self, part: Any, *beside: Any) -> Chunk:
        data = in_memory(part, self.options, "X", self.start).styled(self.styles)
        if data.size != self.size:
            raise FitlineError("data.changed")
        chunk = next(data.read(self.names, self.text, self.wanted))
        for name, values in zip(self.apart, beside, strict=True):
            column = values[0] if type(values) is tuple else data.column_beside(values, name)
            chunk.columns[name] = rows_of(column, slice(self.wanted))
        return chunk


def _sample(part: Any, name: str, options: ReadOptions) -> list[str]:
    return sampled_cells(next(Frame(part, options).read([name], [name], None))[name])


def _top(chunk: Chunk) -> Chunk:
    return copied(chunk.cut(0, PREVIEW_ROWS))


def _cut(chunk: Chunk, rows: int) -> Iterator[Chunk]:
    return (chunk.cut(first, first + rows) for first in range(0, chunk.size, rows))


def _reduced(
    rows: int, work: Callable[[Chunk], Any], merge: Callable[[Any, Any], Any], chunk: Chunk
) -> Any:
    return reduce(merge, map(work, _cut(chunk, rows)))


def _merged(merge: Callable[[Any, Any], Any], first: Any, *rest: Any) -> Any:
    # A merge may add into its first argument, which the scheduler may need again.
    return reduce(merge, copy.deepcopy([first, *rest]))
