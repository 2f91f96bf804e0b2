"""Inputs that come piece by piece: files, polars lazy frames and iterables of tables."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.sources.chunk import Chunk
from fitline.sources.columns import from_polars
from fitline.sources.data import PREVIEW_ROWS, Data, Frame, is_table
from fitline.tables.names import find_name
from fitline.tables.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from fitline.tables.copied import Copied

LAZY_ROWS = 100_000


class Files(Data):
    """One file, or several with the same columns in any order."""

    def __init__(self, paths: Sequence[str], options: ReadOptions, wanted: Sequence[str]) -> None:
        from fitline.tables.reader import open_table

        self.open = partial(open_table, options=options, wanted=wanted)
        self.first = self.current = self.open(paths[0])
        self.names = self.first.names
        self.paths = tuple(Path(path).expanduser() for path in paths)
        self.bytes = self.first.size + sum(path.stat().st_size for path in self.paths[1:])
        self.done = 0
        self._notes: dict[Path, list[Message]] = {}

    def read(
        self, names: Sequence[str], text: Collection[str], head: int | None
    ) -> Iterator[Chunk]:
        self.done = 0
        for path in self.paths:
            try:
                self.current = self.first if path is self.paths[0] else self.open(path)
                own = [find_name(name, self.current.names) for name in names]
                if None in own:
                    raise FitlineError("data.lacks_column", name=names[own.index(None)])
                own_text = {o for o, name in zip(own, names, strict=True) if name in text}
                for frame, rows in self.current.batches(own, head=head, text=own_text):  # type: ignore[arg-type]
                    columns = {n: from_polars(frame[o]) for n, o in zip(names, own, strict=True)}  # type: ignore[index]
                    yield Chunk(columns, len(rows), rows=rows)
                    head = head and head - len(rows)
            except FitlineError as error:
                if len(self.paths) == 1:
                    raise
                if error.message.key == "tables.no_rows":
                    self._notes[path] = [Message("data.no_rows")]
                    continue
                raise FitlineError("data.in_file", path=str(path), what=error.message) from error
            self._notes[path] = self.current.notes()
            self.done += self.current.size
            if head == 0:
                break

    def preview(self, names: Sequence[str], head: int | None) -> Chunk | None:
        # A table of its own, so that the notes say nothing of columns that end up unused.
        table = self.first.fresh()
        for frame, rows in table.batches(
            names, head=min(head or PREVIEW_ROWS, PREVIEW_ROWS), lenient=True
        ):
            return Chunk({name: from_polars(frame[name]) for name in names}, len(rows), rows=rows)
        return None

    def numeric_names(self) -> Collection[str]:
        return self.first.numeric_names()

    def again(self) -> "Files":
        """The same files, to be read at the same time as these. Standard input is not read anew."""
        other = copy(self)
        other.first = other.current = self.first.fresh()
        other._notes = {}
        return other

    def as_written(self, head: int | None = None) -> Iterator["pl.DataFrame"]:
        """All the columns, with codes such as 007 and messy columns left as their text."""
        import polars as pl

        schema = None
        for path in self.paths:
            table = self.first if path is self.paths[0] else self.open(path)
            for frame, _ in table.batches(table.names, head=head, lenient=True):
                if len(self.paths) > 1:
                    # Whole numbers in one file may have decimals in the next.
                    frame = frame.with_columns(pl.selectors.integer().cast(pl.Float64))
                    schema = schema or frame.schema
                    if set(frame.schema.items()) != set(schema.items()):
                        raise FitlineError("data.files_differ", path=str(path))
                yield frame.select(schema.names()) if schema else frame

    def copies(self) -> Iterator[list["Copied"]]:
        """All the columns, to be written out again, in the order of the first file."""
        order: list[str] = []
        for path in self.paths:
            for columns in (self.first if path is self.paths[0] else self.open(path)).copies():
                names = [column.name for column in columns]
                order = order or names
                if sorted(names) != sorted(order):
                    raise FitlineError("data.files_differ", path=str(path))
                yield (
                    columns
                    if names == order
                    else sorted(columns, key=lambda c: order.index(c.name))
                )

    def notes(self) -> list[Message]:
        if len(self.paths) == 1:
            return self.first.notes()
        files: dict[str, tuple[Message, list[str]]] = {}
        for path, notes in self._notes.items():
            for note in notes:
                files.setdefault(note.text("en"), (note, []))[1].append(path.name)
        return [Message("data.files", count=len(self.paths))] + [
            Message("data.in_file", path=names[0], what=note)
            if len(names) == 1
            else Message("data.in_files", count=len(names), what=note)
            for note, names in files.values()
        ]

    def hint(self) -> Message | None:
        return self.first.hint()

    def progress(self) -> float | None:
        share = self.current.progress()
        return None if share is None else (self.done + share * self.current.size) / self.bytes


class Pieces(Data):
    """An iterable of tables. An iterator can be read only once."""

    def __init__(self, tables: Iterable[Any], options: ReadOptions) -> None:
        self.options = options
        rest = iter(tables)
        first = next(rest, None)
        if first is None:
            raise FitlineError("data.no_rows")
        self.first = self._frame(first, 0)
        self.names = self.first.names
        self.once = rest is tables or hasattr(tables, "read_next_batch")
        self.tables = chain([first], rest) if self.once else tables

    def read(
        self, names: Sequence[str], text: Collection[str], head: int | None
    ) -> Iterator[Chunk]:
        start = 0
        for table in self._tables(names):
            frame = self._frame(table, start)
            if not frame.size:
                continue
            for name in names:
                if name not in frame.keys:
                    raise FitlineError("data.piece_lacks_column", name=name, row=start)
            yield from frame.read(names, text, head and head - start)
            start += frame.size
            if head and start >= head:
                break

    def preview(self, names: Sequence[str], head: int | None) -> Chunk | None:
        return self.first.preview(names, head)

    def _tables(self, names: Sequence[str]) -> Iterable[Any]:
        return self.tables

    def _frame(self, table: Any, start: int) -> Frame:
        if not is_table(table):
            raise FitlineError("data.not_a_table", name="data", kind=type(table).__name__)
        return Frame(table, self.options, start)


class Lazy(Pieces):
    """A polars lazy frame. Only the columns used are computed."""

    def __init__(self, query: Any, options: ReadOptions) -> None:
        self.query, self.options = query, options
        with _query_errors():
            self.names = tuple(query.collect_schema().names())

    def preview(self, names: Sequence[str], head: int | None) -> Chunk | None:
        with _query_errors():
            top = self.query.head(PREVIEW_ROWS).collect()
        return Frame(top, self.options).preview(names, head)

    def _tables(self, names: Sequence[str]) -> Iterable[Any]:
        import polars as pl

        with _query_errors():
            yield from self.query.select(pl.selectors.by_name(names)).collect_batches(
                chunk_size=LAZY_ROWS
            )


@contextmanager
def _query_errors() -> Iterator[None]:
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise FitlineError("data.query_failed", reason=str(error).partition("\n")[0]) from error
